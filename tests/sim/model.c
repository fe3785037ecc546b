/* What must hold of each task, worked out plainly from what was asked for and what ran. */

#include "daemon/core/graph.h"
#include "daemon/core/idempotency.h"
#include "tests/sim/sim.h"

/* How a task's prerequisites of one kind stand. */
typedef struct Standing {
    unsigned n, n_ended, n_done, n_failed, n_skipped, n_leaving, n_missing;
} Standing;

void model_add(Sim *sim, const Origin *origin, const uint16_t *needs) {
    TaskId id = sim->model.end++;
    assert(id < MAX_TASKS);
    sim->origins[id] = *origin;
    sim->model.tasks[id] = (Known){0};
    memcpy(sim->model.tasks[id].needs, needs, sizeof(sim->model.tasks[id].needs));
}

void model_copy(Model *to, const Model *from) {
    memcpy(to, from, offsetof(Model, tasks) + from->end * sizeof(Known));
}

void model_cancel(Sim *sim, const Ids *ids, const Cancel *cancel) {
    bool reached[MAX_TASKS] = {0};
    for (TaskId id = 1; ids->n > 0 && id < sim->model.end; id++) {
        const Origin *origin = &sim->origins[id];
        Known *known = &sim->model.tasks[id];
        bool unfinished = !state_has_ended(known->state);
        bool named = unfinished && ids_contains(ids, id);
        reached[id] = named || (reached[origin->parent] && !origin->detached);
        known->may_cancel |= named;
        known->may_revive |= cancel->requeue && (known->reason == REASON_DEPENDENCY ||
                                                 known->reason == REASON_SKIPPED);
        if (reached[id] && unfinished)
            known->doomed = !named || !cancel->requeue || sim->core->halting;
    }
    sim->may_deadlock |= cancel->requeue;
}

Subtree model_subtree(const Sim *sim, TaskId id) {
    const Task *task = core_find(sim->core, id);
    const Known *known = &sim->model.tasks[id];
    State state = task ? task->state : known->state;
    Reason reason = task ? task->outcome.reason : known->reason;
    Subtree subtree = {!state_has_ended(state),
                       state_has_ended(state) && state != STATE_DONE && reason != REASON_SKIPPED};
    /* A worker that has idled out is done without a further attempt, and so without children. */
    bool was_dormant = task && sim->origins[id].is_worker && task->outcome.started_at == 0;
    for (TaskId child = id + 1; child < sim->model.end; child++) {
        const Origin *origin = &sim->origins[child];
        if (origin->parent != id || origin->detached || origin->is_worker || origin->recurs)
            continue;
        const Subtree below = model_subtree(sim, child);
        subtree.is_open |= below.is_open;
        subtree.has_failed |=
            below.has_failed && state == STATE_DONE && !was_dormant &&
            origin->parent_attempt == (task ? task->n_attempts : known->n_attempts);
    }
    return subtree;
}

static Standing standing_of(const Sim *sim, TaskId id, EdgeKind kind) {
    Standing standing = {0};
    for (size_t i = 0; i < RANGES_PER_EDGE; i++) {
        const IdRange *range = &sim->origins[id].edges[kind][i];
        for (TaskId source = range->first; source > 0 && source <= range->last; source++) {
            const Task *task = core_find(sim->core, source);
            EXPECT(sim, id, task);
            const Attempt *attempt = task->attempt;
            standing.n++;
            if (kind == EDGE_AFTER_TREE && task->state == STATE_DONE) {
                const Subtree subtree = model_subtree(sim, source);
                standing.n_ended += subtree.has_failed || !subtree.is_open;
                standing.n_done += !subtree.has_failed && !subtree.is_open;
                continue;
            }
            standing.n_ended += task_has_ended(task);
            standing.n_done += task->state == STATE_DONE;
            standing.n_failed += task->state == STATE_FAILED;
            standing.n_skipped += task->outcome.reason == REASON_SKIPPED;
            standing.n_leaving += attempt && attempt->released && !attempt->requeue;
            standing.n_missing += task->forgotten || (task_result(task) && task_result(task)->gone);
        }
    }
    return standing;
}

static Readiness judge_condition(const Sim *sim, TaskId id, ConditionTest test, IdRange range) {
    bool all_started = true, all_ended = true, has_failure = false;
    for (TaskId source = range.first; source <= range.last; source++) {
        const Task *task = core_find(sim->core, source);
        EXPECT(sim, id, task);
        all_started &= task_has_ended(task) || (task->attempt && task->attempt->running);
        all_ended &= task_has_ended(task);
        has_failure |= task_has_ended(task) && task->state != STATE_DONE;
    }
    if (test == CONDITION_DONE ? has_failure
                               : test == CONDITION_NOT_DONE && all_ended && !has_failure)
        return READINESS_BROKEN;
    return (test == CONDITION_STARTED ? all_started : all_ended) ? READINESS_MET
                                                                 : READINESS_PENDING;
}

static Readiness judge_conditions(const Sim *sim, TaskId id) {
    const Origin *origin = &sim->origins[id];
    Readiness best = READINESS_BROKEN, worst = READINESS_MET;
    for (size_t i = 0; i < RANGES_PER_EDGE && origin->edges[EDGE_WHEN][i].first > 0; i++) {
        Readiness own = judge_condition(sim, id, origin->tests[i], origin->edges[EDGE_WHEN][i]);
        best = MIN(best, own);
        worst = MAX(worst, own);
    }
    return origin->needs_one_condition ? best : worst;
}

static Readiness readiness_of(const Sim *sim, TaskId id) {
    Readiness readiness = READINESS_MET;
    for (EdgeKind kind = 0; kind < EDGE_KIND_COUNT; kind++) {
        if (sim->origins[id].edges[kind][0].first == 0)
            continue;
        Standing s = standing_of(sim, id, kind);
        Readiness own;
        if (kind == EDGE_WHEN)
            own = judge_conditions(sim, id);
        else if (kind == EDGE_AFTER_ANY)
            own = s.n_ended == s.n ? READINESS_MET : READINESS_PENDING;
        else if (kind == EDGE_AFTER_FAIL) {
            own = s.n_ended + s.n_leaving == s.n ? READINESS_NEEDLESS : READINESS_PENDING;
            own = s.n_failed > 0 ? READINESS_MET : own;
        } else if (s.n_ended + s.n_leaving > s.n_done + s.n_skipped)
            own = READINESS_BROKEN;
        else if (s.n_skipped > 0)
            own = READINESS_NEEDLESS;
        else if (s.n_done < s.n || (s.n_missing > 0 && edge_carries_input(&(Edge){.kind = kind})))
            own = READINESS_PENDING;
        else
            own = READINESS_MET;
        readiness = MAX(readiness, own);
    }
    return readiness;
}

static void check_queued(Sim *sim, const Task *task, TaskId id) {
    const Batch *batch = task_batch(task);
    Readiness readiness = readiness_of(sim, id);
    bool delayed = task->dormant || (batch->foreground && !batch->attached) ||
                   (task->extra && task->extra->retry_at > 0) || list_is_linked(&task->link);
    for (TaskId run = id + 1; batch->recurs && run < sim->model.end; run++)
        delayed |= sim->origins[run].parent == id && model_subtree(sim, run).is_open;
    if (batch->recurs)
        audit_recurrence(sim, task);

    EXPECT(sim, id, readiness <= READINESS_PENDING);
    EXPECT(sim, id, (task->state == STATE_PAUSED) == task->held);
    if (task->state == STATE_READY)
        EXPECT(sim, id, readiness == READINESS_MET && list_is_linked(&task->link));
    else if (task->state != STATE_PAUSED)
        EXPECT(sim, id, task->state == STATE_WAITING && (readiness != READINESS_MET || delayed));
}

static void check_new_end(Sim *sim, const Task *task, TaskId id) {
    const Origin *origin = &sim->origins[id];
    const LastRun *last_run = &sim->last_runs[id];
    const Outcome *outcome = &task->outcome;
    tally.reasons[outcome->reason]++;

    EXPECT(sim, id,
           (task->state == STATE_DONE) ==
                   (outcome->reason == REASON_EXIT && outcome->exit_code == 0) ||
               origin->is_worker);
    if (outcome->reason == REASON_CANCEL)
        EXPECT(sim, id,
               sim->model.tasks[id].may_cancel || (origin->parent && !origin->detached) ||
                   origin->has_failure_limit || origin->is_worker);
    if (outcome->reason == REASON_PREEMPTED)
        EXPECT(sim, id, task_batch(task)->foreground);
    if (task->state == STATE_DONE && origin->is_worker)
        EXPECT(sim, id, streq(task->spec->protocol, "task") && outcome->exit_code == 0);
    else if (task->state == STATE_DONE && outcome->started_at == 0)
        EXPECT(sim, id, last_run->spared == task->n_attempts);
    /* A call that failed may have its worker's exit code. */
    else if (outcome->reason == REASON_EXIT && (task->state == STATE_DONE || !origin->is_call))
        EXPECT(sim, id,
               last_run->exited && last_run->number == task->n_attempts &&
                   last_run->outcome.exit_code == outcome->exit_code);
    if (task->state == STATE_FAILED && outcome->reason <= REASON_OOM && !origin->is_worker)
        EXPECT(sim, id, task->n_attempts > task->spec->retries);
}

static void check_task(Sim *sim, const Task *task, TaskId id) {
    Known *known = &sim->model.tasks[id];
    bool changed = task->state != known->state || task->outcome.reason != known->reason ||
                   task->n_attempts != known->n_attempts;

    EXPECT(sim, id, task->forgotten == known->cleaned);
    if (state_has_ended(known->state) && changed)
        EXPECT(sim, id, TAKE(known->may_revive, false) && !known->cleaned);
    if (known->doomed)
        EXPECT(sim, id,
               task->state == STATE_CANCELLING || task->state == STATE_CANCELLED ||
                   (task->state == STATE_DONE && sim->origins[id].is_worker));
    if (task_has_ended(task) && changed)
        check_new_end(sim, task, id);
    else if (!task_has_ended(task) && !task->attempt)
        check_queued(sim, task, id);

    known->may_revive &= task_result(task) && task_result(task)->gone;
    known->state = task->state;
    known->reason = task->outcome.reason;
    known->n_attempts = task->n_attempts;
}

void model_catch_up(Sim *sim) {
    while (sim->model.end < sim->core->next_id) {
        const Task *task = core_find(sim->core, sim->model.end);
        if (task->spec->notification)
            model_add(sim, &(Origin){0}, (uint16_t[4]){0});
        else if (task->spec->is_pool_worker)
            model_add(sim, &(Origin){.parent = task_batch(task)->parent, .is_worker = true},
                      (uint16_t[4]){0});
        else
            model_add_run(sim, core_find(sim->core, task_batch(task)->parent));
    }
}

void model_check(Sim *sim) {
    const Core *core = sim->core;
    EXPECT(sim, 0, core->next_id >= sim->model.end);
    EXPECT(sim, 0, idempotency_log_end(core->idempotency_log) == sim->model.n_idempotency_records);
    model_catch_up(sim);

    TaskId id = 1;
    for (size_t i = 0; i <= core->batches.n; i++) {
        const Batch *batch = i < core->batches.n ? core->batches.items[i] : NULL;
        for (TaskId next = batch ? batch->first : sim->model.end; id < next; id++)
            EXPECT(sim, id,
                   state_has_ended(sim->model.tasks[id].state) || sim->model.tasks[id].cleaned);
        for (; batch && id <= batch_last(batch); id++)
            check_task(sim, batch_task(batch, id), id);
    }
}

static Amounts held_by(const Sim *sim, const Attempt *attempt) {
    const uint16_t *needs = sim->model.tasks[attempt->id].needs;
    Amounts held = {.of[RESOURCE_COUNTED] = needs[RESOURCE_COUNTED]};
    if (!spec_holds_resources(attempt->task->spec) || attempt->task->spec->is_pool_worker)
        return held;

    bool idle = attempt->released || attempt->suspended;
    for (size_t i = 0; i < MAX_WAITERS; i++)
        idle |= sim->waiters[i].started && sim->waiters[i].caller == attempt;
    held.of[RESOURCE_CPUS] = idle ? 0 : attempt->cpus;
    held.of[RESOURCE_MEMORY] =
        attempt->task->spec->mem_auto ? attempt->memory : (uint64_t)needs[RESOURCE_MEMORY] << 30;
    held.of[RESOURCE_GPUS] = needs[RESOURCE_GPUS];
    return held;
}

/* Only a start must fit: a task that wakes or is adopted may overdraw the CPUs, and a pool may
 * shrink under its tasks. */
static void check_fit(Sim *sim, const Attempt *attempt) {
    const Batch *batch = task_batch(attempt->task);
    Amounts own = held_by(sim, attempt), all = {0};
    uint32_t n_siblings = 0;
    LIST_FOREACH (other, &sim->core->attempts, Attempt, link) {
        /* A prefetch that stops after the starts of its turn overdraws the pool. */
        if (other->prefetched || (attempt_is_recalled(other) && sim->was_prefetched[other->id]))
            continue;
        n_siblings += task_batch(other->task) == batch;
        Amounts held = held_by(sim, other);
        amounts_add(&all, &held);
    }
    for (Resource r = 0; r <= RESOURCE_COUNTED; r++)
        EXPECT(sim, attempt->id, own.of[r] == 0 || all.of[r] <= sim->machine.total.of[r]);
    rules_check_start(sim, attempt);
    EXPECT(sim, attempt->id, batch->max_running == 0 || n_siblings <= batch->max_running);
    EXPECT(sim, attempt->id, sim->core->n_remote <= sim->policy.remote_slots);
    if (!spec_holds_resources(attempt->task->spec) || attempt->task->spec->is_pool_worker)
        return;

    uint64_t gpus = (uint64_t)__builtin_popcountll(attempt->gpu_mask) * attempt->gpu_share;
    EXPECT(sim, attempt->id, gpus >= own.of[RESOURCE_GPUS]);
    EXPECT(sim, attempt->id, attempt->cpus == sim->model.tasks[attempt->id].needs[RESOURCE_CPUS]);
    for (size_t i = 0; i < sim->machine.n_gpus; i++)
        EXPECT(sim, attempt->id,
               !(attempt->gpu_mask >> i & 1) || !sim->core->machine.gpus[i].foreign);
}

/* A deadline that stayed in the past would make the daemon spin. A recurring task that was released
 * in this turn is due in the next, but must then submit its run. */
static void check_no_spin(Sim *sim) {
    const Core *core = sim->core;
    const Overdue before = TAKE(sim->overdue, (Overdue){0});
    if (core_next_deadline(core).realtime > sim->now.realtime)
        return;
    const HeapNode *first = heap_top(&core->begin_timers);
    EXPECT(sim, 0, first);
    const Spec *spec = container_of(first, Spec, begin_node);
    const Overdue now = sim->overdue = (Overdue){spec->batch->first, core->next_id};
    EXPECT(sim, now.series, spec->every > 0 && spec->not_before <= sim->now.realtime);
    EXPECT(sim, now.series, now.series != before.series || now.next_id != before.next_id);
}

void model_check_starts(Sim *sim) {
    const Core *core = sim->core;
    model_catch_up(sim);
    LIST_FOREACH (attempt, &core->attempts, Attempt, link) {
        const Task *task = attempt->task;
        usec_t limit = attempt->executor_kind == EXECUTOR_REMOTE ? 0 : task->spec->need.time_limit;
        /* A victim that has just been thawed past its limit is stopped in the next turn. */
        bool is_due = sim->was_victim[attempt->id] && attempt->yielding == PREEMPT_NEVER &&
                      core_next_deadline(core).monotonic <= sim->now.monotonic;
        if (limit > 0 && task->state == STATE_RUNNING && !is_due)
            EXPECT(sim, attempt->id,
                   sim->now.monotonic < attempt->started.monotonic + attempt->paused_for + limit);
        if (TAKE(attempt->executor_data, (void *)sim))
            continue;

        EXPECT(sim, attempt->id, !core->drained && !core->halting && !task->held);
        EXPECT(sim, attempt->id, readiness_of(sim, attempt->id) == READINESS_MET);
        check_fit(sim, attempt);
    }

    check_no_spin(sim);
}
