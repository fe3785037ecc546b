/* One process: what /proc/PID/stat says of it, and its descriptors. */
#pragma once

#include <sys/types.h>

#include "base/clock.h"

typedef struct ProcessStat {
    char name[16]; /* of its program, cut short */
    pid_t parent;
    bool is_stopped; /* by a signal such as SIGSTOP */
    bool has_terminal;
    uint64_t minor_faults;
    usec_t children_time;     /* the CPU time of the children that it has waited for */
    uint64_t start_ticks;     /* since the boot */
    uint64_t ignored_signals; /* bit N-1 for signal N */
} ProcessStat;

/* -ESRCH if it is gone. */
int process_read_stat(pid_t pid, ProcessStat *ret);
/* When it was forked, in CLOCK_BOOTTIME, rounded down to a clock tick. */
int process_birth(pid_t pid, usec_t *ret);
/* Returns a pidfd, or -ESRCH if it is gone. */
int process_open(pid_t pid);

/* Closes the caller's descriptors from `first` to `last`. It makes only system calls. */
int close_descriptors(unsigned first, unsigned last);

/* A set of signals has bit N-1 for signal N. */
static inline uint64_t signal_bit(int number) {
    return UINT64_C(1) << (number - 1);
}
