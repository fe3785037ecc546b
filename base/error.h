/* An error for a person: a kind and a message.
 *
 * The first line of a message gives the object and the cause; a second may give the way out.
 * A message can quote users' bytes, so whoever prints it escapes it. */
#pragma once

#include "base/macro.h"

/* A kind is the positive errno that stands for it. protocol/error.h has more of them. */
typedef int ErrorKind;

enum {
    ERROR_NONE,
    ERROR_FAILED = EIO, /* the program or the system broke */
    ERROR_INVALID = EINVAL,
    ERROR_ACCESS_DENIED = EACCES,
    ERROR_LIMIT = E2BIG,
    ERROR_NOT_SUPPORTED = EOPNOTSUPP,
    ERROR_CONFLICT = EBUSY,
    ERROR_NO_SPACE = ENOSPC,
    ERROR_TIMEOUT = ETIMEDOUT,
};

typedef struct Error {
    ErrorKind kind;
    char message[1024];
} Error;

void error_format(Error *error, ErrorKind kind, int cause, const char *format, ...) _printf_(4, 5);

/* Returns an errno as a negative number, in a way that lets compilers and analysers see that it is
 * never 0. */
static inline int negative_errno(int value) {
    int negated = value < 0 ? value : -value;
    return negated < 0 ? negated : -EIO;
}

/* Fills in error, which may be NULL, and evaluates to the kind's negative errno. */
#define error_set(error, kind, ...)                                                                \
    (error_format((error), (kind), 0, __VA_ARGS__), negative_errno(kind))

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
