/* Follows up the consequences of a change, from the work lists in Core.unsettled, until there are
 * no more. They are lists and not calls, so that a long chain of tasks cannot overflow the stack.
 */

#include "daemon/core/actor.h"
#include "daemon/core/cancel.h"
#include "daemon/core/ready.h"
#include "daemon/core/refresh.h"
#include "daemon/core/submit.h"

#define REVIEWED_PER_TURN 65536

static void refresh_unsettled_tasks(Core *core) {
    Tasks *tasks = &core->unsettled.tasks;
    for (size_t i = 0; i < tasks->n; i++) {
        tasks->items[i]->unsettled = false;
        task_refresh(core, tasks->items[i]);
    }
    tasks->n = 0;
}

static void set_under_review(Core *core, Batch *batch, bool is_under_review) {
    if (TAKE(batch->is_under_review, is_under_review) != is_under_review)
        runqueue_update_batch(core, batch);
}

static void review_batch(Core *core, Batch *batch) {
    uint32_t first = batch->n_reviewed, end = MIN(batch->n_tasks, first + REVIEWED_PER_TURN);
    if (end < batch->n_tasks) {
        core->unsettled.n_put_off += first == 0;
        set_under_review(core, batch, true);
        list_append(&core->unsettled.later, &batch->review);
    }
    batch->n_reviewed = end;
    for (uint32_t i = first; i < end; i++)
        task_refresh(core, &batch->tasks[i]);
    if (batch->n_reviewed == batch->n_tasks)
        set_under_review(core, batch, false);
}

/* Cancels come before refreshes: a child that also depends on its failed parent is cancelled. */
static bool settle_one(Core *core) {
    Unsettled *unsettled = &core->unsettled;
    Batch *batch;

    if (unsettled->parents.n > 0)
        cancel_children(core, unsettled->parents.items[--unsettled->parents.n]);
    else if (unsettled->tasks.n > 0)
        refresh_unsettled_tasks(core);
    else if ((batch = LIST_POP(&unsettled->batches, Batch, review)))
        review_batch(core, batch);
    else if (unsettled->failures.n > 0)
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

void core_settle_further(Core *core) {
    LIST_DRAIN (batch, &core->unsettled.later, Batch, review)
        list_append(&core->unsettled.batches, &batch->review);
    core_settle(core);
}
