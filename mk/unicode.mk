# base/casefold.c compares the names of a sweep's columns with libunistring.

PACKAGES += libunistring-dev
DAEMON_LIBS += -lunistring
CLI_LIBS += -lunistring
