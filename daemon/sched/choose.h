/* Decides which task starts next. It starts nothing itself, and does no I/O.
 *
 * The owner who holds the least of the machine goes first. If the first task does not fit, what it
 * lacks is reserved for it, and a later task is backfilled only if that cannot delay it. */
#pragma once

#include "daemon/model/state.h"

/* The spec whose first ready task should start now, or NULL. `cpus_promised` says that a running
 * task waits for more CPUs, and so comes first. *ret_backfilled is for Attempt.backfilled.
 *
 * Of the state, it changes only `reservation`, `nothing_fits` and `wants_gpu_check`. */
Spec *sched_choose(Core *core, bool cpus_promised, uint64_t *ret_backfilled);
