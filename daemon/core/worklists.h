/* Puts tasks, batches and attempts on the lists that are worked through later: those to store, to
 * refresh, to drop, and for the executors to act on. Nothing here has a further effect. */
#pragma once

#include "daemon/model/lookup.h"

/* Marks it to be stored. */
void task_touch(Core *core, Task *task);
/* Has core_settle() refresh it. */
void task_unsettle(Core *core, Task *task);
/* Marks it to be stored. */
void batch_touch(Core *core, Batch *batch);
void attempt_add_effect(Core *core, Attempt *attempt, Effect effect);

static inline bool batch_is_unreferenced(const Batch *batch) {
    return batch->n_forgotten == batch->n_tasks && batch->n_referrers == 0;
}

/* Takes one from `n_referrers`, and lists the batch to be dropped if that was all that held it. */
void batch_unref(Core *core, Batch *batch);
