#include "daemon/core/refresh.h"

#include "daemon/core/accounting.h"
#include "daemon/core/actor-lookup.h"
#include "daemon/core/graph.h"
#include "daemon/core/ready.h"
#include "daemon/core/recurrence.h"
#include "daemon/core/result.h"

int result_rebuild(Core *core, Task *task, Error *error) {
    const char *why =
        result_rebuild_obstacle(task) ?: (core->halting ? "the scheduler is halting" : NULL);
    if (why)
        return error_set(error, ERROR_RESULT_GONE,
                         "the result of task %" PRIu64 " is gone and cannot be rebuilt: %s",
                         task_id(task), why);

    task->n_failures = 0;
    task_reset(core, task);
    return 0;
}

/* Whether all the task's inputs are there. If not, it has set about rebuilding them, or has ended
 * the task. */
static bool gather_inputs(Core *core, Task *task) {
    _cleanup_vector_ Tasks missing = {0};
    result_find_missing_inputs(core, task, EDGES_INPUT, &missing);
    for (size_t i = 0; i < missing.n; i++) {
        Error error;
        if (result_rebuild(core, missing.items[i], &error) < 0) {
            task_end_unstarted(core, task, REASON_DEPENDENCY, task_id(missing.items[i]),
                               error.message);
            return false;
        }
    }
    return missing.n == 0;
}

/* Ends a call whose actor or worker has stopped, and says whether it did. */
static bool refuse_call(Core *core, Task *call) {
    if (call->spec->runqueue || actor_queue_for(core, call->spec))
        return false;
    _cleanup_free_ char *message =
        xasprintf("actor '%s' has no worker left to answer it", call->spec->actor);
    task_end_unstarted(core, call, REASON_DEPENDENCY, 0, message);
    return true;
}

static State state_of_attempt(const Attempt *attempt) {
    if (attempt->stop != STOP_NONE)
        return STATE_CANCELLING;
    if (attempt->paused)
        return STATE_PAUSED;
    return attempt->running ? STATE_RUNNING : STATE_READY;
}

/* Whether something other than its prerequisites keeps it from the queue. */
static bool is_held_up(const Task *task) {
    const Batch *batch = task_batch(task);
    return task->dormant || (batch->recurs && subtree_is_open(task)) ||
           (batch->foreground && !batch->attached) || (task->extra && task->extra->retry_at > 0);
}

static void make_ready(Core *core, Task *task) {
    Spec *spec = task->spec;
    usec_t begin = MAX(spec->begin, spec->batch->prospect.not_before);
    if (begin > core->now.realtime || spec->batch->recurs) {
        runqueue_remove_task(core, task);
        spec->not_before = spec->batch->recurs
                               ? MAX(recurrence_next(core, task), spec->batch->prospect.not_before)
                               : begin;
        list_append(&spec->early, &task->link);
        heap_put(&core->begin_timers, &spec->begin_node);
        accounting_note_unready(task);
        task_set_state(core, task, STATE_WAITING);
        return;
    }
    if (executor_traits[spec->need.executor_kind].runs_in_worker && refuse_call(core, task))
        return;

    /* One that is queued already keeps its place. */
    if (task->state != STATE_READY || !list_is_linked(&task->link)) {
        runqueue_remove_task(core, task);
        runqueue_add_task(core, task);
    }
    accounting_note_ready(core, task);
    task_set_state(core, task, STATE_READY);
}

void task_refresh(Core *core, Task *task) {
    if (task_has_ended(task))
        return;
    if (task->attempt) {
        task_set_state(core, task, state_of_attempt(task->attempt));
        return;
    }

    TaskId cause = 0;
    Readiness readiness = graph_readiness(core, task, &cause);
    if (readiness == READINESS_BROKEN || readiness == READINESS_NEEDLESS) {
        Reason reason = readiness == READINESS_BROKEN ? REASON_DEPENDENCY : REASON_SKIPPED;
        const Task *origin = cause > 0 ? core_find(core, cause) : NULL;
        _cleanup_free_ char *message =
            origin && origin->state == STATE_DONE && subtree_has_failed(origin)
                ? xasprintf("it depends on what task %" PRIu64
                            " submitted, some of which did not succeed",
                            cause)
                : NULL;
        bool is_unmet = readiness == READINESS_BROKEN && cause == 0;
        task_end_unstarted(core, task, reason, cause,
                           is_unmet ? "its conditions can never be met" : message);
        return;
    }

    if (readiness == READINESS_MET && !task->held && !is_held_up(task) && gather_inputs(core, task))
        make_ready(core, task);
    else if (!task_has_ended(task)) {
        runqueue_remove_task(core, task);
        accounting_note_unready(task);
        task_set_state(core, task, task->held ? STATE_PAUSED : STATE_WAITING);
    }
}
