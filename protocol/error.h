/* The scheduler's own kinds of error, and the D-Bus error name of every kind. */
#pragma once

#include "base/error.h"

#define ERROR_NAME_PREFIX "org.cgsched.Error."

/* No two kinds share an errno, here or in base/error.h. */
enum {
    ERROR_NO_SUCH_TASK = ENOENT,
    ERROR_NEVER_FITS = ERANGE,
    ERROR_WAIT_SELF = EALREADY,
    ERROR_WAIT_DOWNSTREAM = ELOOP,
    ERROR_WAIT_CYCLE = EDEADLK,
    ERROR_WAIT_STARVED = ENOSR,
    ERROR_TASK_FAILED = ECHILD,
    ERROR_CANCELLED = ECANCELED,
    ERROR_RESULT_GONE = ENODATA,
    ERROR_HALTED = ESHUTDOWN,
    ERROR_STOPPED = ERESTART,
    ERROR_UNREACHABLE = ENOTCONN,
};

const char *error_kind_name(ErrorKind kind);
/* ERROR_FAILED for a name that is not ours. */
ErrorKind error_kind_from_name(const char *name);
