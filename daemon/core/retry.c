/* Running tasks again under the same id. */

#include "daemon/core/attempt.h"
#include "daemon/core/batch-quota.h"
#include "daemon/core/cancel.h"
#include "daemon/core/graph.h"
#include "daemon/core/notification.h"
#include "daemon/core/oversight.h"
#include "daemon/core/result.h"
#include "daemon/core/task.h"

const char *retry_obstacle(const Task *task) {
    const Batch *batch = task_batch(task);
    if (task->spec->need.executor_kind == EXECUTOR_STORED)
        return "is a stored file: put it again";
    if (batch->foreground)
        return "ran in the foreground: run it again";
    return batch->is_pool ? "is a worker: start its actor again" : NULL;
}

/* The tasks that one retry reaches. */
typedef struct Revival {
    Tasks *tasks;
    uint32_t mark;
    bool only_counts; /* nothing is changed */
} Revival;

static void revive(Core *core, Task *task, bool hold, Revival *revival) {
    Attempt *attempt = task->attempt;
    if (revival->only_counts && TAKE(task->mark, revival->mark) == revival->mark)
        return;
    VECTOR_PUSH(revival->tasks, task);
    if (revival->only_counts)
        return;
    task->n_failures = 0;
    task->held = hold || spec_is_locked(task->spec, "hold");
    notification_renew(core, task_batch(task));
    if (attempt) {
        attempt->stop_reason = REASON_CANCEL;
        attempt->requeue = true;
        task_touch(core, task);
        attempt_update(core, attempt);
    } else {
        if (task->extra && !list_is_empty(&task->extra->children))
            VECTOR_PUSH(&core->unsettled.parents, task);
        task_reset(core, task);
    }
}

static void revive_dependent(Core *core, Task *task, Revival *revival) {
    if (!task || !task_has_ended(task) || task->forgotten || retry_obstacle(task))
        return;
    if (task->outcome.reason == REASON_DEPENDENCY || task->outcome.reason == REASON_SKIPPED)
        revive(core, task, false, revival);
}

/* One that waited for tasks that a key found; see notification.h. */
static bool is_spent_notification(const Task *task) {
    return task_has_ended(task) && !task->forgotten && task->outcome.reason != REASON_CANCEL &&
           task->spec->notification;
}

/* A dependent that another prerequisite still breaks fails again when it is refreshed. */
static void revive_targets(Core *core, const Edge *edge, const Task *task, Revival *revival) {
    uint32_t mark = revival->mark;
    if (edge_is_elementwise(edge))
        revive_dependent(core, edge_target_of(edge, task), revival);
    else if (is_spent_notification(edge->target->tasks))
        revive(core, edge->target->tasks, false, revival);
    else if (edge->kind != EDGE_AFTER_ANY && TAKE(edge->target->mark, mark) != mark) {
        BATCH_FOREACH (dependent, edge->target)
            revive_dependent(core, dependent, revival);
    }
}

static void revive_all_dependents(Core *core, Revival *revival) {
    const Batch *batch = NULL;
    for (size_t i = 0; i < revival->tasks->n; i++) {
        const Task *task = revival->tasks->items[i];
        DEPENDENT_FOREACH (edge, task)
            revive_targets(core, edge, task, revival);
        _cleanup_vector_ Edges from_above = {0};
        if (TAKE(batch, task_batch(task)) != task_batch(task))
            graph_add_subtree_dependents(batch, &from_above);
        for (size_t k = 0; k < from_above.n; k++)
            revive_targets(core, from_above.items[k], task, revival);
    }
}

static void revive_all(Core *core, const Ids *ids, bool hold, Revival *revival) {
    TASK_FOREACH (task, core, ids)
        revive(core, task, hold, revival);
    revive_all_dependents(core, revival);
}

void retry_dependents(Core *core, Task *task) {
    _cleanup_vector_ Tasks tasks = {0};
    VECTOR_PUSH(&tasks, task);
    revive_all_dependents(core, &(Revival){&tasks, .mark = core_new_mark(core)});
}

void retry_tasks(Core *core, const Ids *ids, bool hold, Tasks *revived) {
    revive_all(core, ids, hold, &(Revival){revived, .mark = core_new_mark(core)});
}

/* What comes back counts against its owner's quotas, as what is submitted does. */
static int check_room(Core *core, const Ids *ids, Error *error) {
    _cleanup_vector_ Tasks tasks = {0};
    revive_all(core, ids, false, &(Revival){&tasks, core_new_mark(core), .only_counts = true});
    for (size_t i = 0; i < core->all_owners.n; i++) {
        const Owner *owner = core->all_owners.items[i];
        uint64_t most = owner->ledger.limit[QUOTA_TASKS] ?: UINT64_MAX, n = 0;
        for (size_t j = 0; owner->ledger.used[QUOTA_TASKS] + tasks.n > most && j < tasks.n; j++)
            n += task_batch(tasks.items[j])->owner == owner && task_has_ended(tasks.items[j]);
        if (n > 0 && owner->ledger.used[QUOTA_TASKS] + n > most)
            return error_set(error, ERROR_LIMIT,
                             "%" PRIu64 " tasks are queued, and to retry %" PRIu64
                             " more would pass the limit of %" PRIu64 " for one user",
                             owner->ledger.used[QUOTA_TASKS], n, most);
    }
    return batches_check_revival(&tasks, error);
}

static int refuse_lost_input(const Task *task, const Task *input, Error *error) {
    _cleanup_free_ char *fix =
        input->forgotten || retry_obstacle(input)
            ? xasprintf("leave task %" PRIu64 " out of the retry, or clean it", task_id(task))
            : xasprintf("name task %" PRIu64 " in the retry too", task_id(input));
    return error_set(error, ERROR_CONFLICT,
                     "task %" PRIu64 " would lose its result and fail, as its input from task "
                     "%" PRIu64 " is gone: %s\n%s",
                     task_id(task), task_id(input), result_rebuild_obstacle(input), fix);
}

/* A retry discards a task's result at once, so the task must be able to make another. */
static int check_inputs(Core *core, const Ids *ids, Error *error) {
    const Batch *batch = NULL;
    TASK_FOREACH (task, core, ids) {
        if (!task_result(task) || task_result(task)->gone)
            continue;
        /* The tasks of a batch share all inputs but those of --input-each. */
        bool is_first = TAKE(batch, task_batch(task)) != task_batch(task);
        _cleanup_vector_ Tasks missing = {0};
        result_find_missing_inputs(core, task, is_first ? EDGES_INPUT : 1U << EDGE_INPUT_EACH,
                                   &missing);
        for (size_t i = 0; i < missing.n; i++) {
            const Task *input = missing.items[i];
            if (result_rebuild_obstacle(input) && !ids_contains(ids, task_id(input)))
                return refuse_lost_input(task, input, error);
        }
    }
    return 0;
}

int core_retry_check(Core *core, Ids *ids, Error *error) {
    _cleanup_ids_ Ids able = {0};
    const Task *unable = NULL;
    if (core->halting)
        return error_set(error, ERROR_HALTED, "the scheduler is halting");

    TASK_FOREACH (task, core, ids) {
        if (!task_has_ended(task) && task->state != STATE_CANCELLING)
            continue;
        if (result_is_being_read(task))
            return error_set(error, ERROR_CONFLICT,
                             "a running task reads the result of task %" PRIu64
                             ": wait for it, or cancel it",
                             task_id(task));
        if (retry_obstacle(task))
            unable = task;
        else
            ids_add(&able, task_id(task));
    }
    if (unable && able.n == 0)
        return error_set(error, ERROR_INVALID, "task %" PRIu64 " %s", task_id(unable),
                         retry_obstacle(unable));

    ids_clear(ids);
    *ids = TAKE(able, (Ids){0});
    return check_inputs(core, ids, error) ?: check_room(core, ids, error);
}
