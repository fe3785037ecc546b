# The Slurm executor's scripts, which are compiled in, and its tests against a private cluster.

$(call objects,daemon/exec/slurm-script.c): daemon/exec/slurm-job.sh daemon/exec/slurm-linger.sh
$(call objects,daemon/exec/slurm-command.c): daemon/exec/slurm-client.sh

# Each of tests/slurm/*.bats gets a cluster of its own. They mostly wait, so they run side by side.
SLURM_TESTS ?= $(wildcard tests/slurm/*.bats)
SLURM_LAUNCHERS := $(SLURM_TESTS:%.bats=$(BUILD)/%)

PACKAGES_test-slurm := iproute2 munge slurm-client slurmctld slurmd
CI_SUITES += test-slurm

.PHONY: test-slurm
test-slurm: all $(SLURM_LAUNCHERS) | $(SETUP) ## test --on slurm against private clusters (as root)
	BUILD_DIR=$(abspath $(BUILD)) SANITIZE=$(SANITIZE) JOBS=4 tests/run $(SLURM_LAUNCHERS)

$(BUILD)/tests/slurm/%: tests/slurm/%.bats
	@mkdir -p $(@D)
	@printf '#!/bin/sh\nexec tests/slurm/cluster bats --tap --timing --print-output-on-failure $<\n' >$@
	@chmod +x $@
