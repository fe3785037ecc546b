/* The sampler: it reads what runs use, on a worker thread, in rounds.
 *
 * A run is sampled for three reasons, each with its own pace:
 * - Local.sampled: it has a limit that no controller enforces. It is in every round, 50 ms apart,
 *   and is killed if it is over the limit.
 * - Local.fresh: it is one or two seconds old. These samples are never put off.
 * - Local.measured: its turn has come, every second or two. These take a hundredth of a core at
 *   most, so with very many runs the turns come more slowly.
 *
 * The timer runs only while there are runs. */
#pragma once

#include "daemon/exec/local/state.h"

void sample_init(Local *local);
/* The run's process has begun, or was adopted. */
void sample_begin(Run *run);
/* Enforces those of the run's limits that need it. Call it again whenever they change. */
void sample_watch(Run *run);
/* Takes over what an earlier daemon measured. */
void sample_adopt(Run *run);
/* The memory that the run uses now, for a machine without the memory controller. */
uint64_t sample_memory(Run *run);
