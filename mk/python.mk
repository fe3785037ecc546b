# The Python package and its tests.

PYTHONDIR := $(OWN_DATADIR)/python/cgsched
INSTALL_FILES += $(foreach file,$(wildcard python/cgsched/*.py) python/cgsched/py.typed,644:$(file):PYTHONDIR)

PYTHON_TESTS ?= $(wildcard tests/python/*.bats)

PACKAGES_test-python := iproute2 libopenblas0-pthread python3-cloudpickle python3-dask python3-optuna \
	python3-sklearn
CI_SUITES += test-python
LONG_SUITES += test-python-3.9

RUN_PYTHON_TESTS = BUILD_DIR=$(abspath $(BUILD)) JOBS=3 tests/run $(PYTHON_TESTS)
PYTHON_3.9 ?= $(abspath $(BUILD))/python-3.9/bin/python

.PHONY: test-python test-python-3.9
test-python: all $(BUILD)/tests/standins/nvml.so | $(SETUP) ## test the Python package
	$(RUN_PYTHON_TESTS)

test-python-3.9: all $(BUILD)/tests/standins/nvml.so $(PYTHON_3.9) ## test the Python package on the oldest Python, from conda-forge
	TEST_PYTHON=$(PYTHON_3.9) $(RUN_PYTHON_TESTS)

$(abspath $(BUILD))/python-3.9/bin/python:
	micromamba create -q -y -p $(abspath $(BUILD))/python-3.9 -c conda-forge python=3.9 cloudpickle dask-core \
		optuna scikit-learn
