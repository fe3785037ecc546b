#include "protocol/error.h"

static const struct {
    ErrorKind kind;
    const char *name;
} names[] = {
    {ERROR_FAILED, ERROR_NAME_PREFIX "Failed"},
    {ERROR_INVALID, ERROR_NAME_PREFIX "InvalidArgument"},
    {ERROR_NO_SUCH_TASK, ERROR_NAME_PREFIX "NoSuchTask"},
    {ERROR_ACCESS_DENIED, ERROR_NAME_PREFIX "AccessDenied"},
    {ERROR_LIMIT, ERROR_NAME_PREFIX "LimitExceeded"},
    {ERROR_NEVER_FITS, ERROR_NAME_PREFIX "NeverFits"},
    {ERROR_NOT_SUPPORTED, ERROR_NAME_PREFIX "NotSupported"},
    {ERROR_CONFLICT, ERROR_NAME_PREFIX "Conflict"},
    {ERROR_NO_SPACE, ERROR_NAME_PREFIX "NoSpace"},
    {ERROR_WAIT_SELF, ERROR_NAME_PREFIX "WaitOnSelf"},
    {ERROR_WAIT_DOWNSTREAM, ERROR_NAME_PREFIX "WaitOnDownstream"},
    {ERROR_WAIT_CYCLE, ERROR_NAME_PREFIX "WaitCycle"},
    {ERROR_WAIT_STARVED, ERROR_NAME_PREFIX "WaitStarved"},
    {ERROR_TIMEOUT, ERROR_NAME_PREFIX "Timeout"},
    {ERROR_TASK_FAILED, ERROR_NAME_PREFIX "TaskFailed"},
    {ERROR_CANCELLED, ERROR_NAME_PREFIX "Cancelled"},
    {ERROR_RESULT_GONE, ERROR_NAME_PREFIX "ResultGone"},
    {ERROR_HALTED, ERROR_NAME_PREFIX "Halted"},
    {ERROR_STOPPED, ERROR_NAME_PREFIX "Stopped"},
    {ERROR_UNREACHABLE, ERROR_NAME_PREFIX "Unreachable"},
};

const char *error_kind_name(ErrorKind kind) {
    for (size_t i = 0; i < ELEMENTSOF(names); i++)
        if (names[i].kind == kind)
            return names[i].name;
    return names[0].name;
}

ErrorKind error_kind_from_name(const char *name) {
    for (size_t i = 0; i < ELEMENTSOF(names); i++)
        if (streq(names[i].name, name))
            return names[i].kind;
    return ERROR_FAILED;
}
