# Debian packages, and the tests of both ways to install.

PACKAGES_deb := build-essential debhelper scdoc
PACKAGES_test-deb = $(PACKAGES_deb) $(PACKAGES_test-vm) lintian
PACKAGES_test-deb-upgrade = $(PACKAGES_deb) $(PACKAGES_test-vm)
CI_SUITES += test-install test-deb
LONG_SUITES += test-deb-upgrade

.PHONY: deb test-deb test-deb-upgrade test-install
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

# The manual's steps are those from the first release.
test-deb-upgrade: deb $(BUILD)/released-debs ## upgrade the service from the packages of 0.1.0, in the guest
	@$(MAKE) test-vm VM_TESTS=tests/install/upgrade.power.bats

$(BUILD)/released-debs: | $(firstword $(RELEASE_DIRS))/built
	env -u MAKEFLAGS -u CFLAGS $(MAKE) -C $(firstword $(RELEASE_DIRS))/source BUILD=build deb
	mkdir $@
	cp $(firstword $(RELEASE_DIRS))/source/build/*.deb $@

PACKAGES_test-install += python3-cloudpickle

test-install: all | $(SETUP) ## install from a clone, and use what was installed
	BUILD_DIR=$(abspath $(BUILD)) BATS_TEST_TIMEOUT=600 tests/run tests/install/make.bats tests/install/libraries.bats
