/* The few macros that every part uses: cleanup attributes, assertions and arithmetic. */
#pragma once

/* Invariants stay asserted in release builds. */
#undef NDEBUG

#include <assert.h>
#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h> /* first, so that it cannot replace MIN() and MAX() below */
#include <unistd.h>

#include "base/libc.h"

#define _cleanup_(function) __attribute__((cleanup(function)))
#define _printf_(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define _unused_ __attribute__((unused))

#define ELEMENTSOF(array) (sizeof(array) / sizeof((array)[0]))
#define DIV_ROUND_UP(a, b) (((a) + (b)-1) / (b))
#define CMP(a, b) (((a) > (b)) - ((a) < (b)))
#define container_of(pointer, type, member) ((type *)((char *)(pointer)-offsetof(type, member)))

/* Unlike those of <sys/param.h>, these evaluate each argument once. The counter gives the variables
 * of nested uses names of their own. */
#undef MIN
#undef MAX
#define MIN(a, b) PICK(a, <, b, __COUNTER__)
#define MAX(a, b) PICK(a, >, b, __COUNTER__)
#define PICK(a, order, b, n) PICK_EXPANDED(a, order, b, n)
#define PICK_EXPANDED(a, order, b, n)                                                              \
    ({                                                                                             \
        __typeof__((a)order(b) ? (a) : (b)) first_##n = (a), second_##n = (b);                     \
        first_##n order second_##n ? first_##n : second_##n;                                       \
    })

/* Moves a value out of a variable, so that its cleanup finds nothing to do. */
#define TAKE(variable, nothing)                                                                    \
    ({                                                                                             \
        __auto_type taken_ = (variable);                                                           \
        (variable) = (nothing);                                                                    \
        taken_;                                                                                    \
    })
#define TAKE_PTR(variable) TAKE(variable, NULL)
#define TAKE_FD(variable) TAKE(variable, -1)

/* Defines FUNCTIONp() for use in _cleanup_(). */
#define DEFINE_CLEANUP(type, function)                                                             \
    _unused_ static inline void function##p(type *p) {                                             \
        if (*p)                                                                                    \
            function(*p);                                                                          \
    }

/* Closes fd if it is open, keeps errno, and returns -1 for the caller to store. */
static inline int safe_close(int fd) {
    if (fd >= 0) {
        int saved = errno;
        close(fd);
        errno = saved;
    }
    return -1;
}

static inline void closep(int *fd) {
    *fd = safe_close(*fd);
}

static inline void freep(void *p) {
    free(*(void **)p);
}

#define _cleanup_close_ _cleanup_(closep)
#define _cleanup_free_ _cleanup_(freep)

static inline bool streq(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

static inline bool streq_or_null(const char *a, const char *b) {
    return a && b ? streq(a, b) : a == b;
}

/* Returns what follows the prefix, or NULL if text does not begin with it. */
static inline const char *startswith(const char *text, const char *prefix) {
    size_t n = strlen(prefix);
    return strncmp(text, prefix, n) == 0 ? text + n : NULL;
}

static inline uint64_t saturating_add(uint64_t a, uint64_t b) {
    return a > UINT64_MAX - b ? UINT64_MAX : a + b;
}

static inline uint64_t saturating_sub(uint64_t a, uint64_t b) {
    return a > b ? a - b : 0;
}
