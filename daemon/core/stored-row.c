#include "daemon/core/stored-row.h"

#include "daemon/core/accounting.h"
#include "daemon/core/attempt.h"
#include "daemon/core/call-prefetch.h"
#include "daemon/core/graph.h"
#include "daemon/core/result.h"
#include "daemon/core/task.h"

/* Most members are 0 most of the time, and are left out then. */
static void add_nonzero(Dict *dict, const char *key, uint64_t value) {
    if (value != 0)
        dict_add_uint(dict, key, value);
}

static void save_stop(const Attempt *attempt, Dict *out) {
    dict_add_uint(out, "stop", attempt->stop);
    dict_add_uint(out, "reason", attempt->stop_reason);
    dict_add_text(out, "message", attempt->stop_message);
    add_nonzero(out, "cause", attempt->stop_cause);
    add_nonzero(out, "released", attempt->released);
    add_nonzero(out, "requeue", attempt->requeue);
    add_nonzero(out, "unneeded", attempt->unneeded);
    add_nonzero(out, "deferred", attempt->deferred);
    add_nonzero(out, "grace", attempt->grace);
    dict_add_uint(out, "step_at", attempt->step_at);
}

static void save_preemption(const Attempt *attempt, Dict *out) {
    add_nonzero(out, "preempt_mode", attempt->preempt_mode);
    add_nonzero(out, "borrower", attempt->is_borrower);
    add_nonzero(out, "took_over", attempt->took_over);
    add_nonzero(out, "yielding", attempt->yielding);
    add_nonzero(out, "victim_of", attempt->victim_of);
    add_nonzero(out, "yield_at", attempt->yield_at);
    add_nonzero(out, "suspended", attempt->suspended);
    add_nonzero(out, "warned_of", attempt->warned_of);
    add_nonzero(out, "excused", attempt->pause_is_excused);
    add_nonzero(out, "excused_for", attempt->excused_for);
}

static void save_auto_memory(const Attempt *attempt, Dict *out) {
    dict_add_uint(out, "memory", attempt->memory);
    add_nonzero(out, "first_memory", attempt->evidence.reserved);
    add_nonzero(out, "runs", attempt->evidence.n_runs);
    add_nonzero(out, "largest", attempt->evidence.largest);
    add_nonzero(out, "outgrown", attempt->has_outgrown);
}

static void save_attempt(const Core *core, const Attempt *attempt, Dict *out) {
    dict_add_uint(out, "monotonic", attempt->started.monotonic);
    dict_add_uint(out, "realtime", attempt->started.realtime);
    add_nonzero(out, "cpus", attempt->cpus);
    add_nonzero(out, "slot", attempt->slot);
    add_nonzero(out, "capped", attempt->cpus_capped);
    add_nonzero(out, "paused_since", attempt->paused ? MAX(attempt->paused_since, 1) : 0);
    add_nonzero(out, "provisional", attempt->provisional);
    add_nonzero(out, "paused_for", attempt->paused_for);
    save_preemption(attempt, out);
    if (attempt->task->spec->mem_auto)
        save_auto_memory(attempt, out);
    accounting_save_attempt(attempt, out);
    if (executor_traits[attempt->executor_kind].runs_in_worker && attempt->partner)
        dict_add_uint(out, "worker", attempt->partner->id);
    add_nonzero(out, "prefetched_call", attempt->is_prefetched_call);
    if (attempt->prefetched_to)
        dict_add_uint(out, "prefetched_to", attempt->prefetched_to->id);
    if (attempt->handle.bytes.size > 0)
        dict_add_dict(out, "handle", &attempt->handle);
    if (attempt->stop != STOP_NONE)
        save_stop(attempt, out);
    if (attempt->gpu_share == 0)
        return;

    /* By UUID, as the next daemon may find the GPUs in another order. */
    _cleanup_buffer_ Buffer uuids = {0};
    pool_list_gpus(&core->machine, attempt->gpu_mask, &uuids);
    STRING_LIST_FOREACH (uuid, dict_get_list(&attempt->handle, "missing_gpus"))
        string_list_add(&uuids, uuid);
    dict_add_list(out, "gpus", string_list_of(&uuids));
    dict_add_uint(out, "gpu_share", attempt->gpu_share);
    add_nonzero(out, "gpu_outgrown", attempt->has_outgrown_gpu);
    if (!attempt->task->spec->gpu_mem_auto)
        return;
    add_nonzero(out, "gpu_runs", attempt->gpu_evidence.n_runs);
    add_nonzero(out, "gpu_largest", attempt->gpu_evidence.largest);
    add_nonzero(out, "gpu_initial", attempt->gpu_evidence.reserved);
}

static void save_extra(const Core *core, const TaskExtra *extra, Dict *out) {
    const Result *result = extra->result;
    if (extra->detail.bytes.size > 0)
        dict_add_dict(out, "detail", &extra->detail);
    if (extra->last.n > 0 && extra->task->attempt)
        dict_add_ids(out, "last", &extra->last);
    add_nonzero(out, "failed_children", extra->n_failed_children);
    add_nonzero(out, "first_child", extra->first_child);
    add_nonzero(out, "last_run_at", extra->last_run_at);
    if (extra->retry_at > 0) {
        usec_t left = saturating_sub(extra->retry_at, core->now.monotonic);
        dict_add_uint(out, "retry_in", left);
        dict_add_uint(out, "retry_at", core->now.realtime + left);
    }
    if (!result)
        return;
    dict_add_uint(out, "size", result->size);
    dict_add_uint(out, "checksum", result->checksum);
    dict_add_uint(out, "used_at", result->used_at);
    add_nonzero(out, "gone", result->gone);
    if (result->embedded)
        dict_add_bytes(out, "bytes", result->bytes.data, result->bytes.size);
}

static unsigned cause_flag(const Task *task) {
    if (task->cause_status == DEPENDENCY_CANCELLED || task->cause_status == DEPENDENCY_LEAVING)
        return TASK_CAUSE_CANCELLED;
    return task->cause_status == DEPENDENCY_FAILED ? TASK_CAUSE_FAILED : 0;
}

void core_task_stored_row(const Core *core, const Task *task, StoredRow *ret) {
    *ret = (StoredRow){
        .spec = task->spec->number,
        .state = task_has_ended(task) ? task->state : STATE_WAITING,
        .flags = (task->held ? TASK_HELD : 0) | (task->kept ? TASK_KEPT : 0) |
                 (task->forgotten ? TASK_FORGOTTEN : 0) | (task->dormant ? TASK_DORMANT : 0) |
                 cause_flag(task),
        .n_attempts = task->n_attempts,
        .n_failures = task->n_failures,
        .cause = task->cause,
        .outcome = task->outcome,
    };
    /* These have no column, as the table is that of the store's first format. */
    add_nonzero(&ret->more, "needed", task->outcome.usage.needed_memory);
    add_nonzero(&ret->more, "former_spec", task->outcome.former_spec);
    accounting_save_task(task, &ret->more);
    if (task->extra)
        save_extra(core, task->extra, &ret->more);
    if (task->attempt) {
        _cleanup_dict_ Dict attempt = {0};
        save_attempt(core, task->attempt, &attempt);
        dict_add_dict(&ret->more, "attempt", &attempt);
    }
    must(dict_status(&ret->more));
}

int core_restore_batch(Core *core, const BatchPlan *plan, uint32_t max_running, bool notified,
                       Batch **ret) {
    int r = batch_new(core, plan, ret);
    if (r < 0)
        return r;
    (*ret)->max_running = max_running;
    (*ret)->notified = notified;
    (*ret)->stored = true;
    return 0;
}

static void restore_stop(const Core *core, Attempt *attempt, const Dict *from) {
    const char *message = dict_get_string(from, "message");
    attempt->stop = MIN(dict_get_uint(from, "stop", STOP_NONE), STOP_KILL);
    attempt->stop_reason = MIN(dict_get_uint(from, "reason", REASON_NONE), REASON_COUNT - 1);
    attempt->stop_message = message ? xstrdup(message) : NULL;
    attempt->stop_cause = dict_get_uint(from, "cause", 0);
    attempt->released = dict_get_bool(from, "released");
    attempt->requeue = dict_get_bool(from, "requeue");
    attempt->unneeded = dict_get_bool(from, "unneeded");
    attempt->deferred = dict_get_bool(from, "deferred");
    attempt->grace = dict_get_uint(from, "grace", 0);
    if (attempt->stop <= STOP_SOFT)
        return;

    /* After a reboot the stored time means nothing, so it is bounded by what it could have been. */
    usec_t longest = attempt->deferred                 ? core->policy.kill_delay
                     : attempt->stop == STOP_TERMINATE ? attempt->grace
                                                       : 0;
    attempt->step_at = MIN(dict_get_uint(from, "step_at", 0), core->now.monotonic + longest);
}

static void restore_preemption(Core *core, Attempt *attempt, const Dict *from) {
    attempt->preempt_mode = MIN(dict_get_uint(from, "preempt_mode", 0), PREEMPT_FREEZE);
    attempt->is_borrower = dict_get_bool(from, "borrower");
    attempt->took_over = dict_get_bool(from, "took_over");
    attempt->yielding = MIN(dict_get_uint(from, "yielding", 0), PREEMPT_FREEZE);
    attempt->victim_of = dict_get_uint(from, "victim_of", 0);
    attempt->yield_at = MIN(dict_get_uint(from, "yield_at", 0),
                            core->now.monotonic + warning_lead(attempt->task->spec->signal));
    attempt->suspended = attempt->paused && dict_get_bool(from, "suspended");
    attempt->warned_of = dict_get_uint(from, "warned_of", 0);
    attempt->pause_is_excused = dict_get_bool(from, "excused");
    attempt->excused_for = dict_get_uint(from, "excused_for", 0);
    core->n_suspended += attempt->suspended;
}

/* A GPU that this daemon has not found may be back for the next one, and must then be held still.
 * So its UUID is kept in the handle meanwhile. */
static void restore_gpus(const Core *core, Attempt *attempt, const Dict *from) {
    _cleanup_buffer_ Buffer missing = {0};
    attempt->gpu_share = (uint32_t)MIN(dict_get_uint(from, "gpu_share", 0), MILLI);
    attempt->has_outgrown_gpu = dict_get_bool(from, "gpu_outgrown");
    attempt->gpu_evidence =
        (Evidence){(uint32_t)dict_get_uint(from, "gpu_runs", 0),
                   dict_get_uint(from, "gpu_largest", 0), dict_get_uint(from, "gpu_initial", 0)};
    STRING_LIST_FOREACH (uuid, dict_get_list(from, "gpus")) {
        uint64_t before = attempt->gpu_mask;
        for (size_t i = 0; i < core->machine.n_gpus; i++)
            attempt->gpu_mask |= (uint64_t)streq(core->machine.gpus[i].uuid, uuid) << i;
        if (attempt->gpu_mask == before)
            string_list_add(&missing, uuid);
    }
    dict_remove(&attempt->handle, "missing_gpus");
    if (missing.size > 0)
        dict_add_list(&attempt->handle, "missing_gpus", string_list_of(&missing));
}

static void restore_attempt(Core *core, Task *task, const Dict *from) {
    Attempt *attempt = attempt_new(core, task);
    Dict handle = dict_get_dict(from, "handle");
    dict_assign(&attempt->handle, &handle);
    attempt->started.monotonic = MIN(dict_get_uint(from, "monotonic", 0), core->now.monotonic);
    attempt->started.realtime = dict_get_uint(from, "realtime", 0);
    attempt->cpus = dict_get_uint(from, "cpus", 0);
    attempt->slot = (uint32_t)MIN(dict_get_uint(from, "slot", 0), task_batch(task)->n_tasks);
    attempt->cpus_capped = dict_get_bool(from, "capped");
    attempt->paused_since = dict_get_uint(from, "paused_since", 0);
    attempt->paused = attempt->paused_since > 0;
    attempt->paused_for = dict_get_uint(from, "paused_for", 0);
    attempt->provisional = dict_get_bool(from, "provisional");
    restore_stop(core, attempt, from);
    restore_preemption(core, attempt, from);
    attempt->memory = dict_get_uint(from, "memory", attempt->memory);
    attempt->evidence =
        (Evidence){(uint32_t)dict_get_uint(from, "runs", 0), dict_get_uint(from, "largest", 0),
                   dict_get_uint(from, "first_memory", 0)};
    attempt->has_outgrown = dict_get_bool(from, "outgrown");
    accounting_restore_attempt(attempt, from);

    restore_gpus(core, attempt, from);
    attempt_take_slot(core, attempt);
    attempt->worker_id = dict_get_uint(from, "worker", 0);
    attempt->is_prefetched_call = dict_get_bool(from, "prefetched_call");
    attempt->prefetched_to_id = dict_get_uint(from, "prefetched_to", 0);
}

/* Restores all that concerns the task alone, but for its state. */
static void restore_members(Batch *batch, Task *task, const StoredRow *row) {
    task->restored = true;
    task->spec = batch->specs.items[row->spec];
    task->held = row->flags & TASK_HELD;
    task->dormant = row->flags & TASK_DORMANT;
    task->kept = row->flags & TASK_KEPT;
    task->n_attempts = row->n_attempts;
    task->n_failures = (uint16_t)row->n_failures;
    task->cause = row->cause;
    task->cause_status = row->flags & TASK_CAUSE_FAILED      ? DEPENDENCY_FAILED
                         : row->flags & TASK_CAUSE_CANCELLED ? DEPENDENCY_CANCELLED
                                                             : DEPENDENCY_PENDING;
    task->outcome = row->outcome;

    const Dict *more = &row->more;
    if (more->bytes.size == 0)
        return;
    task->outcome.usage.needed_memory = dict_get_uint(more, "needed", 0);
    task->outcome.former_spec =
        (uint32_t)MIN(dict_get_uint(more, "former_spec", 0), batch->specs.n);
    Dict detail = dict_get_dict(more, "detail");
    if (detail.bytes.size > 0)
        dict_assign(&task_extra(task)->detail, &detail);
    if (dict_has(more, "failed_children") || dict_has(more, "first_child") ||
        dict_has(more, "last_run_at")) {
        TaskExtra *extra = task_extra(task);
        extra->n_failed_children = (uint32_t)dict_get_uint(more, "failed_children", 0);
        extra->first_child = dict_get_uint(more, "first_child", 0);
        extra->last_run_at = dict_get_uint(more, "last_run_at", 0);
    }
    if (!dict_has(more, "size"))
        return;
    DictEntry bytes;
    bool embedded = dict_find(more, "bytes", &bytes);
    result_copy(task, &(Result){.size = dict_get_uint(more, "size", 0),
                                .checksum = dict_get_uint(more, "checksum", 0),
                                .bytes = {.data = (char *)bytes.value, .size = bytes.size},
                                .embedded = embedded,
                                .gone = dict_get_bool(more, "gone"),
                                .used_at = dict_get_uint(more, "used_at", 0)});
}

static void restore_more(Core *core, Task *task, const Dict *more) {
    Dict attempt = dict_get_dict(more, "attempt");
    accounting_restore_task(task, more);
    if (dict_has(more, "last"))
        dict_get_ids(more, "last", &task_extra(task)->last);

    /* A back-off that has run out still gets a timer, so that its end is stored. */
    usec_t left = saturating_sub(dict_get_uint(more, "retry_at", 0), core->now.realtime);
    if (dict_has(more, "retry_at"))
        task_set_back_off(core, task, MAX(MIN(left, dict_get_uint(more, "retry_in", 0)), 1));
    if (attempt.bytes.size > 0 && !task_has_ended(task))
        restore_attempt(core, task, &attempt);
    if (task_result(task))
        result_count(core, task_result(task), &core->results);
}

static int restore_task(Core *core, Task *task, const StoredRow *row) {
    Batch *batch = task_batch(task);
    if (row->spec >= batch->specs.n)
        return -EBADMSG;
    if (task->restored)
        return 0;

    restore_members(batch, task, row);
    batch->n_kept += task->kept;
    task_set_state(core, task, row->state);
    if (row->more.bytes.size > 0)
        restore_more(core, task, &row->more);
    if (row->flags & TASK_FORGOTTEN) {
        task->forgotten = true;
        batch_count_forgotten(core, batch, task->state);
    }
    return 0;
}

static bool stored_row_is_valid(const StoredRow *row) {
    for (Limit limit = 0; limit < LIMIT_ON_COUNT; limit++)
        if (row->outcome.usage.enforced[limit] >= ENFORCED_COUNT)
            return false;
    if (row->state >= STATE_COUNT || row->outcome.reason >= REASON_COUNT)
        return false;
    return state_has_ended(row->state) ||
           (row->state == STATE_WAITING && !(row->flags & TASK_FORGOTTEN));
}

int core_restore_tasks(Core *core, IdRange range, const StoredRow *row) {
    const Task *last = core_find(core, range.last);
    if (!last || range.first > range.last || !core_find(core, range.first) ||
        !stored_row_is_valid(row))
        return -EBADMSG;

    TASK_FOREACH (task, core, (&(Ids){.ranges = &range, .n = 1})) {
        int r = restore_task(core, task, row);
        if (r < 0)
            return r;
    }
    return 0;
}

int copy_restore_tasks(Batch *copy, IdRange range, const StoredRow *row) {
    if (!stored_row_is_valid(row) || row->spec >= copy->specs.n)
        return -EBADMSG;
    for (TaskId id = range.first; id <= range.last; id++) {
        Task *task = batch_task(copy, id);
        if (task->restored)
            continue;
        if (!state_has_ended(row->state))
            return -EBADMSG;
        restore_members(copy, task, row);
        task->state = row->state;
        task->told = dependency_status_of(task);
        task->subtree_told = subtree_status_of(task);
        task->forgotten = row->flags & TASK_FORGOTTEN;
    }
    return 0;
}

static void finish_batch(Core *core, Batch *batch) {
    batch->n_stored_specs = (uint32_t)batch->specs.n;
    batch->ended_at = 0;
    if (batch_n_unfinished(batch) > 0) {
        batch_unsettle(core, batch);
        return;
    }
    BATCH_FOREACH (task, batch)
        batch->ended_at = MAX(batch->ended_at, task->outcome.ended_at);
}

void core_restore_finish(Core *core) {
    for (size_t i = 0; i < core->batches.n; i++)
        finish_batch(core, core->batches.items[i]);
    list_sort(&core->finished, BATCH_END_OFFSET);
    list_sort(&core->results, RESULT_USE_OFFSET);
    LIST_FOREACH (batch, &core->finished, Batch, link)
        batch_list_if_idle(core, batch);

    LIST_FOREACH (attempt, &core->attempts, Attempt, link) {
        const Task *worker = core_find(core, attempt->worker_id);
        if (worker && worker->attempt && task_batch(worker)->is_pool) {
            attempt->partner = worker->attempt;
            worker->attempt->partner = attempt;
        }
        worker = core_find(core, attempt->prefetched_to_id);
        if (worker && worker->attempt && task_batch(worker)->is_pool)
            call_prefetch_add(worker->attempt, attempt);
        attempt_add_effect(core, attempt, EFFECT_ADOPT);
        attempt_update(core, attempt);
    }

    do
        core_settle_further(core);
    while (!core_is_settled(core));
    for (EventKind events = 0; events < EVENT_KIND_COUNT; events++)
        ids_clear(&core->events[events]);
}
