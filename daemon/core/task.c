#include "daemon/core/task.h"

#include "daemon/core/actor.h"
#include "daemon/core/batch.h"
#include "daemon/core/graph.h"
#include "daemon/core/result.h"
#include "daemon/core/waiter.h"
#include "daemon/sched/queue.h"

/* A worker may be restarted without end, and its record must not grow with it. */
#define HISTORY_LENGTH 32

TaskExtra *task_extra(Task *task) {
    if (!task->extra) {
        task->extra = xnew(TaskExtra);
        task->extra->task = task;
        list_init(&task->extra->dependents);
        list_init(&task->extra->children);
        list_init(&task->extra->waiters);
    }
    return task->extra;
}

void task_free_extra(Core *core, Task *task) {
    TaskExtra *extra = task->extra;
    if (!extra)
        return;
    assert(list_is_empty(&extra->dependents) && list_is_empty(&extra->waiters));
    while (LIST_POP(&extra->children, Batch, sibling)) {
    }
    result_free(core, task);
    heap_remove(&core->retry_timers, &extra->retry_node);
    dict_clear(&extra->detail);
    ids_clear(&extra->last);
    free(TAKE_PTR(task->extra));
}

void task_touch(Core *core, Task *task) {
    if (task->dirty)
        return;
    task->dirty = true;
    ids_add(&core->dirty.tasks, task_id(task));
    if (core->dirty.tasks.failed)
        out_of_memory();
}

void task_set_state(Core *core, Task *task, State state) {
    State old = task->state;
    if (state != old) {
        task->state = state;
        batch_count(core, task_batch(task), old, state);
        ids_add(&core->events[EVENT_CHANGED], task_id(task));
    }
    graph_tell(core, task);
    waiters_review(core, task);
}

void task_unsettle(Core *core, Task *task) {
    if (task->unsettled || task_has_ended(task))
        return;
    task->unsettled = true;
    VECTOR_PUSH(&core->unsettled.tasks, task);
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
    return task->dormant || (batch->foreground && !batch->attached) ||
           (task->extra && task->extra->retry_at > 0);
}

static void make_ready(Core *core, Task *task) {
    Spec *spec = task->spec;
    if (spec->begin > core->now.realtime) {
        queue_remove_task(core, task);
        list_append(&spec->early, &task->link);
        heap_put(&core->begin_timers, &spec->begin_node);
        task_set_state(core, task, STATE_WAITING);
        return;
    }
    if (spec->need.executor_kind == EXECUTOR_ACTOR && actor_refuse_call(core, task))
        return;

    /* One that is queued already keeps its place. */
    if (task->state != STATE_READY || !list_is_linked(&task->link)) {
        queue_remove_task(core, task);
        queue_add_task(core, task);
    }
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
        task_end_unstarted(core, task, reason, cause, NULL);
        return;
    }

    if (readiness == READINESS_MET && !task->held && !is_held_up(task) &&
        results_gather_inputs(core, task))
        make_ready(core, task);
    else if (!task_has_ended(task)) {
        queue_remove_task(core, task);
        task_set_state(core, task, task->held ? STATE_PAUSED : STATE_WAITING);
    }
}

void task_finish(Core *core, Task *task, State state) {
    assert(state_has_ended(state) && !task_has_ended(task) && !task->attempt);
    Batch *batch = task_batch(task);

    queue_remove_task(core, task);
    task_set_back_off(core, task, 0);
    task->held = task->dormant = false;
    task_touch(core, task);
    ids_add(&core->events[EVENT_ENDED], task_id(task));
    task_set_state(core, task, state);

    if (state == STATE_FAILED && batch->max_failures > 0 &&
        batch->n_in[STATE_FAILED] >= batch->max_failures)
        VECTOR_PUSH(&core->unsettled.failures, task);
}

void task_end_unstarted(Core *core, Task *task, Reason reason, TaskId cause, const char *message) {
    task->outcome = (Outcome){.ended_at = core->now.realtime, .exit_code = -1, .reason = reason};
    task->cause = cause;
    task_set_message(task, message);

    bool cancelled = reason == REASON_CANCEL || reason == REASON_HALT || reason == REASON_SKIPPED;
    task_finish(core, task, cancelled ? STATE_CANCELLED : STATE_FAILED);
}

static void append_to_history(const Task *task, Dict *history) {
    Dict old = dict_get_dict(task_detail(task), "history");
    size_t n = 0;
    DICT_FOREACH (entry, &old)
        n++;
    bool ran = task->outcome.started_at > 0;
    DICT_FOREACH (entry, &old)
        if (n-- + ran <= HISTORY_LENGTH)
            dict_add(history, &entry);
    if (!ran)
        return;

    const Outcome *outcome = &task->outcome;
    _cleanup_dict_ Dict item = {0};
    dict_add_int(&item, "attempt", task->n_attempts);
    dict_add_text(&item, "reason", reason_names[outcome->reason]);
    if (outcome->exit_code >= 0)
        dict_add_int(&item, "exit_code", outcome->exit_code);
    if (outcome->signal > 0)
        dict_add_int(&item, "signal", outcome->signal);
    dict_add_double(&item, "started_at", usec_to_seconds(outcome->started_at));
    dict_add_double(&item, "ended_at", usec_to_seconds(outcome->ended_at));
    dict_push(history, &item);
}

void task_reset(Core *core, Task *task) {
    assert(!task->attempt && !task->forgotten);
    _cleanup_dict_ Dict history = {0};
    append_to_history(task, &history);
    if (task->extra)
        dict_clear(&task->extra->detail);
    if (history.bytes.size > 0)
        dict_add_array(&task_extra(task)->detail, "history", &history);

    result_discard(core, task);
    task->outcome = (Outcome){.exit_code = -1};
    task->cause = 0;
    task_touch(core, task);
    task_set_state(core, task, STATE_WAITING);
    task_unsettle(core, task);
}

void task_forget(Core *core, Task *task) {
    assert(task_has_ended(task) && !task->forgotten);
    Batch *batch = task_batch(task);

    result_discard(core, task);
    if (task->extra)
        dict_clear(&task->extra->detail);
    /* Only what its dependents need stays, so that a cleaned sweep is stored as a few ranges. */
    task->outcome = (Outcome){.exit_code = -1, .reason = task->outcome.reason};
    task->forgotten = true;
    task_touch(core, task);
    batch_count_forgotten(core, batch, task->state);
}

void task_set_back_off(Core *core, Task *task, usec_t delay) {
    if (delay > 0) {
        task_extra(task)->retry_at = core->now.monotonic + delay;
        heap_put(&core->retry_timers, &task->extra->retry_node);
    } else if (task->extra) {
        task->extra->retry_at = 0;
        heap_remove(&core->retry_timers, &task->extra->retry_node);
    }
}

void task_set_message(Task *task, const char *message) {
    if (task->extra)
        dict_remove(&task->extra->detail, "message");
    if (message)
        dict_add_text(&task_extra(task)->detail, "message", message);
}
