#include "daemon/core/allocation.h"

#include "daemon/core/accounting.h"
#include "daemon/core/profiles.h"
#include "daemon/core/ready.h"
#include "daemon/sched/caps.h"

Attempt *attempt_new(Core *core, Task *task) {
    Batch *batch = task_batch(task);
    Attempt *attempt = xnew(Attempt);
    *attempt = (Attempt){
        .task = task,
        .id = task_id(task),
        .number = task->n_attempts,
        .uid = batch->owner->uid,
        .executor_kind = task->spec->need.executor_kind,
        .cpus = task->spec->need.amounts.of[RESOURCE_CPUS],
        .cpus_capped = task->spec->cpus_capped,
        .preempt_mode = spec_preempt_mode(task->spec),
        .started = core->now,
        .idle_since = core->now.monotonic,
        .step_at = USEC_INFINITY,
    };
    list_init(&attempt->waits);
    list_init(&attempt->prefetched_calls);
    list_append(&core->attempts, &attempt->link);

    if (task->spec->is_pool_worker)
        list_append(&core->pool_workers, &attempt->worker_link);

    task->attempt = attempt;
    profile_begin_attempt(core, attempt);
    core->n_remote += executor_traits[attempt->executor_kind].is_remote;
    runqueue_remove_task(core, task);
    return attempt;
}

void attempt_free(Attempt *attempt) {
    list_remove(&attempt->effect_link);
    list_remove(&attempt->worker_link);
    list_remove(&attempt->prefetched_calls);
    dict_clear(&attempt->handle);
    free(attempt->stop_message);
    free(attempt);
}

void attempt_count(Core *core, const Attempt *attempt, int sign) {
    const Spec *spec = attempt->task->spec;
    const Grant grant = attempt_grant(attempt);
    __auto_type change = sign > 0 ? amounts_add : amounts_subtract;

    load_change(&core->load, &grant, sign);
    caps_charge(spec, &grant, USE_HELD, sign);
    profile_count(core, attempt, sign);
    change(&spec->batch->owner->used, &grant.amounts);
    if (attempt->held_indefinitely) {
        load_change(&core->held_indefinitely, &grant, sign);
        caps_charge(spec, &grant, USE_INDEFINITE, sign);
    }
    if (attempt->leaving != PREEMPT_NEVER) {
        const Grant yielded = grant_yielded(grant, attempt->leaving);
        load_change(&core->leaving, &yielded, sign);
        caps_charge(spec, &yielded, USE_LEAVING, sign);
    } else if (attempt->preempt_mode != PREEMPT_NEVER) {
        const Grant yielded = grant_yielded(grant, attempt->preempt_mode);
        load_change(&core->yieldable, &yielded, sign);
        caps_charge(spec, &yielded, USE_YIELDABLE, sign);
    }
    if (attempt->backfilled > 0 && attempt->backfilled == core->reservation.number)
        change(&core->reservation.ahead, &grant.amounts);
    core->n_preemptible += attempt->preempt_mode != PREEMPT_NEVER ? (uint32_t)sign : 0;
    core->n_borrowers += attempt->is_borrower ? (uint32_t)sign : 0;
    core->nothing_fits = false;
    core->shares_changed = true;
}

static PreemptMode how_it_leaves(const Attempt *attempt) {
    if (attempt->stuck)
        return PREEMPT_NEVER;
    bool is_ending = attempt->stop > STOP_SOFT || attempt->exited || attempt_is_recalled(attempt);
    return is_ending ? PREEMPT_REQUEUE : attempt->yielding;
}

static void allocate(Core *core, Attempt *attempt) {
    const Task *task = attempt->task;
    bool idle = attempt->n_waits > 0 || attempt->released || attempt->suspended;
    attempt->allocated = task->spec->need.amounts;
    if (executor_traits[attempt->executor_kind].holds_resources)
        attempt->memory = MIN(task->spec->mem, task->spec->mem_auto ? attempt->memory : UINT64_MAX);
    attempt->allocated.of[RESOURCE_MEMORY] = attempt->memory;
    attempt->allocated.of[RESOURCE_CPUS] = idle ? 0 : attempt->cpus;
    attempt->allocated.of[RESOURCE_GPUS] =
        (uint64_t)__builtin_popcountll(attempt->gpu_mask) * attempt->gpu_share;
    if (task->spec->is_pool_worker) /* its limits are its calls', which reserve for themselves */
        attempt->allocated = (Amounts){0};
    attempt->held_indefinitely =
        attempt->n_waits > 0 || attempt->paused || attempt->stuck || task_batch(task)->is_pool;
    attempt->leaving = how_it_leaves(attempt);

    attempt_count(core, attempt, 1);
    accounting_note_allocation(core, attempt);
}

void attempt_reallocate(Core *core, Attempt *attempt) {
    attempt_count(core, attempt, -1);
    allocate(core, attempt);
}

/* Gives it the lowest number that is free, unless it was restored with one. */
static void number_slot(Batch *batch, Attempt *attempt) {
    if (attempt->slot == 0) {
        const bool *unused =
            batch->slots.n > 0 ? memchr(batch->slots.items, false, batch->slots.n) : NULL;
        attempt->slot =
            1 + (uint32_t)(unused ? (size_t)(unused - batch->slots.items) : batch->slots.n);
    }
    while (batch->slots.n < attempt->slot)
        VECTOR_PUSH(&batch->slots, false);
    batch->slots.items[attempt->slot - 1] = true;
}

void attempt_take_slot(Core *core, Attempt *attempt) {
    Batch *batch = task_batch(attempt->task);
    if (attempt->task->spec->uses_slot || attempt->slot > 0)
        number_slot(batch, attempt);
    allocate(core, attempt);
    batch->n_attempts++;
    if (batch->max_running > 0)
        runqueue_update_batch(core, batch);
}

void attempt_give_up_slot(Core *core, Attempt *attempt) {
    Batch *batch = task_batch(attempt->task);
    attempt_count(core, attempt, -1);
    attempt->allocated = (Amounts){0};
    if (attempt->slot > 0)
        batch->slots.items[attempt->slot - 1] = false;
    batch->n_attempts--;
    if (batch->max_running > 0)
        runqueue_update_batch(core, batch);
}

static Attempt *begin(Core *core, Task *task) {
    assert(task->state == STATE_READY && !task->attempt);
    task->n_attempts++;
    Attempt *attempt = attempt_new(core, task);
    task_batch(task)->owner->served_at = ++core->n_starts;
    attempt_add_effect(core, attempt, EFFECT_START);
    task_touch(core, task);
    return attempt;
}

Attempt *attempt_begin(Core *core, Task *task, const Decision *start) {
    Attempt *attempt = begin(core, task);
    assert(need_wants_gpu(&task->spec->need) == (start->gpus.mask != 0));
    attempt->backfilled = start->backfilled;
    attempt->timed_for = start->timed_for;
    attempt->is_borrower = start->borrows;
    attempt->took_over = start->takes_over;
    attempt->gpu_mask = start->gpus.mask;
    attempt->gpu_share = start->gpus.share;
    attempt_take_slot(core, attempt);
    return attempt;
}

Attempt *attempt_begin_prefetched(Core *core, Task *task) {
    Attempt *attempt = begin(core, task);
    attempt->prefetched = attempt->provisional = true;
    return attempt;
}

void attempt_promote_prefetched(Core *core, Attempt *attempt, uint64_t backfilled) {
    attempt->prefetched = false;
    attempt->backfilled = backfilled;
    attempt_take_slot(core, attempt);
}
