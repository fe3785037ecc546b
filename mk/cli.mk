# Each shared object adds to the start of every command, so the CLI takes its small libraries
# as archives where the system has them. STATIC_CLI=0 links them as usual.

STATIC_CLI ?= 1
archive_or_library = $(or $(filter /%,$(shell $(CC) -print-file-name=lib$(1).a)),-l$(1))
ifeq ($(STATIC_CLI),1)
CLI_LIBS = -lsystemd $(call archive_or_library,jansson) $(call archive_or_library,csv)
endif

PACKAGES += tmux
