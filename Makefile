# `make help` lists the targets. Each file in mk/ adds a group of them, and may add to:
#
#   PACKAGES           the Debian packages that `make` and `make test` need
#   PACKAGES_<target>  those that only that target needs; `make setup <target>` installs them
#   CI_SUITES          targets that .ci/run makes. One that calls tests/run is counted test by test
#   LONG_SUITES        targets that only `make test-all` makes
#   INSTALL_FILES      what `make install` and `make uninstall` handle; see mk/install.mk

VERSION := 0.2.0
BUILD ?= build
PREFIX ?= /usr/local

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.PRECIOUS: $(BUILD)/obj/%.o

# With `setup` among the goals, what needs a package waits for it, under -j too.
SETUP := $(filter setup,$(MAKECMDGOALS))

FIRST := mk/build.mk mk/test.mk mk/install.mk
include $(FIRST) $(filter-out $(FIRST),$(sort $(wildcard mk/*.mk)))

.PHONY: help
help: ## list the targets
	@sed -n 's/^\([a-z][a-z0-9.-]*\):.*## /\1\t/p' $(filter-out %.d,$(MAKEFILE_LIST)) | sort | expand -t 25
