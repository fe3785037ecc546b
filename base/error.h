/* An error for a person: a kind, which is a D-Bus error name and an errno, and a message.
 *
 * The first line of a message gives the object and the cause; a second may give the way out.
 * A message can quote users' bytes, so whoever prints it escapes it. */
#pragma once

#include "base/macro.h"

#define ERROR_NAME_PREFIX "org.cgsched.Error."

typedef enum ErrorKind {
    ERROR_NONE,
    ERROR_FAILED, /* the scheduler or the system broke */
    ERROR_INVALID,
    ERROR_NO_SUCH_TASK,
    ERROR_ACCESS_DENIED,
    ERROR_LIMIT,
    ERROR_NEVER_FITS,
    ERROR_NOT_SUPPORTED,
    ERROR_CONFLICT,
    ERROR_NO_SPACE,
    ERROR_WAIT_SELF,
    ERROR_WAIT_DOWNSTREAM,
    ERROR_WAIT_CYCLE,
    ERROR_WAIT_STARVED,
    ERROR_TIMEOUT,
    ERROR_TASK_FAILED,
    ERROR_CANCELLED,
    ERROR_RESULT_GONE,
    ERROR_HALTED,
    ERROR_STOPPED,
    ERROR_UNREACHABLE,
    ERROR_KIND_COUNT,
} ErrorKind;

typedef struct Error {
    ErrorKind kind;
    char message[1024];
} Error;

const char *error_kind_name(ErrorKind kind);
/* The positive errno of a kind; no two share one. */
int error_kind_errno(ErrorKind kind);
/* ERROR_FAILED for a name that is not ours. */
ErrorKind error_kind_from_name(const char *name);

void error_format(Error *error, ErrorKind kind, int cause, const char *format, ...) _printf_(4, 5);

/* Returns an errno as a negative number, in a way that lets compilers and analysers see that it is
 * never 0. */
static inline int negative_errno(int value) {
    int negated = value < 0 ? value : -value;
    return negated < 0 ? negated : -EIO;
}

/* Fills in error, which may be NULL, and evaluates to the kind's negative errno. */
#define error_set(error, kind, ...)                                                                \
    (error_format((error), (kind), 0, __VA_ARGS__), negative_errno(error_kind_errno(kind)))

/* The same for a failed system call: ERROR_FAILED, with ": " and the text of `cause` (of either
 * sign) added. Evaluates to the negative cause. */
#define error_set_errno(error, cause, ...)                                                         \
    ({                                                                                             \
        int cause_ = negative_errno(cause);                                                        \
        error_format((error), ERROR_FAILED, -cause_, __VA_ARGS__);                                 \
        cause_;                                                                                    \
    })

/* Puts text before the message, to say where the error was found. */
void error_prefix(Error *error, const char *format, ...) _printf_(2, 3);
