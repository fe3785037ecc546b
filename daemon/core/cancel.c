#include "daemon/core/cancel.h"

#include "daemon/core/actor-lookup.h"
#include "daemon/core/attempt.h"
#include "daemon/core/graph.h"
#include "daemon/core/oversight.h"
#include "daemon/core/result.h"
#include "daemon/core/task.h"

/* The state of one cancel as it goes through tasks and their descendants. */
typedef struct CancelWalk {
    Core *core;
    CancelTable *table;
    uint32_t mark;
    bool spares_leaving; /* a soft cancel is not made harder */
    Tasks parents;
} CancelWalk;

static void table_add(CancelTable *table, TaskId id, State was) {
    CancelRow *last = table->n > 0 ? &table->items[table->n - 1] : NULL;
    if (last && last->was == was && last->range.last + 1 == id)
        last->range.last = id;
    else
        VECTOR_PUSH(table, (CancelRow){{id, id}, was});
}

/* A task's own grace does not keep an administrator waiting. */
static usec_t grace_for(const Core *core, const Attempt *attempt, const Cancel *cancel) {
    usec_t own = attempt->task->spec->grace;
    if (cancel->grace != USEC_INFINITY)
        return cancel->grace;
    return cancel->has_author && cancel->author != attempt->uid
               ? MIN(own, core->policy.default_grace)
               : own;
}

static void cancel_attempt(Core *core, Attempt *attempt, const Cancel *cancel) {
    Task *task = attempt->task;
    bool comes_back = task->told == DEPENDENCY_LEAVING && cancel->requeue;
    if (attempt->stop_reason != REASON_CANCEL || attempt->requeue) {
        attempt->stop_reason = cancel->reason;
        attempt->stop_cause = cancel->cause;
        free(TAKE_PTR(attempt->stop_message));
    }
    attempt->requeue = cancel->requeue;
    /* A soft cancel lets a task run on, which would undo an administrator's pause. */
    bool is_locked = spec_is_locked(task->spec, "hold");
    Stop stop = MAX(cancel->stop, is_locked ? STOP_TERMINATE : STOP_SOFT);
    attempt->deferred |=
        core->policy.kill_delay > 0 && stop > STOP_SOFT && attempt->stop <= STOP_SOFT;
    task->held = cancel->requeue && (cancel->hold || is_locked);
    attempt_stop(core, attempt, stop, grace_for(core, attempt, cancel));
    if (comes_back)
        retry_dependents(core, task);
}

/* Whether it only stands by for calls: a worker pool's own task, or a worker that has no call. */
static bool is_standing_by(const Task *task) {
    const Attempt *attempt = task->attempt;
    if (!task_batch(task)->is_pool || spec_protocol(task->spec) != PROTOCOL_TASK)
        return false;
    if (!attempt)
        return task->dormant;
    return attempt->stop == STOP_NONE && !attempt->partner &&
           list_is_empty(&attempt->prefetched_calls);
}

static void release_worker(Core *core, Task *task, const Cancel *cancel) {
    static const char message[] = "it was no longer needed";
    Attempt *attempt = task->attempt;
    if (!attempt) {
        task->outcome = (Outcome){.ended_at = core->now.realtime};
        task_set_message(task, message);
        task_finish_unneeded(core, task);
        return;
    }
    cancel_attempt(core, attempt, cancel);
    attempt->unneeded = true;
    free(TAKE(attempt->stop_message, xstrdup(message)));
}

static void cancel_one(CancelWalk *walk, Task *task, const Cancel *cancel) {
    Core *core = walk->core;
    if (task->mark == walk->mark)
        return;
    task->mark = walk->mark;
    if (task->extra && !list_is_empty(&task->extra->children))
        VECTOR_PUSH(&walk->parents, task);
    if (task_has_ended(task) || (walk->spares_leaving && task->told == DEPENDENCY_LEAVING))
        return;

    if (walk->table)
        table_add(walk->table, task_id(task), task->state);
    if (core->policy.reports_cancels && cancel->stop > STOP_SOFT)
        table_add(&core->cancels, task_id(task), task->state);

    if (cancel->releases_workers && is_standing_by(task))
        release_worker(core, task, cancel);
    else if (task->attempt)
        cancel_attempt(core, task->attempt, cancel);
    else if (!cancel->requeue)
        task_end_unstarted(core, task, cancel->reason, cancel->cause, NULL);
    else if (cancel->hold) {
        task->held = true;
        task_touch(core, task);
        task_unsettle(core, task);
    }
}

/* It goes through children that have ended too, so that a cancelled tree leaves nothing. */
static void cancel_descendants(CancelWalk *walk, const Cancel *cancel) {
    while (walk->parents.n > 0) {
        const Task *parent = walk->parents.items[--walk->parents.n];
        Cancel inherited = *cancel;
        inherited.requeue = inherited.hold = false;
        inherited.cause = task_id(parent);
        LIST_FOREACH (batch, &parent->extra->children, Batch, sibling) {
            if (batch->detached)
                continue;
            BATCH_FOREACH (child, batch)
                cancel_one(walk, child, &inherited);
        }
    }
    VECTOR_CLEAR(&walk->parents);
}

void cancel_tasks(Core *core, const Ids *ids, const Cancel *cancel, CancelTable *table) {
    /* Nothing starts during a halt, so it would wait for ever for a task that was requeued. */
    Cancel final = *cancel;
    final.requeue = final.hold = false;
    if (core->halting)
        cancel = &final;

    CancelWalk walk = {.core = core, .table = table, .mark = core_new_mark(core)};
    TASK_FOREACH (task, core, ids)
        if (!task_has_ended(task))
            cancel_one(&walk, task, cancel);
    cancel_descendants(&walk, cancel);
}

void cancel_children(Core *core, Task *parent) {
    CancelWalk walk = {.core = core, .mark = core_new_mark(core), .spares_leaving = true};
    VECTOR_PUSH(&walk.parents, parent);
    cancel_descendants(&walk, &CANCEL_DEFAULT);
}

void cancel_siblings(Core *core, Task *failure) {
    const Batch *batch = task_batch(failure);
    Tasks *failures = &core->unsettled.failures;
    while (failures->n > 0 && task_batch(failures->items[failures->n - 1]) == batch)
        failure = failures->items[--failures->n];

    Cancel cancel = CANCEL_DEFAULT;
    cancel.cause = task_id(failure);
    const Ids ids = {.ranges = &(IdRange){batch->first, batch_last(batch)}, .n = 1};
    cancel_tasks(core, &ids, &cancel, NULL);
}
