# Checks of the GPU code that need something of NVIDIA's.

# Debian has the header only in non-free, so it comes from conda-forge unless NVML_HEADER names one.
NVML_HEADER ?= $(BUILD)/nvml/nvml.h
CI_SUITES += test-nvml-header

.PHONY: test-nvml-header
test-nvml-header: $(NVML_HEADER) ## compare the declarations of NVML with NVIDIA's nvml.h
	@mkdir -p $(or $(RESULTS),$(BUILD))
	@tap=$(or $(RESULTS),$(BUILD))/nvml-header.tap; CC='$(CC)' tests/nvml-header/compare.py $< >$$tap; \
		status=$$?; grep -v '^ok' $$tap; tests/count $$tap && exit $$status

$(BUILD)/nvml/nvml.h:
	micromamba create -q -y -p $(abspath $(@D)) -c conda-forge --no-deps cuda-nvml-dev
	cp $(@D)/targets/*/include/nvml.h $@
