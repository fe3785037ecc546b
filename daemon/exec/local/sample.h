/* Counts memory and processes where no cgroup controller does, by reading /proc on a worker
 * thread.
 *
 * A run with such a limit is sampled in every round, and is killed if it is over it. The other
 * runs are "only measured": they take turns, so that their peak memory is known. The timer runs
 * only while there are runs. */
#pragma once

#include "daemon/exec/local/state.h"

/* Begins to sample the run if it needs that. Call it again whenever its limits change. */
void sample_watch(Run *run);
/* Takes over the peak that an earlier daemon sampled. */
void sample_adopt(Run *run);
/* The memory that the run uses now, for a machine without the memory controller. */
uint64_t sample_memory(Run *run);
