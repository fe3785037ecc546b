# The end-to-end tests as in a container: as an ordinary user, under a seccomp filter like Docker's,
# with no cgroup tree to write. tests/container/*.bats has what is true only there. Both take root.

CONTAINER_TESTS ?= $(wildcard tests/container/*.bats) $(patsubst %,tests/e2e/%.bats,cancellation \
	escapes exec keeper leftovers lifecycle resources run srun terminal worker-pools)
CI_SUITES += test-container
LONG_SUITES += test-container-all
PACKAGES_test-container-all = $(PACKAGES_test-python) $(PACKAGES_test-scripts)

.PHONY: test-container test-container-all
test-container: all $(TEST_PROGRAMS) $(BUILD)/tests/confine | $(SETUP) ## run the main end-to-end tests without cgroups, io_uring or root
	BUILD_DIR=$(abspath $(BUILD)) $(APART) tests/container/run $(CONTAINER_TESTS)

test-container-all: | $(SETUP) ## as test-container, with more suites, and only the system calls of Linux 5.4
	CONFINE=--old-kernel $(MAKE) test-container \
		CONTAINER_TESTS='$(wildcard tests/container/*.bats tests/e2e/*.bats) $(PYTHON_TESTS) \
		tests/scripts/compare.py tests/soak/soak.py'

test-programs test-vm: $(BUILD)/tests/confine
$(BUILD)/tests/confine: $(BUILD)/obj/tests/container/confine.o
	@mkdir -p $(@D)
	$(link)

LONG_SUITES += test-vm-cgroup-v1
PACKAGES_test-vm-cgroup-v1 = $(PACKAGES_test-vm)

.PHONY: test-vm-cgroup-v1
test-vm-cgroup-v1: | $(SETUP) ## run a container in a guest that has only cgroup v1
	VM_KERNEL_OPTIONS='systemd.unified_cgroup_hierarchy=0 systemd.legacy_systemd_cgroup_controller=1' \
		$(MAKE) test-vm VM_TESTS=tests/vm/container.bats
