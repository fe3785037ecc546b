# The long run of the simulation; `make test` has a short one. See tests/sim/main.c.

CI_SUITES += sim
SIM_STEPS ?= 10000000

.PHONY: sim
sim: $(SIMULATION) | $(SETUP) ## simulate 10 million steps; SIM_SEED=N replays one episode
ifdef SIM_SEED
	$(SIMULATION)
else
	BUILD_DIR=$(abspath $(BUILD)) SIM_STEPS=$(SIM_STEPS) tests/run $(SIMULATION)
endif
