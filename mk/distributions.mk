# Tests on other releases of Debian and on arm64. Each installs a root with tools/in-debian, and so
# takes root.

LONG_SUITES += test-demo-debian13 test-vm-debian13 test-arm64
$(foreach suite,test-demo-debian13 test-vm-debian13 test-arm64, \
	$(eval PACKAGES_$(suite) := debian-archive-keyring debootstrap))

# $(call make_in,RELEASE,PACKAGES)
make_in = tools/in-debian $(1) '$(sort $(2))' env -u MAKEFLAGS make -s -j"$$(nproc)"

.PHONY: test-demo-debian13 test-vm-debian13 test-arm64
test-demo-debian13: | $(SETUP) ## run `make setup demo` in a Debian 13 that has only make
	tools/in-debian --discard trixie make env -u MAKEFLAGS -u RESULTS make -s -j"$$(nproc)" setup demo BUILD=/tmp/build

test-vm-debian13: | $(SETUP) ## run the guest's suite on Debian 13's kernel and systemd
	$(call make_in,trixie,$(PACKAGES) $(PACKAGES_test-vm) make) test-vm BUILD=$(BUILD)/debian13 CFLAGS=-O1

# qemu-user has neither io_uring nor clone3, and the kernel cannot start its programs from a test, so
# only the unit tests that start none are run.
ARM64_PACKAGES = $(addsuffix :arm64,$(filter lib%-dev,$(PACKAGES)) pkgconf) gcc-aarch64-linux-gnu make qemu-user
ARM64_TESTS := $(addprefix $(BUILD)/arm64/tests/,sim $(addprefix unit/,accounting actor-protocol core \
	sched series settings shell-values spec store values victims))
test-arm64: | $(SETUP) ## build for arm64 without warnings, and run unit tests under qemu-user
	$(call make_in,bookworm,$(ARM64_PACKAGES)) test-programs BUILD=$(BUILD)/arm64 CFLAGS='-O1 -Werror' \
		CC=aarch64-linux-gnu-gcc AR=aarch64-linux-gnu-ar PKG_CONFIG=aarch64-linux-gnu-pkg-config
	for test in $(ARM64_TESTS); do \
		tools/in-debian bookworm '$(sort $(ARM64_PACKAGES))' qemu-aarch64 $$test || exit; \
	done
