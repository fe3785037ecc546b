# The manual pages, the shells' completions, and the program behind `cgsched top`.

MANDIR ?= $(DATADIR)/man
MAN1DIR := $(MANDIR)/man1
MAN3DIR := $(MANDIR)/man3
MAN5DIR := $(MANDIR)/man5
MAN8DIR := $(MANDIR)/man8
BASH_COMPLETIONDIR ?= $(DATADIR)/bash-completion/completions
# Debian's zsh does not look in /usr/share/zsh/site-functions.
ZSH_COMPLETIONDIR ?= $(DATADIR)/zsh/$(if $(and $(filter /usr,$(SYSTEM_WIDE)),$(wildcard /etc/debian_version)),vendor-completions,site-functions)
FISH_COMPLETIONDIR ?= $(DATADIR)/fish/vendor_completions.d

MAN_PAGES := $(patsubst docs/%.scd,$(BUILD)/%,$(wildcard docs/man/*.scd))
INSTALL_FILES += \
	755:$(BUILD)/cgsched-top:HELPERDIR \
	$(foreach page,$(MAN_PAGES),644:$(page):MAN$(subst .,,$(suffix $(page)))DIR) \
	644:completions/bash/cgsched:BASH_COMPLETIONDIR \
	644:completions/zsh/_cgsched:ZSH_COMPLETIONDIR \
	644:completions/fish/cgsched.fish:FISH_COMPLETIONDIR

PACKAGES += scdoc
PACKAGES_test-views := bash-completion chromium fish graphviz groff-base \
	python3-prometheus-client tmux xz-utils zsh
CI_SUITES += test-views

COMMANDS := $(call objects,$(CLI_SOURCES))

.PHONY: man picture test-views
man: $(MAN_PAGES) ## build the manual pages in build/man
# The programs build without scdoc.
all: $(if $(shell command -v scdoc),man)
install: man

$(call objects,cli/commands/completions.c): $(wildcard completions/*/*)
$(call objects,cli/report/page.c): $(wildcard cli/report/*.css cli/report/*.html cli/report/*.js)

all: $(BUILD)/cgsched-top
$(BUILD)/cgsched-top: $(call objects,$(wildcard cli/top/*.c) cli/args/moment.c cli/args/period.c \
		$(addprefix cli/output/,excerpt.c format.c message.c terminal.c) cli/logs/log.c cli/logs/print.c) $(CLIENT) $(BASE)
	$(link) -lsystemd -lncursesw -ltinfo

$(BUILD)/tools/manual: $(call objects,tools/manual.c) $(COMMANDS) $(CLIENT) $(CGROUP) $(BASE)
	@mkdir -p $(@D)
	$(link) $(CLI_LIBS)

$(BUILD)/man/commands.scd: $(BUILD)/tools/manual
	@mkdir -p $(@D)
	$< >$@

$(BUILD)/man/cgsched.1: $(BUILD)/man/commands.scd

$(BUILD)/man/%: docs/man/%.scd Makefile | $(SETUP)
	@mkdir -p $(@D)
	@echo "scdoc $<"
	@sed -e 's/@VERSION@/$(VERSION)/' -e '/^; COMMANDS/r $(@D)/commands.scd' $< | scdoc >$@

test-views: all man | $(SETUP) ## test top, report, completions and pages in real terminals, shells and a browser
	BUILD_DIR=$(abspath $(BUILD)) tests/run $(or $(VIEWS_TESTS),$(wildcard tests/views/*.bats))

picture: all | $(SETUP) ## draw docs/top.svg from a real run
	PATH='$(abspath $(BUILD))':"$$PATH" tools/top-picture.py >$(BUILD)/top.svg
	cp $(BUILD)/top.svg docs/top.svg
