# `make bench PARTS='throughput chain' ROUNDS=5` runs some parts, more often. With root and Slurm's
# packages, all of it runs beside a private cluster. PORTABLE=FOLDER, the tree that `make dist` leaves
# in build/dist, adds the portable build to the part `commands`.

PACKAGES_bench := iproute2 munge parallel slurm-client slurmctld slurmd task-spooler
PACKAGES_bench-python := iproute2
PACKAGES_bench-vm = $(PACKAGES_test-vm)
BESIDE_SLURM = $(shell [ "$$(id -u)" = 0 ] && [ -x /usr/sbin/slurmctld ] && echo tests/slurm/cluster)

.PHONY: bench bench-python bench-vm
bench: all $(BUILD)/tests/confine $(addprefix $(BUILD)/tests/bench/,bare-loop floor relay round-trip slow-sync.so) | $(SETUP) ## measure cgsched beside its peers
	@BUILD_DIR=$(abspath $(BUILD)) CLIENTS_PYTHON=$(CLIENTS_PYTHON) NODE_CPUS=$$((($$(nproc) + 1) / 2)) \
		$(BESIDE_SLURM) python3 -B tests/bench/main.py $(PARTS)

# Ray comes from conda-forge, and all three rivals use its interpreter.
RAY_ENV ?= $(BUILD)/ray
$(RAY_ENV)/bin/ray:
	micromamba create -q -y -p $(abspath $(RAY_ENV)) -c conda-forge python=3.12 ray-core=2.54 cloudpickle numpy

bench-python: all $(RAY_ENV)/bin/ray | $(SETUP) ## measure Python calls beside Ray and a process pool; needs root
	@BUILD_DIR=$(abspath $(BUILD)) unshare --net --pid --fork --kill-child --mount --mount-proc \
		sh -ec 'ip link set lo up; exec $(abspath $(RAY_ENV))/bin/python -B tests/bench/functions.py'

bench-vm: $(BUILD)/tests/bench/bare-loop | $(SETUP) ## measure the sweep and the sampler in the QEMU guest, which has all cgroup controllers
	@RESULTS= $(MAKE) -s test-vm VM_TESTS=tests/bench/guest.bats
	@sed -n 's/^# //p' $(BUILD)/vm/results/guest.tap

$(BUILD)/tests/bench/bare-loop: $(BUILD)/obj/tests/bench/bare-loop.o $(CGROUP) $(BASE)
	@mkdir -p $(@D)
	$(link)

$(BUILD)/tests/bench/floor: $(BUILD)/obj/tests/bench/floor.o
	@mkdir -p $(@D)
	$(link) -Wl,--no-as-needed -lsystemd

$(BUILD)/tests/bench/relay: $(BUILD)/obj/tests/bench/relay.o $(BASE)
	@mkdir -p $(@D)
	$(link) -lsystemd

$(BUILD)/tests/bench/round-trip: $(BUILD)/obj/tests/bench/round-trip.o $(CLIENT) $(BASE)
	@mkdir -p $(@D)
	$(link) -lsystemd

$(BUILD)/tests/bench/slow-sync.so: $(BUILD)/obj/tests/bench/slow-sync.o
	@mkdir -p $(@D)
	$(link) -shared
