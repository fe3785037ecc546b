/* What /proc/PID/stat says of a process. */
#pragma once

#include <sys/types.h>

#include "base/clock.h"

typedef struct ProcessStat {
    pid_t parent;
    bool is_stopped; /* by a signal such as SIGSTOP */
    bool has_terminal;
    uint64_t start_ticks;     /* since the boot */
    uint64_t ignored_signals; /* bit N-1 for signal N */
} ProcessStat;

/* -ESRCH if it is gone. */
int process_read_stat(pid_t pid, ProcessStat *ret);
/* When it was forked, in CLOCK_BOOTTIME, rounded down to a clock tick. */
int process_birth(pid_t pid, usec_t *ret);
