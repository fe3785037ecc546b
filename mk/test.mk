# The unit tests, the simulation and the end-to-end suite. All are found by their place:
#
#   tests/unit/NAME.c          a cmocka program, $(BUILD)/tests/unit/NAME
#   tests/sim/*.c              together one cmocka program, $(BUILD)/tests/sim
#   tests/support/*.c          linked into both
#   tests/e2e/*.bats           run with $(BUILD) first in PATH, and named by $BUILD_DIR
#   tests/e2e/programs/NAME.c  $(BUILD)/tests/programs/NAME, linked to the library
#   examples/NAME.c            $(BUILD)/examples/NAME, likewise
#   tests/standins/NAME.c      $(BUILD)/tests/standins/NAME.so, to load or preload
#
# `make test TESTS='tests/e2e/gpus.bats build/tests/unit/settings'` runs some of them.

UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/*.c))
SIMULATION := $(if $(wildcard tests/sim/*.c),$(BUILD)/tests/sim)
TEST_SUPPORT := $(BUILD)/test-support.a
TEST_ARCHIVES := $(TEST_SUPPORT) $(DAEMON) $(CGROUP) $(CLIENT) $(BASE)
TEST_LIBS = -lcmocka $(DAEMON_LIBS) $(CLI_LIBS)
TEST_PROGRAMS := $(patsubst tests/e2e/%.c,$(BUILD)/tests/%,$(wildcard tests/e2e/programs/*.c)) \
	$(patsubst %.c,$(BUILD)/%,$(wildcard examples/*.c)) \
	$(patsubst %.c,$(BUILD)/%.so,$(wildcard tests/standins/*.c))
# `make test` leaves these to `make test-slow`, so that it ends within three minutes, build included.
SLOW_TESTS := $(patsubst %,tests/e2e/%.bats,quotas measuring gpu-faults timeouts history docs gpu-use \
	accounting oversight learning fairness gpu-learning removed-files request-size descriptors \
	large-json large-graphs)
# The longest start first, so that none of them runs alone at the end.
LONGEST_TESTS := $(patsubst %,tests/e2e/%.bats,cancellation graph results keeper)
QUICK_TESTS := $(LONGEST_TESTS) $(SIMULATION) tests/layers.py \
	$(filter-out $(SLOW_TESTS) $(LONGEST_TESTS),$(wildcard tests/e2e/*.bats)) $(UNIT_TESTS)
TESTS ?= $(QUICK_TESTS)

# Plain `make test` builds on all cores. With further goals, that would run their suites side by side.
ifeq ($(MAKELEVEL) $(filter-out setup,$(MAKECMDGOALS)),0 test)
MAKEFLAGS += -j$(shell nproc)
endif

# systemd is there for busctl.
PACKAGES += bats git jq libcmocka-dev procps python3 sqlite3 systemd tzdata

.PHONY: test test-slow test-archived test-sanitize test-sanitize-slow test-programs sanitize-programs
test: test-programs ## run the unit tests, the simulation and most end-to-end tests
	BUILD_DIR=$(abspath $(BUILD)) SANITIZE=$(SANITIZE) tests/run $(TESTS)

CI_SUITES += test-slow
test-slow: test-programs ## run the end-to-end tests that test leaves out
	BUILD_DIR=$(abspath $(BUILD)) tests/run $(SLOW_TESTS)

SANITIZED := SANITIZE=1 BUILD=$(BUILD)/sanitize CFLAGS='-O1 -g1'
test-sanitize: | $(SETUP) ## run test, built with ASan and UBSan
	$(MAKE) test $(SANITIZED)

LONG_SUITES += test-sanitize-slow
test-sanitize-slow: | $(SETUP) ## run test-slow, built with ASan and UBSan
	$(MAKE) test $(SANITIZED) TESTS='$(SLOW_TESTS)'

sanitize-programs: | $(SETUP)
	$(MAKE) test-programs $(SANITIZED)

# These files check that a refused command makes no folder, which the setting would.
ARCHIVED_TESTS := $(filter-out $(addprefix tests/e2e/,$(addsuffix .bats,apply-input history \
	placeholders sweeps usage watching)),$(wildcard tests/e2e/*.bats))
LONG_SUITES += test-archived
test-archived: ## the end-to-end tests with no ended task kept in memory
	TEST_SETTINGS='history-cache = 0' $(MAKE) test TESTS='$(ARCHIVED_TESTS)'

test-programs: all $(UNIT_TESTS) $(SIMULATION) $(TEST_PROGRAMS) | $(SETUP)

$(TEST_SUPPORT): $(call objects,$(wildcard tests/support/*.c))

$(BUILD)/tests/unit/%: $(BUILD)/obj/tests/unit/%.o $(TEST_ARCHIVES)
	@mkdir -p $(@D)
	$(link) $(TEST_LIBS)

$(BUILD)/tests/sim: $(call objects,$(wildcard tests/sim/*.c)) $(TEST_ARCHIVES)
	@mkdir -p $(@D)
	$(link) $(TEST_LIBS)

$(BUILD)/tests/programs/%: $(BUILD)/obj/tests/e2e/programs/%.o $(BASE) $(BUILD)/libcgsched.so
	@mkdir -p $(@D)
	$(link) -L$(BUILD) -lcgsched -lsystemd -Wl,-rpath,'$$ORIGIN/../..'

$(BUILD)/examples/%: $(BUILD)/obj/examples/%.o $(BUILD)/libcgsched.so
	@mkdir -p $(@D)
	$(link) -L$(BUILD) -lcgsched -Wl,-rpath,'$$ORIGIN/..'

$(BUILD)/tests/standins/%.so: $(BUILD)/obj/tests/standins/%.o
	@mkdir -p $(@D)
	$(link) -shared
