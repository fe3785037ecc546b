# The compatibility suite. Each commit in tests/compat/releases gets a folder in $(BUILD)/releases:
#
#   source/   that commit, built in source/build
#   clients/  its CLI and library beside today's daemon, which is therefore the one that they start
#   compat    a link to tests/compat, from which the tests know their release

RELEASE_DIRS := $(addprefix $(BUILD)/releases/,$(shell grep -v '^\#' tests/compat/releases))

PACKAGES_test-compat := python3-jeepney
CI_SUITES += test-compat

.PHONY: test-compat
test-compat: all $(RELEASE_DIRS:=/built) ## test against each release, built from git history
	BUILD_DIR=$(abspath $(BUILD)) tests/run $(foreach folder,$(abspath $(RELEASE_DIRS)), \
		$(patsubst tests/%,$(folder)/%,$(wildcard tests/compat/*.bats)))

$(BUILD)/releases/%/built: mk/compat.mk | $(SETUP)
	@git cat-file -e '$*^{commit}' || { \
		echo "test-compat needs the commit $*, which is not in this folder's git history"; \
		echo "use a full clone, or run: git fetch --unshallow"; exit 1; } >&2
	rm -rf $(@D)
	mkdir -p $(@D)/source $(@D)/clients
	git archive $* | tar -x -C $(@D)/source
	$(MAKE) -C $(@D)/source BUILD=build SANITIZE= CFLAGS=-O1 all build/examples/actor \
		build/examples/race build/obj/tests/unit/library.o
	cd $(@D)/source/build && $(CC) -o library-tests obj/tests/unit/library.o base.a -L. -lcgsched \
		-lcmocka -lpthread
	cp $(addprefix $(@D)/source/build/,cgsched libcgsched.so.1) $(@D)/clients
	ln -sr $(BUILD)/cgschedd $(BUILD)/cgsched-keeper $(@D)/clients
	ln -sr tests/compat $(@D)/compat
	touch $@
