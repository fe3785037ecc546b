# The adapters for other tools, and their tests with the real ones.

BATCHTOOLSDIR := $(OWN_DATADIR)/batchtools
SNAKEMAKEDIR := $(OWN_DATADIR)/snakemake
INSTALL_FILES += \
	644:contrib/batchtools/clusterFunctionsCgsched.R:BATCHTOOLSDIR \
	$(foreach file,$(wildcard contrib/snakemake/*.yaml),644:$(file):SNAKEMAKEDIR) \
	$(foreach file,$(wildcard contrib/snakemake/cgsched-*),755:$(file):SNAKEMAKEDIR)

CONTRIB_TESTS ?= $(wildcard tests/contrib/*.bats)

PACKAGES_test-contrib := parallel python3-sklearn r-cran-batchtools snakemake
CI_SUITES += test-contrib

.PHONY: test-contrib
test-contrib: all | $(SETUP) ## test with the real batchtools, Snakemake, GNU parallel and scikit-learn
	BUILD_DIR=$(abspath $(BUILD)) JOBS=3 tests/run $(CONTRIB_TESTS)
