/* Time, in microseconds everywhere. */
#pragma once

#include <time.h>

#include "base/macro.h"

typedef uint64_t usec_t;

#define USEC_PER_MSEC ((usec_t)1000)
#define USEC_PER_SEC ((usec_t)1000000)
#define USEC_INFINITY UINT64_MAX

static inline usec_t clock_now(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (usec_t)now.tv_sec * USEC_PER_SEC + (usec_t)now.tv_nsec / 1000;
}

static inline struct timespec usec_to_timespec(usec_t usec) {
    return (struct timespec){(time_t)(usec / USEC_PER_SEC), (long)(usec % USEC_PER_SEC * 1000)};
}

static inline double usec_to_seconds(usec_t usec) {
    return (double)usec / (double)USEC_PER_SEC;
}
