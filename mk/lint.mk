# Checks of the source. `make tidy C_FILES=protocol/dict.c` checks some files only.

sources = $(shell find . \( -name '.git' -o -path './build*' -o -path './debian/*/*' \) -prune -o -type f $(1) -print | cut -c3- | sort)
C_FILES ?= $(call sources,-name '*.[ch]')
PYTHON_FILES ?= $(call sources,-name '*.py')
SHELL_FILES ?= $(sort $(call sources,\( -name '*.sh' -o -name '*.bash' -o -name '*.bats' \)) \
	$(shell awk 'FNR == 1 && /^.!.*[\/ ](ba)?sh( |$$)/ { print FILENAME } { nextfile }' \
		$(call sources,! -name '*.*') $(call sources,-name '*.*' -perm -u+x) /dev/null))

LINTS := check-format tidy shellcheck ruff mypy warnings
PACKAGES_check-format := clang-format
PACKAGES_format := clang-format
PACKAGES_tidy := clang-tidy
PACKAGES_shellcheck := shellcheck
PACKAGES_mypy += mypy
PACKAGES_warnings := clang
PACKAGES_lint = $(foreach lint,$(LINTS),$(PACKAGES_$(lint)))

.PHONY: lint format $(LINTS)
lint: $(LINTS) ## check-format, tidy, shellcheck, ruff, mypy and warnings
format $(LINTS): | $(SETUP)

format: ## lay out the C source
	@clang-format -i $(C_FILES)

check-format:
	@clang-format --dry-run --Werror $(C_FILES)

tidy: ## run clang-tidy on the C source
	@printf '%s\n' $(filter %.c,$(C_FILES)) | \
		xargs -P "$$(nproc)" -I {} clang-tidy --quiet {} -- $(ALL_CPPFLAGS) -std=gnu11 -fno-caret-diagnostics

shellcheck:
	@printf '%s\n' $(SHELL_FILES) | xargs -P "$$(nproc)" -n 4 shellcheck --external-sources --source-path=SCRIPTDIR

# Debian 12 has no ruff, so it comes from conda-forge unless it is installed.
RUFF ?= $(or $(shell command -v ruff),$(BUILD)/ruff/bin/ruff)
ruff:
	@test -x $(RUFF) || micromamba create -q -y -p $(abspath $(BUILD))/ruff -c conda-forge ruff
	@$(RUFF) check --quiet --cache-dir=$(BUILD)/ruff-cache $(PYTHON_FILES)

mypy:
	$(if $(PYTHON_FILES),mypy --strict --cache-dir=$(BUILD)/mypy $(PYTHON_FILES))

# gcc's warnings depend on its optimiser, so it compiles for real. A build that has -Werror itself,
# as CI's does, needs no second one.
WERROR_BUILD := $(if $(filter -Werror,$(CFLAGS)),$(BUILD),$(BUILD)/warnings)
warnings:
	@$(MAKE) -s CFLAGS='-O2 -g -Werror' CC=gcc BUILD=$(WERROR_BUILD) \
		$(patsubst %.c,$(WERROR_BUILD)/obj/%.o,$(filter %.c,$(C_FILES)))
	@printf '%s\n' $(filter %.c,$(C_FILES)) | \
		xargs -P "$$(nproc)" -n 16 clang -fsyntax-only -std=gnu11 $(ALL_CPPFLAGS) $(WARNINGS) -Werror
