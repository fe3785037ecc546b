/* The core against itself: what it keeps count of, and what comes back from the store. */

#include "daemon/core/driver.h"
#include "daemon/core/task.h"
#include "tests/sim/sim.h"

#define SAME_BYTES(a, b) (memcmp(&(a), &(b), sizeof(a)) == 0)

typedef struct Totals {
    uint64_t n_in[STATE_COUNT], n_unfinished[N_USERS], result_bytes;
} Totals;

static void audit_batch(Sim *sim, const Batch *batch, Totals *totals) {
    uint32_t n_in[STATE_COUNT] = {0}, n_forgotten = 0, n_kept = 0, n_gone = 0, n_attempts = 0;
    _cleanup_free_ bool *slots = xcalloc(batch->slots.n + 1, sizeof(bool));
    BATCH_FOREACH (task, batch) {
        const Result *result = task_result(task);
        n_in[task->state] += !task->forgotten;
        totals->n_in[task->state] += !task->forgotten;
        n_forgotten += task->forgotten;
        n_kept += task->kept;
        n_attempts += task->attempt && !task->attempt->prefetched;
        if (task->attempt && task->spec->uses_slot) {
            size_t slot = task->attempt->slot;
            EXPECT(sim, task_id(task), slot > 0 && slot <= batch->slots.n && !slots[slot - 1]);
            slots[slot - 1] = true;
        }
        n_gone += result && result->gone;
        totals->result_bytes += result && !result->gone ? result->size : 0;
        EXPECT(sim, task_id(task),
               !task->unsettled && (!result || task->state == STATE_DONE ||
                                    (task->state == STATE_FAILED && spec_is_call(task->spec))));
    }
    EXPECT(sim, batch->first, SAME_BYTES(n_in, batch->n_in) && n_forgotten == batch->n_forgotten);
    EXPECT(sim, batch->first,
           batch->slots.n == 0 || memcmp(slots, batch->slots.items, batch->slots.n) == 0);
    EXPECT(sim, batch->first, n_kept == batch->n_kept && n_gone == batch->n_gone);
    EXPECT(sim, batch->first, n_attempts == batch->n_attempts && !list_is_linked(&batch->review));
    totals->n_unfinished[batch->owner->uid - FIRST_UID] += batch_n_unfinished(batch);
    EXPECT(sim, batch->first,
           (batch->memory.amount > 0) ==
               (batch_n_unfinished(batch) > 0 || batch->has_own_dependents));
}

void audit_counts(Sim *sim) {
    Core *core = sim->core;
    Totals totals = {0};
    for (size_t i = 0; i < core->batches.n; i++)
        audit_batch(sim, core->batches.items[i], &totals);
    EXPECT(sim, 0,
           SAME_BYTES(totals.n_in, core->n_in) && totals.result_bytes == core->result_bytes);

    Load load = {0}, held_indefinitely = {0};
    Amounts used[N_USERS] = {0};
    LIST_FOREACH (attempt, &core->attempts, Attempt, link) {
        load_add(&load, attempt);
        amounts_add(&used[attempt->uid - FIRST_UID], &attempt->allocated);
        if (attempt->held_indefinitely)
            load_add(&held_indefinitely, attempt);
        EXPECT(sim, attempt->id, !attempt->partner || attempt->partner->partner == attempt);
        const Spec *spec = attempt->task->spec;
        EXPECT(sim, attempt->id,
               list_is_linked(&attempt->worker_link) ==
                   (spec->is_pool_worker || attempt->prefetched_to));
        if (attempt->executor_kind == EXECUTOR_WARM && attempt->partner) {
            const Spec *worker = attempt->partner->task->spec;
            EXPECT(sim, attempt->id, worker->mem == spec->mem && worker->cpus == spec->cpus);
            tally.warm_calls++;
        }
    }
    EXPECT(sim, 0,
           SAME_BYTES(load, core->load) && SAME_BYTES(held_indefinitely, core->held_indefinitely));
    for (uid_t i = 0; i < N_USERS; i++) {
        const Owner *owner = core_owner(core, FIRST_UID + i);
        EXPECT(sim, 0, SAME_BYTES(used[i], owner->used));
        EXPECT(sim, 0, totals.n_unfinished[i] == owner->ledger.used[QUOTA_TASKS]);
    }
}

/* Nobody sleeps on through what they wait for. */
void audit_waiters(Sim *sim) {
    bool anyone_blocked = false;
    for (const Waiter *waiter = sim->waiters; waiter < sim->waiters + MAX_WAITERS; waiter++) {
        anyone_blocked |= waiter->started && waiter->caller;
        if (!waiter->started || waiter->awake || waiter->what == WAIT_CPUS)
            continue;
        uint64_t n_open = 0;
        TASK_FOREACH (task, sim->core, &waiter->ids)
            n_open += !waiter_is_done_with(waiter, task);
        EXPECT(sim, waiter->ids.ranges[0].first,
               waiter->any ? n_open == ids_count(&waiter->ids) : n_open > 0);
    }
    sim->may_deadlock &= anyone_blocked;
}

static bool same_buffers(const Buffer *a, const Buffer *b) {
    return a->size == b->size && memcmp(buffer_string(a), buffer_string(b), a->size) == 0;
}

static bool same_ids(const Ids *a, const Ids *b) {
    return a->n == b->n && (a->n == 0 || memcmp(a->ranges, b->ranges, a->n * sizeof(IdRange)) == 0);
}

static void compare_attempts(Sim *sim, const Attempt *a, const Attempt *b) {
    TaskId id = a->id;
    EXPECT(sim, id, a->number == b->number && a->cpus == b->cpus && a->paused == b->paused);
    EXPECT(sim, id, a->paused_for == b->paused_for && a->cpus_capped == b->cpus_capped);
    EXPECT(sim, id, a->slot == b->slot);
    EXPECT(sim, id, a->gpu_mask == b->gpu_mask && a->gpu_share == b->gpu_share);
    EXPECT(sim, id, SAME_BYTES(a->meter.previous, b->meter.previous));
    EXPECT(sim, id, a->meter.current.since == b->meter.current.since);
    EXPECT(sim, id, a->preempt_mode == b->preempt_mode && a->is_borrower == b->is_borrower);
    EXPECT(sim, id, a->yielding == b->yielding && a->suspended == b->suspended);
    EXPECT(sim, id, a->warned_of == b->warned_of && a->excused_for == b->excused_for);
    EXPECT(sim, id, a->memory == b->memory && a->has_outgrown == b->has_outgrown);
    EXPECT(sim, id, a->stop == b->stop && a->stop_reason == b->stop_reason);
    EXPECT(sim, id, a->released == b->released && a->requeue == b->requeue);
    EXPECT(sim, id, a->deferred == b->deferred && a->stop_cause == b->stop_cause);
    EXPECT(sim, id, a->unneeded == b->unneeded);
    EXPECT(sim, id, a->is_prefetched_call == b->is_prefetched_call);
    EXPECT(sim, id,
           (a->prefetched_to ? a->prefetched_to->id : 0) ==
               (b->prefetched_to ? b->prefetched_to->id : 0));
    EXPECT(sim, id, (a->partner ? a->partner->id : 0) == (b->partner ? b->partner->id : 0));

    /* A time on the clock of an earlier boot is bounded anew by each load, counting from then. */
    const Process *process = a->run;
    if (process && process->is_from_earlier_boot)
        EXPECT(sim, id, a->step_at <= b->step_at || a->stop == STOP_KILL);
    else
        EXPECT(sim, id, a->step_at == b->step_at || a->stop == STOP_KILL);
}

static void compare_tasks(Sim *sim, const Task *a, const Task *b) {
    TaskId id = task_id(a);
    const Outcome *x = &a->outcome, *y = &b->outcome;
    const Result *r = task_result(a), *s = task_result(b);

    /* A client has to come back, an executor has to say what runs, and the clock may jump. */
    bool timed =
        a->spec->begin > 0 || task_batch(a)->recurs || (a->extra && a->extra->retry_at > 0);
    bool awaits_running = false;
    for (size_t i = 0; i < task_batch(a)->conditions.n; i++) {
        const Condition *condition = &task_batch(a)->conditions.items[i];
        awaits_running |= condition->test == CONDITION_STARTED && condition->n_running > 0;
    }
    timed |= awaits_running;
    if (task_has_ended(a) || (!a->attempt && !task_batch(a)->foreground && !timed))
        EXPECT(sim, id, a->state == b->state);
    if (a->state == STATE_READY && b->state == STATE_READY && !timed)
        EXPECT(sim, id, a->ready_at == b->ready_at);
    EXPECT(sim, id, a->told == b->told && a->n_attempts == b->n_attempts);
    EXPECT(sim, id, a->subtree_told == b->subtree_told);
    EXPECT(sim, id, a->n_failures == b->n_failures && a->cause == b->cause);
    EXPECT(sim, id, a->held == b->held && a->kept == b->kept && a->dormant == b->dormant);
    EXPECT(sim, id, a->forgotten == b->forgotten && x->reason == y->reason);
    EXPECT(sim, id, x->exit_code == y->exit_code && x->signal == y->signal);
    EXPECT(sim, id, x->started_at == y->started_at && x->ended_at == y->ended_at);
    EXPECT(sim, id, x->usage.cpu == y->usage.cpu);
    EXPECT(sim, id, same_buffers(&a->spec->options.bytes, &b->spec->options.bytes));
    EXPECT(sim, id, same_buffers(&task_detail(a)->bytes, &task_detail(b)->bytes));
    EXPECT(sim, id, !r == !s && !a->attempt == !b->attempt);
    if (r && s)
        EXPECT(sim, id,
               r->gone == s->gone && r->checksum == s->checksum &&
                   same_buffers(&r->bytes, &s->bytes));
    if (a->attempt && b->attempt)
        compare_attempts(sim, a->attempt, b->attempt);
}

static void compare_batches(Sim *sim, const Batch *a, const Batch *b) {
    TaskId id = a->first;
    EXPECT(sim, id, b->first == id && a->n_tasks == b->n_tasks && a->owner->uid == b->owner->uid);
    EXPECT(sim, id, a->parent == b->parent && a->depth == b->depth && !a->actor == !b->actor);
    EXPECT(sim, id, a->max_running == b->max_running && a->notified == b->notified);
    EXPECT(sim, id, a->edges.n == b->edges.n && same_ids(&a->owner->last, &b->owner->last));
    EXPECT(sim, id, same_buffers(&a->environment->list, &b->environment->list));
    for (uint32_t i = 0; i < a->n_tasks; i++)
        compare_tasks(sim, &a->tasks[i], &b->tasks[i]);
}

void audit_restored(Sim *sim, const Core *restored) {
    const Core *core = sim->core;
    EXPECT(sim, 0, core->batches.n == restored->batches.n && core->next_id == restored->next_id);
    EXPECT(sim, 0, SAME_BYTES(core->archive, restored->archive));
    EXPECT(sim, 0, core->drained == restored->drained && core->halting == restored->halting);
    EXPECT(sim, 0, core->bookings.n == restored->bookings.n);
    EXPECT(sim, 0, core->drained_gpus.n == restored->drained_gpus.n);
    for (size_t i = 0; i < core->batches.n; i++)
        compare_batches(sim, core->batches.items[i], restored->batches.items[i]);
    LIST_FOREACH (driver, &core->drivers, Driver, link) {
        const Driver *twin = core_find_driver(restored, driver->id);
        EXPECT(sim, 0, twin && same_ids(&driver->tasks, &twin->tasks));
    }
}
