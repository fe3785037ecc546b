# libFuzzer on the parsers and on D-Bus requests; see tests/fuzz/fuzz.h.
# `make fuzz FUZZERS=values FUZZ_SECONDS=600` runs one for longer.

FUZZERS ?= $(basename $(notdir $(wildcard tests/fuzz/*.c)))
FUZZ_SECONDS ?= 60
FUZZ_PROGRAMS := $(addprefix $(BUILD)/fuzz/fuzzers/,$(FUZZERS))

PACKAGES_fuzz := clang libclang-rt-dev
PACKAGES_fuzz-programs := $(PACKAGES_fuzz)
PACKAGES_test-fuzz := $(PACKAGES_fuzz)
CI_SUITES += test-fuzz

.PHONY: fuzz test-fuzz fuzz-programs
fuzz: fuzz-programs ## fuzz each parser for a minute, going on from the last run
	BUILD_DIR=$(abspath $(BUILD)) CORPUS=$(BUILD)/fuzz/corpus \
		tests/fuzz/run -max_total_time=$(FUZZ_SECONDS) $(FUZZ_PROGRAMS)

test-fuzz: fuzz-programs ## fuzz each parser briefly, from a fixed seed
	BUILD_DIR=$(abspath $(BUILD)) tests/fuzz/run -seed=1 -runs=20000 -max_total_time=5 $(FUZZ_PROGRAMS)

fuzz-programs: | $(SETUP)
	@$(MAKE) -s $(FUZZ_PROGRAMS) CC=clang SANITIZE=1 BUILD=$(BUILD)/fuzz \
		CFLAGS='-O1 -gline-tables-only -fsanitize=fuzzer-no-link'

$(BUILD)/cli.a: $(call objects,$(CLI_SOURCES))

$(BUILD)/fuzzers/%: $(BUILD)/obj/tests/fuzz/%.o $(BUILD)/cli.a $(TEST_ARCHIVES)
	@mkdir -p $(@D)
	$(CC) $(ALL_LDFLAGS) -fsanitize=fuzzer -o $@ $(filter %.o,$^) $(filter %.a,$^) $(TEST_LIBS)

# Nothing refers to a command: the linker gathers them.
$(BUILD)/fuzzers/steps $(BUILD)/fuzzers/words: $(call objects,$(wildcard cli/commands/*.c))
$(BUILD)/fuzzers/values: $(call objects,cli/top/filter.c)
$(BUILD)/fuzzers/programs: $(call objects,stamp/programs.c)

# These answer the library's calls themselves.
$(BUILD)/fuzzers/results $(BUILD)/fuzzers/sbatch: private ALL_LDFLAGS += -Wl,--wrap=cgsched_list_each
$(BUILD)/fuzzers/sbatch: private ALL_LDFLAGS += -Wl,--wrap=cgsched_list,--wrap=cgsched_queues,--wrap=cgsched_set
