# The long run of the simulation; `make test` has a short one. See tests/sim/main.c.

CI_SUITES += test-sim
LONG_SUITES += sim
SIM_STEPS ?= 10000000

.PHONY: sim test-sim
sim: $(SIMULATION) | $(SETUP) ## simulate 10 million steps; SIM_SEED=N replays one episode
ifdef SIM_SEED
	$(SIMULATION)
else
	BUILD_DIR=$(abspath $(BUILD)) SIM_STEPS=$(SIM_STEPS) tests/run $(SIMULATION)
endif

test-sim: | $(SETUP) ## simulate 2 million steps
	$(MAKE) sim SIM_STEPS=2000000
