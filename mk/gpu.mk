# Checks of the GPU code that need something of NVIDIA's.

# Debian has the header only in non-free, so it comes from conda-forge unless NVML_HEADER names one.
NVML_HEADER ?= $(BUILD)/nvml/nvml.h
CI_SUITES += test-nvml-header

.PHONY: test-nvml-header
test-nvml-header: $(NVML_HEADER) ## compare the declarations of NVML with NVIDIA's nvml.h
	@mkdir -p $(or $(RESULTS),$(BUILD))
	@tap=$(or $(RESULTS),$(BUILD))/nvml-header.tap; CC='$(CC)' tests/nvml-header/compare-abi.py $< >$$tap; \
		status=$$?; grep -v '^ok' $$tap; tests/count $$tap && exit $$status

$(BUILD)/nvml/nvml.h:
	micromamba create -q -y -p $(abspath $(@D)) -c conda-forge --no-deps cuda-nvml-dev
	cp $(@D)/targets/*/include/nvml.h $@

# `make gpu-check` builds a folder to copy to a machine with NVIDIA GPUs. Its programs find their
# libraries in its lib/, all but those of glibc, which must match the machine's loader.
GPU_CHECK := $(BUILD)/gpu-check
GPU_CHECK_PROGRAMS := $(addprefix $(GPU_CHECK)/,cgsched cgschedd cgsched-keeper cuda-probe)

$(GPU_CHECK)/cgsched: $(call objects,cli/main.c $(CLI_SOURCES)) $(CLIENT) $(CGROUP) $(BASE)
$(GPU_CHECK)/cgschedd: $(call objects,daemon/main.c) $(DAEMON) $(CGROUP) $(BASE)
$(GPU_CHECK)/cgsched-keeper: $(call objects,$(KEEPER_SOURCES)) $(CGROUP) $(BASE)
$(GPU_CHECK)/cuda-probe: $(call objects,tests/gpu-check/cuda-probe.c) $(BASE)
$(GPU_CHECK_PROGRAMS):
	@mkdir -p $(@D)
	$(link) -s $(DAEMON_LIBS) $(CLI_LIBS) -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/lib'

.PHONY: gpu-check test-gpu-check test-gpu
gpu-check: $(GPU_CHECK_PROGRAMS) ## build a folder whose script checks cgsched on any NVIDIA machine
	@cp tests/gpu-check/check tests/gpu-check/spin.ptx $(GPU_CHECK)
	@rm -rf $(GPU_CHECK)/lib && mkdir $(GPU_CHECK)/lib
	@ldd $^ | awk '$$2 == "=>" && $$1 !~ /^lib(c|m|dl|rt|pthread|resolv)\.so/ { print $$3 }' | sort -u | \
		xargs cp -L -t $(GPU_CHECK)/lib
	@echo "copy $(GPU_CHECK) ($$(du -sh $(GPU_CHECK) | cut -f1)) to the machine, and run its ./check"

CI_SUITES += test-gpu-check
test-gpu-check: gpu-check $(addprefix $(BUILD)/tests/standins/,nvml.so cuda.so) ## run the script of gpu-check on stand-ins for NVML and CUDA
	BUILD_DIR=$(abspath $(BUILD)) tests/run tests/gpu-check/standins.bats

test-gpu: gpu-check ## run the script of gpu-check on this machine's NVIDIA GPUs
	$(GPU_CHECK)/check
