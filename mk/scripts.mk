# The differential test: everyday scripts must do as tasks what they do in a shell.
# `make test-scripts SCRIPTS='mpirun umask'` runs some of them.

PACKAGES_test-scripts := libopenmpi-dev openmpi-bin python3-venv
CI_SUITES += test-scripts

.PHONY: test-scripts
test-scripts: all | $(SETUP) ## compare everyday scripts as tasks with the same in a shell
	BUILD_DIR=$(abspath $(BUILD)) SANITIZE=$(SANITIZE) SCRIPTS='$(SCRIPTS)' tests/run tests/scripts/compare.py
