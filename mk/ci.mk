# What .ci/run runs after `make test`, and the suites that are too long for it.

# These share the guest's disk, and so run one after another.
CI_GUEST := test-vm test-deb
# These only compute, and run at the lowest priority. The first build or install what suites use, and
# so end before those begin; the others take what time is left over until the end.
CI_BESIDE_GUEST = sanitize-programs fuzz-programs warnings ruff
CI_BACKGROUND = test-sim $(filter-out $(CI_BESIDE_GUEST),$(LINTS))
# The other suites run two at a time, so the longest comes first.
CI_FIRST := test-sanitize

.PHONY: ci-steps test-all
ci-steps:
	@echo $(CI_GUEST)
	@echo $(CI_BESIDE_GUEST)
	@echo $(CI_BACKGROUND)
	@echo $(CI_FIRST) $(filter-out $(CI_GUEST) $(CI_BACKGROUND),$(CI_SUITES))

test-all: ## run what CI does, and then the long suites (as root)
	@status=0; env -u MAKEFLAGS .ci/run || status=1; env -u MAKEFLAGS .ci/run $(LONG_SUITES) && exit $$status
