# base/casefold.c compares the names of a sweep's columns with libunistring.

PACKAGES += libunistring-dev
DAEMON_LIBS += -lunistring
CLI_LIBS += $(if $(filter 1,$(STATIC_CLI)),$(call archive_or_library,unistring),-lunistring)
