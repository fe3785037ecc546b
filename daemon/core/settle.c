/* Follows up the consequences of a change, from the work lists in Core.unsettled, until there are
 * no more. They are lists and not calls, so that a long chain of tasks cannot overflow the stack.
 */

#include "daemon/core/actor.h"
#include "daemon/core/cancel.h"
#include "daemon/core/refresh.h"
#include "daemon/core/submit.h"

static void refresh_unsettled_tasks(Core *core) {
    Tasks *tasks = &core->unsettled.tasks;
    for (size_t i = 0; i < tasks->n; i++) {
        tasks->items[i]->unsettled = false;
        task_refresh(core, tasks->items[i]);
    }
    tasks->n = 0;
}

/* Cancels come before refreshes: a child that also depends on its failed parent is cancelled. */
static bool settle_one(Core *core) {
    Unsettled *unsettled = &core->unsettled;
    Batch *batch;

    if (unsettled->parents.n > 0)
        cancel_children(core, unsettled->parents.items[--unsettled->parents.n]);
    else if (unsettled->tasks.n > 0)
        refresh_unsettled_tasks(core);
    else if ((batch = LIST_POP(&unsettled->batches, Batch, review))) {
        BATCH_FOREACH (task, batch)
            task_refresh(core, task);
    } else if (unsettled->failures.n > 0)
        cancel_siblings(core, unsettled->failures.items[--unsettled->failures.n]);
    else if (unsettled->finished.n > 0)
        submit_notification(core, unsettled->finished.items[--unsettled->finished.n]);
    else
        return actors_retire(core);
    return true;
}

void core_settle(Core *core) {
    assert(core->n_staged == 0);
    while (settle_one(core)) {
    }
}
