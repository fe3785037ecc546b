# `make install` honours PREFIX and DESTDIR, and each of the folders below.

BINDIR ?= $(PREFIX)/bin
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
DATADIR ?= $(PREFIX)/share
# Not a choice: the programs look for their helpers in ../libexec/cgsched.
HELPERDIR := $(BINDIR)/../libexec/cgsched
HELPERDIR := $(if $(word 2,$(BINDIR)),$(HELPERDIR),$(abspath $(HELPERDIR)))
SYSTEM_UNITDIR ?= $(PREFIX)/lib/systemd/system
# Below a home folder, systemd looks for a user's units in share/ and not in lib/.
SYSTEM_WIDE := $(filter /usr /usr/local,$(PREFIX:/=))
USER_UNITDIR ?= $(if $(SYSTEM_WIDE),$(PREFIX)/lib,$(DATADIR))/systemd/user
# The system bus reads no policy from /usr/local.
DBUS_POLICYDIR ?= $(if $(filter /usr/local,$(SYSTEM_WIDE)),/etc,$(DATADIR))/dbus-1/system.d

BUS_NAME := org.cgsched.Scheduler1

# Each entry is MODE:SOURCE:FOLDER, where FOLDER names a variable. A source that ends in .in has
# its @NAMES@ filled in.
INSTALL_FILES += \
	755:$(BUILD)/cgsched:BINDIR \
	755:$(BUILD)/cgschedd:BINDIR \
	755:$(BUILD)/cgsched-keeper:HELPERDIR \
	755:$(BUILD)/cgsched-stamp:HELPERDIR \
	644:$(BUILD)/libcgsched.so.1:LIBDIR \
	644:lib/cgsched.h:INCLUDEDIR \
	644:systemd/cgsched.pc.in:PKGCONFIGDIR \
	$(foreach file,$(wildcard systemd/system/*),644:$(file):SYSTEM_UNITDIR) \
	$(foreach file,$(wildcard systemd/user/*),644:$(file):USER_UNITDIR) \
	644:systemd/dbus/$(BUS_NAME).conf:DBUS_POLICYDIR \
	644:systemd/dbus/$(BUS_NAME).xml:DBUS_INTERFACEDIR \
	644:systemd/dbus/system/$(BUS_NAME).service:DBUS_SYSTEMDIR \
	644:systemd/dbus/user/$(BUS_NAME).service:DBUS_USERDIR \
	644:systemd/cgsched.conf:OWN_DATADIR
PKGCONFIGDIR ?= $(LIBDIR)/pkgconfig
DBUS_INTERFACEDIR := $(DATADIR)/dbus-1/interfaces
DBUS_SYSTEMDIR := $(DATADIR)/dbus-1/system-services
DBUS_USERDIR := $(DATADIR)/dbus-1/services
OWN_DATADIR := $(DATADIR)/cgsched

field = $(word $(2),$(subst :, ,$(1)))
destination = $(DESTDIR)$($(call field,$(1),3))/$(notdir $(patsubst %.in,%,$(call field,$(1),2)))
fill_in = sed $(foreach name,VERSION PREFIX BINDIR HELPERDIR LIBDIR INCLUDEDIR,-e 's|@$(name)@|$($(name))|g')

define install_file
	@echo 'install $(call destination,$(1))'
	@install -D -m $(call field,$(1),1) $(call field,$(1),2) '$(call destination,$(1))'
	$(if $(filter %.in,$(call field,$(1),2)),@$(fill_in) -i '$(call destination,$(1))')

endef

# Only after a real installation, by root, into a place that the system looks at.
define refresh_system
	@if [ -z '$(DESTDIR)' ] && [ -n '$(SYSTEM_WIDE)' ] && [ "$$(id -u)" = 0 ]; then \
		PATH="$$PATH:/sbin" ldconfig; \
		if [ -d /run/systemd/system ]; then \
			systemctl daemon-reload; systemctl reload dbus.service || true; \
		fi; \
	fi
endef

.PHONY: install uninstall
install: all ## install under PREFIX (/usr/local), within DESTDIR
	$(foreach entry,$(INSTALL_FILES),$(call install_file,$(entry)))
	ln -sf libcgsched.so.1 '$(DESTDIR)$(LIBDIR)/libcgsched.so'
	mkdir -p '$(DESTDIR)$(HELPERDIR)/slurm'
	for name in $(SLURM_COMMANDS); do \
		ln -sfr '$(DESTDIR)$(BINDIR)/cgsched' '$(DESTDIR)$(HELPERDIR)/slurm/'$$name || exit; \
	done
	$(refresh_system)

uninstall: ## remove what `install` put there; settings, queues and logs stay
	rm -f $(foreach entry,$(INSTALL_FILES),'$(call destination,$(entry))') \
		'$(DESTDIR)$(LIBDIR)/libcgsched.so' $(SLURM_COMMANDS:%='$(DESTDIR)$(HELPERDIR)/slurm/%')
	rm -rf '$(DESTDIR)$(PYTHONDIR)/__pycache__'
	@for folder in '$(DESTDIR)$(HELPERDIR)' '$(DESTDIR)$(OWN_DATADIR)'; do \
		[ ! -d "$$folder" ] || find "$$folder" -type d -empty -delete; \
	done
	$(refresh_system)
