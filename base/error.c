#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>

static const struct {
    const char *name;
    int code;
} kinds[ERROR_KIND_COUNT] = {
    [ERROR_FAILED] = {ERROR_NAME_PREFIX "Failed", EIO},
    [ERROR_INVALID] = {ERROR_NAME_PREFIX "InvalidArgument", EINVAL},
    [ERROR_NO_SUCH_TASK] = {ERROR_NAME_PREFIX "NoSuchTask", ENOENT},
    [ERROR_ACCESS_DENIED] = {ERROR_NAME_PREFIX "AccessDenied", EACCES},
    [ERROR_LIMIT] = {ERROR_NAME_PREFIX "LimitExceeded", E2BIG},
    [ERROR_NEVER_FITS] = {ERROR_NAME_PREFIX "NeverFits", ERANGE},
    [ERROR_NOT_SUPPORTED] = {ERROR_NAME_PREFIX "NotSupported", EOPNOTSUPP},
    [ERROR_CONFLICT] = {ERROR_NAME_PREFIX "Conflict", EBUSY},
    [ERROR_NO_SPACE] = {ERROR_NAME_PREFIX "NoSpace", ENOSPC},
    [ERROR_WAIT_SELF] = {ERROR_NAME_PREFIX "WaitOnSelf", EALREADY},
    [ERROR_WAIT_DOWNSTREAM] = {ERROR_NAME_PREFIX "WaitOnDownstream", ELOOP},
    [ERROR_WAIT_CYCLE] = {ERROR_NAME_PREFIX "WaitCycle", EDEADLK},
    [ERROR_WAIT_STARVED] = {ERROR_NAME_PREFIX "WaitStarved", ENOSR},
    [ERROR_TIMEOUT] = {ERROR_NAME_PREFIX "Timeout", ETIMEDOUT},
    [ERROR_TASK_FAILED] = {ERROR_NAME_PREFIX "TaskFailed", ECHILD},
    [ERROR_CANCELLED] = {ERROR_NAME_PREFIX "Cancelled", ECANCELED},
    [ERROR_RESULT_GONE] = {ERROR_NAME_PREFIX "ResultGone", ENODATA},
    [ERROR_HALTED] = {ERROR_NAME_PREFIX "Halted", ESHUTDOWN},
    [ERROR_STOPPED] = {ERROR_NAME_PREFIX "Stopped", ERESTART},
    [ERROR_UNREACHABLE] = {ERROR_NAME_PREFIX "Unreachable", ENOTCONN},
};

const char *error_kind_name(ErrorKind kind) {
    return kinds[kind].name;
}

int error_kind_errno(ErrorKind kind) {
    return kinds[kind].code;
}

ErrorKind error_kind_from_name(const char *name) {
    for (ErrorKind kind = ERROR_FAILED; kind < ERROR_KIND_COUNT; kind++)
        if (streq(kinds[kind].name, name))
            return kind;
    return ERROR_FAILED;
}

/* A message that is too long loses its end. */
static void append(Error *error, const char *text) {
    size_t used = strlen(error->message);
    size_t n = strnlen(text, sizeof(error->message) - used - 1);
    *(char *)mempcpy(error->message + used, text, n) = '\0';
}

void error_format(Error *error, ErrorKind kind, int cause, const char *format, ...) {
    if (!error)
        return;

    Error fresh = {.kind = kind};
    va_list args;
    va_start(args, format);
    vsnprintf(fresh.message, sizeof(fresh.message), format, args);
    va_end(args);

    if (cause != 0) {
        append(&fresh, ": ");
        append(&fresh, strerror(cause));
    }
    *error = fresh;
}

void error_prefix(Error *error, const char *format, ...) {
    if (!error)
        return;

    Error fresh = {.kind = error->kind};
    va_list args;
    va_start(args, format);
    vsnprintf(fresh.message, sizeof(fresh.message), format, args);
    va_end(args);

    append(&fresh, error->message);
    *error = fresh;
}
