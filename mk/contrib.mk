# The adapters for other tools, and their tests with the real ones.

BATCHTOOLSDIR := $(OWN_DATADIR)/batchtools
SNAKEMAKEDIR := $(OWN_DATADIR)/snakemake
PYTHONDIR := $(OWN_DATADIR)/python
INSTALL_FILES += \
	644:contrib/batchtools/clusterFunctionsCgsched.R:BATCHTOOLSDIR \
	644:contrib/snakemake/config.yaml:SNAKEMAKEDIR \
	$(foreach file,$(wildcard contrib/snakemake/cgsched-*),755:$(file):SNAKEMAKEDIR) \
	644:contrib/python/cgsched.py:PYTHONDIR

CONTRIB_TESTS ?= $(wildcard tests/contrib/*.bats)

PACKAGES_test-contrib := python3-jeepney r-cran-batchtools snakemake
CI_SUITES += test-contrib

.PHONY: test-contrib
test-contrib: all | $(SETUP) ## test the adapters for batchtools, Snakemake and Python
	BUILD_DIR=$(abspath $(BUILD)) JOBS=3 tests/run $(CONTRIB_TESTS)
