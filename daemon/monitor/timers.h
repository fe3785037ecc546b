/* The timers that serve the core: its next deadline, and the probe for other
 * users of the GPUs. None of them wakes the daemon unless there is something to do. */
#pragma once

#include "daemon/core/core.h"
#include "daemon/exec/executor.h"
#include "daemon/gpu/gpus.h"
#include "daemon/loop/workers.h"

typedef struct Timers {
    Loop *loop;
    Core *core;
    Gpus *gpus;
    Executor *local;

    Timer deadline;
    Watch alarm; /* a timerfd on the wall clock; the loop's own timers are monotonic */
    usec_t alarm_at;

    Workers *prober;
    Timer next_probe;
    char *probed_path; /* while a probe runs */
    uint64_t foreign;
} Timers;

/* The caller has set `loop`, `core`, `gpus` and `local`. */
int timers_start(Timers *timers, Error *error);
void timers_stop(Timers *timers);

/* Call last in each turn. Arranges to wake when the core next has something to do. */
void timers_arm(Timers *timers);
