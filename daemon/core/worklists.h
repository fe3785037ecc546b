/* Puts tasks, batches and attempts on the lists that are worked through later: those to store, to
 * refresh, to drop or archive, and for the executors to act on. Nothing here has a further effect.
 */
#pragma once

#include "daemon/model/lookup.h"

/* Marks it to be stored. */
void task_touch(Core *core, Task *task);
/* Has core_settle() refresh it. */
void task_unsettle(Core *core, Task *task);
/* The same for all its tasks. */
void batch_unsettle(Core *core, Batch *batch);
/* Marks it to be stored. */
void batch_touch(Core *core, Batch *batch);
void attempt_add_effect(Core *core, Attempt *attempt, Effect effect);

/* Whether it has finished, and nothing in memory refers to it. */
static inline bool batch_is_idle(const Batch *batch) {
    return batch->n_referrers == 0 && batch_n_unfinished(batch) == 0;
}

/* Whether nothing needs it any more, in memory or in the store. */
static inline bool batch_is_droppable(const Batch *batch) {
    return batch_is_idle(batch) && batch_is_forgotten(batch) && !batch->has_archived_referrers;
}

/* If the batch is idle, lists it to be dropped, cached or archived. Whoever takes it from such a
 * list checks that it still is. */
void batch_list_if_idle(Core *core, Batch *batch);
/* Takes it off the lists of Core.idle. */
void batch_unlist_idle(Core *core, Batch *batch);
/* Takes one from `n_referrers`. */
void batch_unref(Core *core, Batch *batch);

/* How long a batch stays in memory after its last use. A client that reads a large sweep page by
 * page would otherwise have it loaded again for each page. */
#define ARCHIVE_DELAY (500 * USEC_PER_MSEC)
