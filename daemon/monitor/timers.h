/* The timers for the core's next deadline. Neither wakes the daemon unless there is one. */
#pragma once

#include "daemon/core/core.h"
#include "daemon/loop/loop.h"

typedef struct Timers {
    Loop *loop;
    Core *core;

    Timer deadline;
    Watch alarm; /* a timerfd on the wall clock; the loop's own timers are monotonic */
    usec_t alarm_at;
} Timers;

/* The caller has set `loop` and `core`. */
int timers_start(Timers *timers, Error *error);
void timers_stop(Timers *timers);

/* Call last in each turn. Arranges to wake when the core next has something to do. */
void timers_arm(Timers *timers);
