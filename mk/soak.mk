# The crash soak; see tests/soak/soak.py. `make soak SOAK_SEED=7` takes another seed.

SOAK_SEED ?= 1
SOAK_KILLS ?= 1000
# Root runs it in namespaces of its own, so that nothing outlives it.
APART = $(shell [ "$$(id -u)" = 0 ] && echo unshare --pid --fork --kill-child --mount --mount-proc)
CI_SUITES += test-soak

.PHONY: soak test-soak
soak: all $(TEST_PROGRAMS) ## kill the daemon 1,000 times under load, and check what became of each task
	BUILD_DIR=$(abspath $(BUILD)) $(APART) tests/soak/soak.py --seed $(SOAK_SEED) --kills $(SOAK_KILLS)

test-soak: all $(TEST_PROGRAMS) ## run the soak with 50 kills, and the tests of faults that are slow or need root
	BUILD_DIR=$(abspath $(BUILD)) $(APART) tests/run tests/soak/soak.py $(wildcard tests/soak/*.bats)
