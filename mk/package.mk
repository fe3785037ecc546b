# Debian packages, and the tests of both ways to install.

PACKAGES_deb := build-essential debhelper scdoc
PACKAGES_test-deb = $(PACKAGES_deb) $(PACKAGES_test-vm) lintian
CI_SUITES += test-install test-deb

.PHONY: deb test-deb test-install
# From a copy, as dpkg-buildpackage cleans the tree and writes beside it.
deb: | $(SETUP) ## build Debian packages in build/
	@rm -rf $(BUILD)/deb $(BUILD)/*.deb
	@mkdir -p $(BUILD)/deb/cgsched
	@tar -c --exclude-vcs --exclude='./build*' . | tar -C $(BUILD)/deb/cgsched -x
	cd $(BUILD)/deb/cgsched && env -u MAKEFLAGS -u BUILD -u CFLAGS DEB_BUILD_OPTIONS='terse noautodbgsym' \
		dpkg-buildpackage --build=binary --no-sign
	@cp $(BUILD)/deb/*.deb $(BUILD)

test-deb: deb ## check the packages with lintian, and install them in the guest
	lintian --allow-root --fail-on error,warning $(BUILD)/deb/*.changes
	@$(MAKE) test-vm VM_TESTS=tests/install/deb.power.bats

PACKAGES_test-install += python3-cloudpickle

test-install: all | $(SETUP) ## install from a clone, and use what was installed
	BUILD_DIR=$(abspath $(BUILD)) BATS_TEST_TIMEOUT=600 tests/run tests/install/make.bats tests/install/libraries.bats
