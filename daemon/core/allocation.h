/* Makes attempts, and accounts for their resources: what each attempt is allocated counts in the
 * loads of the machine, its caps and the reservation. */
#pragma once

#include "daemon/core/core.h"
#include "daemon/sched/choose.h"

/* Makes an attempt for the task. It holds nothing yet. */
Attempt *attempt_new(Core *core, Task *task);
void attempt_free(Attempt *attempt);
/* Allocates what it needs from the pool, and counts it against its batch's `max_running`. */
void attempt_take_slot(Core *core, Attempt *attempt);
void attempt_give_up_slot(Core *core, Attempt *attempt);
/* Takes what it is allocated out of all those sums, with a `sign` of -1, or puts it back. */
void attempt_count(Core *core, const Attempt *attempt, int sign);
/* Accounts anew for an attempt whose CPUs, waits or pause have changed. */
void attempt_reallocate(Core *core, Attempt *attempt);

/* Starts a task that is ready and fits. */
Attempt *attempt_begin(Core *core, Task *task, const Decision *start);
/* The same for a prefetched start, which is allocated nothing until attempt_promote_prefetched().
 */
Attempt *attempt_begin_prefetched(Core *core, Task *task);
void attempt_promote_prefetched(Core *core, Attempt *attempt, uint64_t backfilled);
