# `make bench PARTS='throughput chain' ROUNDS=5` runs some parts, more often. With root and Slurm's
# packages, all of it runs beside a private cluster.

PACKAGES_bench := iproute2 munge parallel slurm-client slurmctld slurmd task-spooler
PACKAGES_bench-vm = $(PACKAGES_test-vm)
BESIDE_SLURM = $(shell [ "$$(id -u)" = 0 ] && [ -x /usr/sbin/slurmctld ] && echo tests/slurm/cluster)

.PHONY: bench bench-vm
bench: all $(addprefix $(BUILD)/tests/bench/,floor round-trip slow-sync.so) | $(SETUP) ## measure cgsched beside its peers
	@BUILD_DIR=$(abspath $(BUILD)) NODE_CPUS=$$((($$(nproc) + 1) / 2)) \
		$(BESIDE_SLURM) python3 -B tests/bench/main.py $(PARTS)

bench-vm: | $(SETUP) ## measure the sweep and the sampler in the QEMU guest, which has all cgroup controllers
	@RESULTS= $(MAKE) -s test-vm VM_TESTS=tests/bench/guest.bats
	@sed -n 's/^# //p' $(BUILD)/vm/results/guest.tap

$(BUILD)/tests/bench/floor: $(BUILD)/obj/tests/bench/floor.o
	@mkdir -p $(@D)
	$(link) -Wl,--no-as-needed -lsystemd

$(BUILD)/tests/bench/round-trip: $(BUILD)/obj/tests/bench/round-trip.o $(CLIENT) $(BASE)
	@mkdir -p $(@D)
	$(link) -lsystemd

$(BUILD)/tests/bench/slow-sync.so: $(BUILD)/obj/tests/bench/slow-sync.o
	@mkdir -p $(@D)
	$(link) -shared
