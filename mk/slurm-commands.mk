# sbatch and its kin are links to cgsched, in the folder that `cgsched slurm-path` prints.

SLURM_COMMANDS := sacct sacctmgr salloc sbatch scancel scontrol sinfo squeue srun

all: $(SLURM_COMMANDS:%=$(BUILD)/slurm/%)

$(BUILD)/slurm/%: | $(BUILD)/cgsched
	@mkdir -p $(@D)
	@ln -sf ../cgsched $@

PACKAGES_test-slurm-compare = $(PACKAGES_test-slurm) mariadb-server slurmdbd
PACKAGES_test-slurm-compare-slow = $(PACKAGES_test-slurm-compare)
CI_SUITES += test-slurm-compare
LONG_SUITES += test-slurm-compare-slow

.PHONY: test-slurm-compare test-slurm-compare-slow
test-slurm-compare: all | $(SETUP) ## compare sbatch and its kin with a real Slurm's (as root)
	BUILD_DIR=$(abspath $(BUILD)) SANITIZE=$(SANITIZE) tests/run tests/slurm/compare/run

test-slurm-compare-slow: | $(SETUP) ## as test-slurm-compare, for the cases that wait for a time limit
	CASES='$(basename $(notdir $(wildcard tests/slurm/compare/slow-*.sh)))' $(MAKE) test-slurm-compare
