# Installs what the other goals of this run need, and the demonstration.

.PHONY: setup demo
setup: ## install the packages that building, testing and the other goals need
	@tools/install-packages $(sort $(PACKAGES) $(foreach goal,$(MAKECMDGOALS) $(SETUP_FOR),$(PACKAGES_$(goal))))

demo: all | $(SETUP) ## build, then run a short workload on a scratch scheduler
	@PATH='$(abspath $(BUILD))':"$$PATH" tools/demo
