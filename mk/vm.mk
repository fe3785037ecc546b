# The tests that need systemd, all cgroup controllers or a power cut run in a QEMU guest.
# tests/vm/run says how to add one. `make test-vm VM_TESTS=tests/vm/service.bats` runs some of them.

# Emulation is slow, so by default the end-to-end tests are those that depend on the kernel, on
# systemd or on who the user is.
VM_TESTS ?= $(patsubst %,tests/e2e/%.bats,keeper resources disk doctor run) $(wildcard tests/vm/*.bats)

PACKAGES_test-vm := debootstrap e2fsprogs qemu-system-x86
PACKAGES_test-vm-all := $(PACKAGES_test-vm)
CI_SUITES += test-vm

.PHONY: test-vm test-vm-all
test-vm: all $(TEST_PROGRAMS) | $(SETUP) ## install in a QEMU guest with systemd, and test there
	@rm -rf $(BUILD)/installed
	@$(MAKE) -s install PREFIX=/usr/local DESTDIR='$(abspath $(BUILD))/installed' >/dev/null
	BUILD_DIR=$(abspath $(BUILD)) tests/vm/run $(VM_TESTS)

test-vm-all: | $(SETUP) ## as test-vm, with the whole end-to-end suite
	$(MAKE) test-vm VM_TESTS='$(wildcard tests/e2e/*.bats tests/vm/*.bats)'
