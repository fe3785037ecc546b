#include "daemon/core/steer.h"

#include "daemon/core/attempt.h"
#include "daemon/core/batch-quota.h"
#include "daemon/core/batch.h"
#include "daemon/core/expansion.h"
#include "daemon/core/ready.h"
#include "daemon/core/result.h"
#include "daemon/core/spec.h"
#include "daemon/core/task.h"

/* A pool's call is paused and signalled through its worker. */
static bool can_be_steered(const Attempt *attempt) {
    return executor_traits[attempt->executor_kind].runs_command ||
           attempt->executor_kind == EXECUTOR_WARM;
}

static bool set_paused(Core *core, Task *task, bool paused) {
    Attempt *attempt = task->attempt;
    /* Otherwise a call's time limit would run while it is frozen, or stand while it runs. */
    if (attempt && attempt->partner && task->spec->is_pool_worker &&
        attempt->partner->stop == STOP_NONE && !attempt->partner->exited) {
        attempt = attempt->partner;
        task = attempt->task;
    }
    if (attempt && attempt->stop == STOP_NONE && attempt->suspended) {
        if (task->held == paused)
            return false;
        task->held = paused;
        attempt_excuse_pause(core, attempt, attempt->pause_is_excused && !paused);
        return true;
    }
    if (attempt && attempt->stop == STOP_NONE) {
        if (attempt->paused == paused || !can_be_steered(attempt) || (paused && attempt->exited))
            return false;
        attempt_set_paused(core, attempt, paused);
        return true;
    }

    if (task_has_ended(task) || task->held == paused || (attempt && !attempt->requeue))
        return false;
    task->held = paused;
    task_touch(core, task);
    task_unsettle(core, task);
    return true;
}

void core_set_paused(Core *core, const Ids *ids, bool paused, Ids *changed) {
    TASK_FOREACH (task, core, ids)
        if (set_paused(core, task, paused))
            ids_add(changed, task_id(task));
    core_settle(core);
}

/* The keeper reports a start some milliseconds late, and the task may be at work before it. */
static bool has_process(const Attempt *attempt) {
    if (!executor_traits[attempt->executor_kind].runs_command || attempt->exited)
        return false;
    return attempt->running ||
           (attempt->start_sent && !attempt->prefetched && !attempt_is_recalled(attempt));
}

void core_signal(Core *core, const Ids *ids, int signal, SignalTarget target, Ids *changed) {
    TASK_FOREACH (task, core, ids) {
        Attempt *attempt = task->attempt;
        if (attempt && attempt->executor_kind == EXECUTOR_WARM)
            attempt = attempt->partner;
        if (!attempt || !has_process(attempt) ||
            (target == SIGNAL_TO_STEPS && attempt->executor_kind != EXECUTOR_LOCAL))
            continue;
        attempt_signal(core, attempt, signal, target);
        ids_add(changed, task_id(task));
    }
}

void core_keep(Core *core, const Ids *ids, bool keep, Ids *changed) {
    TASK_FOREACH (task, core, ids) {
        if (task->kept == keep)
            continue;
        task->kept = keep;
        task_batch(task)->n_kept += keep ? 1 : -1;
        task_touch(core, task);
        ids_add(changed, task_id(task));
    }
}

/* `room` gathers the growth of all the running tasks of one request. */
static int check_running(const Core *core, const Attempt *attempt, const Dict *changes, Room *room,
                         Error *error) {
    bool is_remote = executor_traits[attempt->executor_kind].is_remote;
    const char *key = spec_find_flagged(changes, SPEC_HELD);
    if (!key && is_remote)
        key = spec_find_flagged(changes, SPEC_SENT);
    if (key)
        return error_set(error, ERROR_CONFLICT,
                         "task %" PRIu64 " %s, so its '%s' cannot change\n"
                         "take it back first: cgsched cancel --requeue --hold %" PRIu64,
                         attempt->id, is_remote ? "is with Slurm" : "has started", key,
                         attempt->id);
    /* A job that is pending in Slurm shows as `ready`, but these no longer affect it. */
    if (is_remote && !attempt->running && spec_find_flagged(changes, SPEC_QUEUED))
        return error_set(error, ERROR_CONFLICT,
                         "task %" PRIu64
                         " is in Slurm's queue, where Slurm decides when it starts\n"
                         "take it back first: cgsched cancel --requeue --hold %" PRIu64,
                         attempt->id, attempt->id);
    if ((attempt->executor_kind == EXECUTOR_WARM || attempt->task->spec->is_pool_worker) &&
        (key = spec_find_flagged(changes, SPEC_NO_CALL)))
        return error_set(error, ERROR_CONFLICT,
                         "the '%s' of task %" PRIu64 " cannot change, as a pool's worker keeps "
                         "its limits\ntake the call back first: cgsched cancel --requeue --hold ID",
                         key, attempt->id);
    if (attempt->executor_kind != EXECUTOR_LOCAL)
        return 0;

    Need growth = {0};
    uint64_t *more = growth.amounts.of;
    more[RESOURCE_CPUS] = saturating_sub(dict_get_uint(changes, "cpus", 0), attempt->cpus);
    more[RESOURCE_MEMORY] = dict_get_bool(changes, "mem-auto")
                                ? 0
                                : saturating_sub(dict_get_uint(changes, "mem", 0),
                                                 attempt->allocated.of[RESOURCE_MEMORY]);

    const Spec *spec = attempt->task->spec;
    const Grant grant = {growth.amounts, .borrowed = attempt_grant(attempt).borrowed};
    room_follow(room, spec);
    Resource lacking = pool_shortage(&core->machine, &room->load, &growth, false);
    CapShortage capped = room_cap_shortage(room, spec, &grant);
    room_change(room, spec, &grant, 1);
    if (capped.cap)
        lacking = capped.resource;
    if (lacking == RESOURCE_COUNT)
        return 0;

    _cleanup_buffer_ Buffer text = {0};
    pool_describe_need(&core->machine, &growth, lacking, &text);
    return error_set(error, ERROR_CONFLICT, "task %" PRIu64 " cannot grow by %s: that is not free",
                     attempt->id, buffer_string(&text));
}

/* `new_bytes` gathers the size of all the specs that one request makes. A spec is counted once
 * for each core_new_mark(). */
static int check_spec(Core *core, Spec *spec, const Dict *changes, uint64_t *new_bytes,
                      Error *error) {
    _cleanup_dict_ Dict options = {0};
    if (dict_has(changes, "every") && !spec->batch->recurs)
        return error_set(error, ERROR_INVALID,
                         "task %" PRIu64 " does not recur: submit it again with --every",
                         spec->batch->first);
    spec_changed_options(core, spec, changes, &options);
    if (dict_get_list(&options, "env").size > LIMIT_COMMAND_BYTES)
        return error_set(error, ERROR_LIMIT, "env: a task's variables cannot pass %s",
                         format_size(LIMIT_COMMAND_BYTES).text);
    if (TAKE(spec->mark, core->mark) != core->mark && !batch_find_spec(spec->batch, &options))
        *new_bytes += spec_bytes(options.bytes.size);
    return batch_check_new_specs(spec->batch, *new_bytes, error)
               ?: check_assignments("env", dict_get_list(changes, "env"), error)
               ?: spec_check(core, spec->batch->owner, &options, error)
               ?: expansion_check_size(&spec->batch->sweep, changes, error)
               ?: expansion_check_label(&spec->batch->sweep, changes, "name", error);
}

static Spec *changed_spec(Core *core, const Spec *spec, const Dict *changes) {
    _cleanup_dict_ Dict options = {0};
    spec_changed_options(core, spec, changes, &options);
    batch_touch(core, spec->batch);
    return batch_find_spec(spec->batch, &options) ?: batch_add_spec(core, spec->batch, &options);
}

void core_prepare_set(Core *core, TaskId id, const Dict *changes, PreparedSet *ret) {
    const Task *task = core_find(core, id);
    core_new_mark(core);
    if (task && !task_has_ended(task) &&
        check_spec(core, task->spec, changes, &(uint64_t){0}, NULL) >= 0)
        *ret = (PreparedSet){task_batch(task)->first, task->spec->number,
                             changed_spec(core, task->spec, changes)->number, 0};
}

static Spec *prepared_spec(const PreparedSet *prepared, const Spec *spec) {
    const Batch *batch = spec->batch;
    return prepared && prepared->batch == batch->first && prepared->from == spec->number
               ? batch->specs.items[prepared->to]
               : NULL;
}

int core_set_check(Core *core, const Ids *ids, const Dict *changes, PreparedSet *prepared,
                   Error *error) {
    const Spec *checked = NULL;
    _cleanup_room_ Room room = room_new(core, BASIS_COMMITTED);
    uint64_t new_bytes = 0;
    core_new_mark(core);

    TASK_FOREACH (task, core, ids) {
        int r = task->attempt ? check_running(core, task->attempt, changes, &room, error) : 0;
        if (r >= 0 && TAKE(checked, task->spec) != task->spec &&
            !prepared_spec(prepared, task->spec))
            r = check_spec(core, task->spec, changes, &new_bytes, error);
        if (r < 0)
            return r;
    }
    if (prepared)
        prepared->new_bytes = new_bytes;
    return 0;
}

static void set_max_running(Core *core, Batch *batch, const Dict *changes) {
    uint32_t most = (uint32_t)dict_get_uint(changes, "max-running", batch->max_running);
    if (TAKE(batch->max_running, most) == most)
        return;
    batch_touch(core, batch);
    runqueue_update_batch(core, batch);
}

void core_set(Core *core, const Ids *ids, const Dict *changes, const PreparedSet *prepared,
              Ids *changed) {
    const Spec *old = NULL;
    Spec *new = NULL;

    TASK_FOREACH (task, core, ids) {
        if (!new || task->spec != old) {
            old = task->spec;
            new = prepared_spec(prepared, old) ?: changed_spec(core, old, changes);
            set_max_running(core, new->batch, changes);
        }
        runqueue_remove_task(core, task);
        if (task_has_ended(task) && task->n_attempts > 0 && task->outcome.former_spec == 0)
            task->outcome.former_spec = task->spec->number + 1;
        task->spec = new;
        task_touch(core, task);
        task_unsettle(core, task);
        ids_add(changed, task_id(task));

        Attempt *attempt = task->attempt;
        if (attempt && attempt->executor_kind == EXECUTOR_LOCAL && dict_has(changes, "cpus"))
            attempt_set_cpus(core, attempt, new->need.amounts.of[RESOURCE_CPUS]);
        else if (attempt) {
            attempt_add_effect(core, attempt, EFFECT_LIMIT);
            attempt_update(core, attempt);
        }
    }
}

static void clean_one(Core *core, Task *task, Ids *changed, Ids *spared) {
    if (!task_has_ended(task) || task->forgotten)
        return;
    if (task->kept || result_is_lineage(task)) {
        ids_add(spared, task_id(task));
        return;
    }

    if (task->n_attempts > 0 && spec_has_files(task->spec))
        VECTOR_PUSH(&core->garbage,
                    (Garbage){task_id(task), task_batch(task)->owner->uid, task->n_attempts, 0});
    task_forget(core, task);
    ids_add(changed, task_id(task));
}

void core_clean(Core *core, const Ids *ids, Ids *changed, Ids *spared) {
    _cleanup_vector_ VECTOR(Span) spans = {0};
    SPAN_FOREACH (span, core, ids)
        VECTOR_PUSH(&spans, span);

    /* Later batches first: whether a task is lineage depends on which consumers remain. */
    while (spans.n > 0) {
        const Span *span = &spans.items[--spans.n];
        for (TaskId id = span->range.first; id <= span->range.last; id++)
            clean_one(core, batch_task(span->batch, id), changed, spared);
    }
    ids_normalize(changed);
    ids_normalize(spared);
}
