/* When a queued task should start, found by playing the schedule forward.
 *
 * Every task is taken to run as long as the longest of its kind, or to its time limit, and nothing
 * new to be submitted. So a task usually
 * starts earlier, and may start later if work of a higher rank arrives. */
#pragma once

#include "daemon/model/state.h"

typedef struct Estimate {
    usec_t start;     /* Unix time; 0 if it is not known */
    TaskId unbounded; /* then perhaps a task in the way that has no known end */
} Estimate;

/* For a task without an attempt, that is ready or will be at the Unix time `ready_at`. It gives up
 * when it has used up *steps. */
Estimate estimate_start(const Core *core, const Task *task, usec_t ready_at, uint64_t *steps);
