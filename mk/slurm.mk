# The Slurm executor's scripts, which are compiled in, and its tests against a private cluster.

$(call objects,daemon/exec/slurm/script.c): daemon/exec/slurm/job.sh daemon/exec/slurm/linger.sh
$(call objects,daemon/exec/slurm/command.c): daemon/exec/slurm/client.sh

# Each of tests/slurm/*.bats gets a cluster of its own. They mostly wait, so they run side by side.
SLURM_TESTS ?= $(wildcard tests/slurm/*.bats)
SLURM_LAUNCHERS := $(SLURM_TESTS:%.bats=$(BUILD)/%)

PACKAGES_test-slurm := iproute2 munge python3-cloudpickle slurm-client slurmctld slurmd
PACKAGES_test-slurm-new := debian-archive-keyring debootstrap
CI_SUITES += test-slurm
LONG_SUITES += test-slurm-new

.PHONY: test-slurm test-slurm-new
test-slurm: all $(SLURM_LAUNCHERS) | $(SETUP) ## test --on slurm against private clusters (as root)
	BUILD_DIR=$(abspath $(BUILD)) SANITIZE=$(SANITIZE) tests/run $(SLURM_LAUNCHERS)

# The programs are built again in the root, as its libraries are not this machine's.
SLURM_ROOT_PACKAGES = $(sort $(filter gcc lib% pkgconf,$(PACKAGES)) $(PACKAGES_test-slurm) \
	bats jq make procps systemd)

test-slurm-new: | $(SETUP) ## as test-slurm, against Slurm 24.11, in a Debian 13 root (as root)
	tools/in-debian trixie '$(SLURM_ROOT_PACKAGES)' env -u MAKEFLAGS make -s -j"$$(nproc)" test-slurm \
		BUILD=$(BUILD)/debian13 CFLAGS=-O1 SLURM_TESTS='$(SLURM_TESTS)'

$(BUILD)/tests/slurm/%: tests/slurm/%.bats
	@mkdir -p $(@D)
	@printf '#!/bin/sh\nexec tests/slurm/cluster bats --tap --timing --print-output-on-failure $<\n' >$@
	@chmod +x $@
