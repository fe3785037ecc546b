# Programs that were written for Slurm, run unchanged on cgsched's commands of the same names.

CLIENTS_SLOW_TESTS := $(wildcard tests/clients/slow-*.bats)
CLIENTS_TESTS ?= $(filter-out $(CLIENTS_SLOW_TESTS),$(wildcard tests/clients/*.bats))
CLIENTS_ENV ?= $(abspath $(BUILD))/clients
CLIENTS_PYTHON := $(CLIENTS_ENV)/bin/python

PACKAGES_test-clients := iproute2 libmpich-dev r-cran-batchtools
PACKAGES_test-clients-slow := iproute2 snakemake
CI_SUITES += test-clients
LONG_SUITES += test-clients-slow

.PHONY: test-clients test-clients-slow clients-env
test-clients: all clients-env | $(SETUP) ## test Slurm's commands with submitit, dask-jobqueue, Parsl, batchtools and MPICH (as root)
	BUILD_DIR=$(abspath $(BUILD)) CLIENTS_PYTHON=$(CLIENTS_PYTHON) \
		tests/clients/offline tests/run $(CLIENTS_TESTS)

test-clients-slow: all | $(SETUP) ## test Slurm's commands with Snakemake, which mostly waits (as root)
	BUILD_DIR=$(abspath $(BUILD)) tests/clients/offline tests/run $(CLIENTS_SLOW_TESTS)

clients-env: $(CLIENTS_PYTHON) ## install the clients of test-clients that Debian lacks, from conda-forge

$(CLIENTS_PYTHON):
	micromamba create -q -y -p $(CLIENTS_ENV) -c conda-forge python=3.11 dask-jobqueue parsl submitit
