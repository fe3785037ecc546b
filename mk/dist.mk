# The portable build: a tarball and a wheel for any x86-64 Linux with glibc 2.31 or later. It is
# compiled in a root of Debian 11, with all libraries but glibc linked statically. That needs root.

DIST := $(BUILD)/dist
DIST_NAME := cgsched-$(VERSION)-linux-$(shell uname -m)
DIST_TREE := $(DIST)/$(DIST_NAME)
# Inside the root, where it is kept between builds. Make cannot see that a library has changed, so the
# build folder is named after this one.
DIST_LIBRARIES = /opt/libraries-$(firstword $(shell cksum tools/portable-libraries))
DIST_ROOT_PACKAGES := dpkg-dev gcc gperf libbpf-dev libc6-dev libcap-dev libcsv-dev libelf-dev \
	libinih-dev libjansson-dev libmount-dev libncurses-dev libsqlite3-dev libunistring-dev \
	libxxhash-dev make meson pkgconf python3-jinja2 scdoc zlib1g-dev
TAR := tar --owner=0 --group=0 --numeric-owner --sort=name

PACKAGES_dist := debian-archive-keyring debootstrap
PACKAGES_wheel := $(PACKAGES_dist) python3-pip python3-setuptools python3-wheel

.PHONY: dist dist-tree wheel test-dist
dist: | $(SETUP) ## build a tarball that runs from any folder on any x86-64 Linux (as root)
	tools/in-debian bullseye '$(DIST_ROOT_PACKAGES)' env -u MAKEFLAGS make -s -j"$$(nproc)" dist-tree \
		BUILD=$(BUILD)/portable/$(notdir $(DIST_LIBRARIES)) DIST=$(DIST) CFLAGS='$(filter-out -g%,$(CFLAGS))'
	$(TAR) -C $(DIST) -czf $(DIST_TREE).tar.gz $(DIST_NAME)
	@echo "built $(DIST_TREE).tar.gz; publish $(DIST)/cgsched-$(VERSION)-sources.tar with it"

# Runs inside the root. The units of systemd and D-Bus are left out, as they name absolute paths.
# Its gcc 10 gives many false warnings.
dist-tree:
	tools/portable-libraries $(DIST_LIBRARIES)
	rm -rf $(DIST)
	PKG_CONFIG_PATH=$(DIST_LIBRARIES)/lib/pkgconfig $(MAKE) -k install DESTDIR=$(DIST) PREFIX=/$(DIST_NAME) \
		WARNINGS='-Wno-attributes -Werror=implicit-function-declaration' STATIC_CLI=0 \
		CPPFLAGS=-I$(DIST_LIBRARIES)/include LDFLAGS='-s -L$(DIST_LIBRARIES)/lib' >/dev/null
	cd $(DIST_TREE) && rm -r lib/systemd share/systemd share/dbus-1
	sed -i 's|/$(DIST_NAME)|$${pcfiledir}/../..|' $(DIST_TREE)/lib/pkgconfig/cgsched.pc
	mkdir -p $(DIST_TREE)/share/doc/cgsched
	cp -r LICENSE README.md docs $(DIST_LIBRARIES)/licenses $(DIST_TREE)/share/doc/cgsched
	$(fill_in) tools/portable-notice.txt >$(DIST_TREE)/share/doc/cgsched/NOTICE
	$(TAR) -cf $(DIST)/cgsched-$(VERSION)-sources.tar --exclude-vcs --exclude='./build*' \
		--transform='s|^\.|cgsched-$(VERSION)|S' . -C $(DIST_LIBRARIES) sources

wheel: dist ## build the Python wheel from the tarball's programs (as root)
	CGSCHED_PORTABLE_TREE=$(abspath $(DIST_TREE)) /usr/bin/python3 -m pip wheel --quiet --no-deps \
		--no-build-isolation --no-index --wheel-dir $(DIST) .
	@echo built $(DIST)/*.whl

PACKAGES_test-dist := $(PACKAGES_wheel) python3-setuptools-whl python3-venv python3-wheel-whl
LONG_SUITES += test-dist

test-dist: all wheel ## use the tarball and the wheel in bare roots of Debian 11 and 13 (as root)
	BUILD_DIR=$(abspath $(BUILD)) DIST=$(abspath $(DIST)) BATS_TEST_TIMEOUT=900 tests/run $(wildcard tests/dist/*.bats)
