/* The steps that steer tasks and the scheduler, each made as the bus makes it. */

#include "daemon/core/actor.h"
#include "daemon/core/archive.h"
#include "daemon/core/attempt.h"
#include "daemon/core/downstream.h"
#include "daemon/core/driver.h"
#include "daemon/core/result.h"
#include "daemon/core/steer.h"
#include "daemon/core/submit.h"
#include "tests/sim/sim.h"
#include "tests/support/rig.h"

#define UNCHANGED UINT16_MAX

Cancel sim_random_cancel(Sim *sim) {
    Cancel cancel = CANCEL_DEFAULT;
    cancel.stop = STOP_SOFT + sim_below(sim, 3);
    if (sim_one_in(sim, 3))
        cancel.grace = sim_below(sim, 3) * USEC_PER_SEC;
    cancel.requeue = sim_one_in(sim, 4) && sim_uses(sim, "requeue");
    cancel.hold = cancel.requeue && sim_one_in(sim, 3);
    return cancel;
}

void sim_cancel(Sim *sim, const Ids *ids, const Cancel *cancel) {
    _cleanup_vector_ CancelTable table = {0};
    sim_trace_ids(sim, "cancel", ids);
    sim_trace(sim, "  stop %d, requeue %d, hold %d", cancel->stop, cancel->requeue, cancel->hold);
    model_cancel(sim, ids, cancel);
    cancel_tasks(sim->core, ids, cancel, &table);
    for (size_t i = 0; i < table.n; i++)
        EXPECT(sim, table.items[i].range.first, !state_has_ended(table.items[i].was));
}

void step_cancel(Sim *sim) {
    _cleanup_ids_ Ids ids = {0};
    sim_pick_ids(sim, &ids);
    const Cancel cancel = sim_random_cancel(sim);
    sim_cancel(sim, &ids, &cancel);
    core_settle(sim->core);
}

/* What is archived and was not loaded must make no difference. */
static bool add_downstream(Sim *sim, Ids *ids, Ids *loaded) {
    _cleanup_ids_ Ids found = {0}, among_all = {0}, spared = {0};
    sim_load(sim, ids, LINK_REVIVABLE | LINK_DEPENDENT | LINK_DOWNSTREAM);
    int r = downstream_find(sim->core, ids, &found, &spared, NULL);
    sim_load(sim, IDS(1, MAX_TASKS), 0);
    ids_clear(loaded);
    ids_add_range(loaded, 1, MAX_TASKS);
    EXPECT(sim, 0, downstream_find(sim->core, ids, &among_all, &spared, NULL) == r);
    EXPECT(sim, 0, r < 0 || ids_count(&found) == ids_count(&among_all));
    tally.downstream += ids_count(&found);
    ids_add_all(ids, &found);
    ids_normalize(ids);
    return r >= 0 && core_retry_check(sim->core, ids, NULL) >= 0;
}

void step_retry(Sim *sim) {
    _cleanup_ids_ Ids ids = {0}, revived = {0}, loaded = {0};
    sim_pick_ids(sim, &ids);
    sim_load_to_retry(sim, &ids, &loaded);
    if (core_retry_check(sim->core, &ids, NULL) < 0 || ids.n == 0)
        return;
    if (sim_one_in(sim, 4) && !add_downstream(sim, &ids, &loaded))
        return;

    sim_trace_ids(sim, "retry", &ids);
    for (TaskId id = 1; id < sim->model.end; id++) {
        Known *known = &sim->model.tasks[id];
        bool named = ids_contains(&ids, id);
        known->doomed &=
            !named && !(sim->origins[id].is_notification && state_has_ended(known->state));
        known->may_revive |= named || sim->origins[id].is_notification ||
                             known->reason == REASON_DEPENDENCY || known->reason == REASON_SKIPPED;
    }
    sim->may_deadlock = true;
    core_retry(sim->core, &ids, sim_one_in(sim, 8), &revived);
    IDS_FOREACH (id, &revived)
        EXPECT(sim, id, ids_contains(&loaded, id));
}

void step_set(Sim *sim) {
    _cleanup_ids_ Ids picked = {0}, ids = {0}, changed = {0};
    _cleanup_buffer_ Buffer text = {0};
    _cleanup_dict_ Dict changes = {0};
    uint16_t needs[4] = {UNCHANGED, UNCHANGED, UNCHANGED, UNCHANGED};
    sim_random_limits(sim, &text, needs);
    rig_options(buffer_string(&text), &changes);
    sim_pick_ids(sim, &picked);
    TASK_FOREACH (task, sim->core, &picked)
        if (!task_has_ended(task))
            ids_add(&ids, task_id(task));
    if (core_set_check(sim->core, &ids, &changes, NULL, NULL) < 0)
        return;

    sim_trace_ids(sim, "set", &ids);
    sim_trace(sim, " %s", buffer_string(&text));
    IDS_FOREACH (id, &ids)
        for (size_t i = 0; i < ELEMENTSOF(needs); i++)
            if (needs[i] != UNCHANGED)
                sim->model.tasks[id].needs[i] = needs[i];
    sim->may_deadlock = true;
    core_set(sim->core, &ids, &changes, NULL, &changed);
    core_settle(sim->core);
}

void step_pause(Sim *sim) {
    _cleanup_ids_ Ids ids = {0}, changed = {0};
    bool paused = sim_one_in(sim, 3);
    sim_pick_ids(sim, &ids);
    sim_trace_ids(sim, paused ? "pause" : "resume", &ids);
    core_set_paused(sim->core, &ids, paused, &changed);
    TASK_FOREACH (task, sim->core, &ids)
        EXPECT(sim, task_id(task),
               paused || task->state != STATE_PAUSED ||
                   (task->attempt && task->attempt->suspended));
}

void step_signal(Sim *sim) {
    _cleanup_ids_ Ids ids = {0}, changed = {0};
    sim_pick_ids(sim, &ids);
    core_signal(sim->core, &ids, 1 + (int)sim_below(sim, 64),
                (SignalTarget)sim_below(sim, SIGNAL_TARGET_COUNT), &changed);
}

void step_keep(Sim *sim) {
    _cleanup_ids_ Ids ids = {0}, changed = {0};
    sim_pick_ids(sim, &ids);
    core_keep(sim->core, &ids, sim_one_in(sim, 3), &changed);
    sim_trace_ids(sim, "keep or release", &changed);
}

void sim_clean(Sim *sim, const Ids *ids) {
    _cleanup_ids_ Ids changed = {0}, spared = {0};
    sim_load_to_clean(sim, ids);
    core_clean(sim->core, ids, &changed, &spared);
    sim_trace_ids(sim, "cleaned", &changed);
    IDS_FOREACH (id, &changed) {
        EXPECT(sim, id, ids_contains(ids, id) && state_has_ended(sim->model.tasks[id].state));
        EXPECT(sim, id, !core_find(sim->core, id)->kept);
        sim->model.tasks[id].cleaned = true;
    }
}

void step_clean(Sim *sim) {
    _cleanup_ids_ Ids ids = {0};
    if (sim_one_in(sim, 2))
        sim_pick_ids(sim, &ids);
    else
        ids_add_range(&ids, 1, 1 + saturating_sub(sim->model.end, sim_below(sim, 16)));
    sim_clean(sim, &ids);
}

/* Whether a task that may yet succeed takes this one's result. */
static bool is_wanted_as_input(Sim *sim, TaskId input) {
    for (TaskId id = input + 1; id < sim->model.end; id++) {
        const Task *task = core_find(sim->core, id);
        if (!task || task_has_ended(task) || task->state == STATE_CANCELLING)
            continue;
        for (size_t i = 0; i < RANGES_PER_EDGE; i++) {
            IdRange range = sim->origins[id].edges[EDGE_INPUT][i];
            if (range.first > 0 && range.first <= input && input <= range.last)
                return true;
        }
    }
    return false;
}

/* A result that is guarded goes too, now and then, as a file can be damaged. */
void step_evict(Sim *sim) {
    Task *task = sim_pick_task(sim);
    if (!task || !task_result(task))
        return;
    if (result_is_disposable(task))
        EXPECT(sim, task_id(task),
               sim->origins[task_id(task)].temporary && !is_wanted_as_input(sim, task_id(task)));
    if (result_guard(task) && !sim_one_in(sim, 4))
        return;
    sim_trace(sim, "the result of %" PRIu64 " is gone", task_id(task));
    sim->model.tasks[task_id(task)].may_revive = sim->origins[task_id(task)].pure;
    sim->may_deadlock = true;
    core_result_gone(sim->core, task);
}

void step_fetch(Sim *sim) {
    Task *task = sim_pick_task(sim);
    if (!task || !task_result(task))
        return;
    sim_trace(sim, "fetch %" PRIu64, task_id(task));
    if (task_result(task)->gone)
        core_result_rebuild(sim->core, task, NULL);
    else
        core_result_used(sim->core, task);
}

static void pick_unfinished(Sim *sim, Ids *ids) {
    for (unsigned tries = 0; tries < 8 && ids->n == 0; tries++) {
        const Task *task = sim_pick_task(sim);
        if (task && !task_has_ended(task))
            ids_add(ids, task_id(task));
    }
}

void step_wait(Sim *sim) {
    Waiter *waiter = &sim->waiters[sim_below(sim, MAX_WAITERS)];
    if (waiter->started)
        return;
    ids_clear(&waiter->ids);
    *waiter = (Waiter){.what = sim_below(sim, WAIT_CPUS + 1)};
    if (waiter->what != WAIT_GONE && waiter->what != WAIT_STOP && !sim_one_in(sim, 4))
        waiter->caller = sim_pick_caller(sim);

    if (waiter->what != WAIT_CPUS && waiter->caller && sim_one_in(sim, 2))
        pick_unfinished(sim, &waiter->ids);
    else if (waiter->what != WAIT_CPUS)
        sim_pick_ids(sim, &waiter->ids);
    else if (waiter->caller && waiter->caller->executor_kind == EXECUTOR_LOCAL &&
             !waiter->caller->task->spec->is_pool_worker && sim_uses(sim, "resize"))
        waiter->cpus = (uint64_t)sim_below(sim, 3) * MILLI;
    else
        return;
    waiter->any = waiter->what == WAIT_END && sim_one_in(sim, 4) && sim_uses(sim, "any");
    sim->may_deadlock |= waiter->any;
    sim_trace(sim, "task %" PRIu64 " waits, kind %d, any %d",
              waiter->caller ? waiter->caller->id : 0, waiter->what, waiter->any);
    sim_trace_ids(sim, "  for", &waiter->ids);

    Error error;
    if (core_wait(sim->core, waiter, &error) < 0) {
        sim_trace(sim, "  refused: %s", error.message);
        tally.refused_waits++;
    }
}

void step_give_up_wait(Sim *sim) {
    Waiter *waiter = &sim->waiters[sim_below(sim, MAX_WAITERS)];
    if (waiter->started && waiter->caller)
        sim_trace(sim, "task %" PRIu64 " gives a wait up", waiter->caller->id);
    core_wait_end(sim->core, waiter);
}

void step_driver(Sim *sim) {
    Driver *driver = core_find_driver(sim->core, sim->core->next_driver - 1);
    if (!driver) {
        core_driver_new(sim->core, 0, FIRST_UID, &(Dict){0});
        return;
    }

    _cleanup_ids_ Ids ids = {0};
    for (TaskId id = 1; id < sim->model.end; id++) {
        const Origin *origin = &sim->origins[id];
        const Task *task = origin->driver == driver->id ? core_find(sim->core, id) : NULL;
        if (task && (!origin->detached || task_batch(task)->foreground))
            ids_add(&ids, id);
    }
    sim_trace_ids(sim, "a driver ends, with", &ids);
    model_cancel(sim, &ids, &CANCEL_DEFAULT);
    core_driver_end(sim->core, driver, NULL);
}

void step_attach(Sim *sim) {
    const Task *task = sim_pick_task(sim);
    if (!task || !task_batch(task)->foreground)
        return;
    Batch *batch = task_batch(task);
    sim_trace(sim, "%s %" PRIu64, batch->attached ? "detach" : "attach", batch->first);
    if (batch->attached)
        core_detach(sim->core, batch);
    else
        core_attach(sim->core, batch, (int[]){0, 1, 2}, NULL);
}

void step_reset_worker(Sim *sim) {
    Attempt *worker = sim_pick_caller(sim);
    if (!worker || !sim->origins[worker->id].is_worker)
        return;
    sim_trace(sim, "reset worker %" PRIu64, worker->id);
    if (sim_one_in(sim, 2))
        core_worker_reset(sim->core, worker);
    else
        core_worker_fault(sim->core, worker, "it misbehaved");
}

void step_drain(Sim *sim) {
    core_drain(sim->core, !sim->core->drained && sim_one_in(sim, 3) ? "" : NULL);
    sim_trace(sim, "drained: %d", sim->core->drained);
}

void step_configure(Sim *sim) {
    Amounts *total = &sim->machine.total;
    *total = rig_machine().total;
    total->of[RESOURCE_CPUS] = (uint64_t)(1 + sim_below(sim, 4)) * MILLI;
    total->of[RESOURCE_MEMORY] >>= sim_below(sim, 2);
    sim_trace(sim, "the pool has %" PRIu64 " CPUs and %s", total->of[RESOURCE_CPUS] / MILLI,
              format_size(total->of[RESOURCE_MEMORY]).text);
    sim->may_deadlock = true;
    core_set_capacity(sim->core, &sim->machine, &(Dict){0});
}

void step_halt(Sim *sim) {
    const Cancel cancel = {STOP_TERMINATE + sim_below(sim, 2), REASON_HALT, .grace = USEC_INFINITY};
    sim_trace(sim, "halt");
    model_cancel(sim, IDS(1, sim->model.end), &cancel);
    core_halt(sim->core, &cancel, NULL);
}
