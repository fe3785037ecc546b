/* What the core needs done for it from time to time. None of it wakes a daemon that is idle. */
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
    usec_t keep_history; /* 0 for ever */

    Timer deadline;
    Watch alarm; /* a timerfd on the wall clock, which the ring's timeouts do not follow */
    usec_t alarm_at;
    Timer expiry;

    Workers *prober;
    Timer next_probe;
    char *probed_path; /* while a probe runs */
    uint64_t foreign;
} Timers;

/* The first five members are filled in. */
int timers_start(Timers *timers, Error *error);
void timers_stop(Timers *timers);

/* Last in each turn: arranges to wake when the core next has something to do. */
void timers_arm(Timers *timers);
