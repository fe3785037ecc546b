#include "daemon/core/task.h"

#include "daemon/core/accounting.h"
#include "daemon/core/actor.h"
#include "daemon/core/batch-quota.h"
#include "daemon/core/batch.h"
#include "daemon/core/graph.h"
#include "daemon/core/ready.h"
#include "daemon/core/result.h"
#include "daemon/core/subtree.h"
#include "daemon/core/waiter.h"

/* How many earlier attempts a task's record keeps. A worker may be restarted without end. */
#define HISTORY_LENGTH LIMIT_RETRIES
#define WORKER_HISTORY_LENGTH 32

void task_free_extra(Core *core, Task *task) {
    TaskExtra *extra = task->extra;
    if (!extra)
        return;
    assert(list_is_empty(&extra->dependents) && list_is_empty(&extra->waiters));
    LIST_DRAIN (child, &extra->children, Batch, sibling)
        list_append(&core->orphans, &child->sibling);
    result_free(core, task);
    heap_remove(&core->retry_timers, &extra->retry_node);
    dict_clear(&extra->detail);
    ids_clear(&extra->last);
    free(TAKE_PTR(task->extra));
}

static void batch_count(Core *core, Batch *batch, State from, State to) {
    batch->n_in[from]--;
    batch->n_in[to]++;
    core->n_in[from]--;
    core->n_in[to]++;
    if (state_has_ended(from) == state_has_ended(to))
        return;

    if (state_has_ended(from)) {
        batch->owner->ledger.used[QUOTA_TASKS]++;
        if (batch_n_unfinished(batch) == 1) {
            list_remove(&batch->link);
            list_append(&core->unfinished, &batch->link);
            batch_charge_joined(batch);
            subtree_review(core, batch);
        }
        return;
    }

    batch->owner->ledger.used[QUOTA_TASKS]--;
    if (batch_n_unfinished(batch) > 0)
        return;
    batch_charge(batch);
    subtree_review(core, batch);
    batch->ended_at = core->now.realtime;
    list_remove(&batch->link);
    list_append(&core->finished, &batch->link);
    if (!batch->notified)
        VECTOR_PUSH(&core->unsettled.finished, batch);
    batch_list_if_idle(core, batch);
}

void batch_count_forgotten(Core *core, Batch *batch, State state) {
    batch->n_in[state]--;
    core->n_in[state]--;
    if (++batch->n_forgotten < batch->n_tasks)
        return;

    list_remove(&batch->link);
    core->n_forgotten_batches++;
    graph_disconnect(core, batch);
    batch_list_if_idle(core, batch);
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

void task_finish(Core *core, Task *task, State state) {
    assert(state_has_ended(state) && !task_has_ended(task) && !task->attempt);
    Batch *batch = task_batch(task);

    runqueue_remove_task(core, task);
    task_set_back_off(core, task, 0);
    task->held = task->dormant = false;
    task_touch(core, task);
    ids_add(&core->events[EVENT_ENDED], task_id(task));
    task_set_state(core, task, state);
    subtree_count_failure(core, task, false);

    if (state == STATE_FAILED && batch->max_failures > 0 &&
        batch->n_in[STATE_FAILED] >= batch->max_failures)
        VECTOR_PUSH(&core->unsettled.failures, task);
}

void task_finish_unneeded(Core *core, Task *task) {
    task->outcome.reason = REASON_EXIT;
    task->outcome.exit_code = 0;
    task->outcome.signal = 0;
    task->cause = 0;
    task_finish(core, task, STATE_DONE);
}

void task_note_cause_status(const Core *core, Task *task) {
    const Task *cause = task->cause > 0 ? core_find(core, task->cause) : NULL;
    task->cause_status = cause ? cause->told : DEPENDENCY_PENDING;
}

void task_end_unstarted(Core *core, Task *task, Reason reason, TaskId cause, const char *message) {
    task->outcome = (Outcome){.ended_at = core->now.realtime, .exit_code = -1, .reason = reason};
    task->cause = cause;
    task_note_cause_status(core, task);
    task_set_message(task, message);

    bool cancelled = reason == REASON_CANCEL || reason == REASON_HALT || reason == REASON_SKIPPED;
    task_finish(core, task, cancelled ? STATE_CANCELLED : STATE_FAILED);
}

void usage_describe(const Usage *usage, Dict *out) {
    static const char *const pressures[PRESSURE_COUNT] = {"cpu", "memory", "io"};
    _cleanup_dict_ Dict pressure = {0};
    for (Pressure kind = 0; kind < PRESSURE_COUNT; kind++)
        dict_add_double(&pressure, pressures[kind], usage->stalled_msec[kind] / 1000.0);
    dict_add_double(out, "cpu_seconds", usec_to_seconds(usage->cpu));
    if (usage->peak_memory > 0)
        dict_add_uint(out, "peak_memory", usage->peak_memory);
    if (usage->needed_memory > 0)
        dict_add_uint(out, "needed_memory", usage->needed_memory);
    dict_add_dict(out, "pressure", &pressure);
}

static void append_to_history(const Task *task, Dict *history) {
    Dict old = dict_get_dict(task_detail(task), "history");
    size_t n = 0;
    DICT_FOREACH (entry, &old)
        n++;
    bool ran = task->outcome.started_at > 0;
    DICT_FOREACH (entry, &old)
        if (n-- + ran <= (task_batch(task)->is_pool ? WORKER_HISTORY_LENGTH : HISTORY_LENGTH))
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
    if (outcome->reason == REASON_PREEMPTED && task->cause > 0)
        dict_add_uint(&item, "cause", task->cause);
    DICT_FOREACH (entry, task_detail(task))
        if (startswith(entry.key, "grew_from_"))
            dict_add(&item, &entry);
    dict_add_double(&item, "started_at", usec_to_seconds(outcome->started_at));
    dict_add_double(&item, "ended_at", usec_to_seconds(outcome->ended_at));
    if (outcome->usage.cpu > 0 || outcome->usage.peak_memory > 0)
        usage_describe(&outcome->usage, &item);
    dict_push(history, &item);
}

void task_reset(Core *core, Task *task) {
    assert(!task->attempt && !task->forgotten);
    _cleanup_dict_ Dict history = {0};
    bool had_failed = subtree_has_failed(task);
    subtree_restart(core, task);
    append_to_history(task, &history);
    if (task->extra)
        dict_clear(&task->extra->detail);
    if (history.bytes.size > 0)
        dict_add_array(&task_extra(task)->detail, "history", &history);

    result_discard(core, task);
    task->outcome = (Outcome){.exit_code = -1};
    task->cause = 0;
    task->cause_status = DEPENDENCY_PENDING;
    accounting_note_unready(task);
    task_touch(core, task);
    task_set_state(core, task, STATE_WAITING);
    subtree_count_failure(core, task, had_failed);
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
