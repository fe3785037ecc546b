# The replay of a Nextflow trace through the real core and scheduler; see tests/replay/main.c.

REPLAY := $(BUILD)/tests/replay
CPUS ?= 64
MEM ?= 128G

.PHONY: replay
replay: $(REPLAY) | $(SETUP) ## compare --mem auto with the requests of TRACE=FILE, on CPUS=64 and MEM=128G
	@$(REPLAY) "$$TRACE" '$(CPUS)' '$(MEM)'

test-programs: $(REPLAY)

$(REPLAY): $(call objects,$(wildcard tests/replay/*.c)) $(DAEMON) $(BASE)
	@mkdir -p $(@D)
	$(link) $(DAEMON_LIBS) -lcsv
