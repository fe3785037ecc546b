#include "daemon/core/allocation.h"

#include "daemon/core/accounting.h"
#include "daemon/core/ready.h"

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
        .started = core->now,
        .step_at = USEC_INFINITY,
    };
    list_init(&attempt->waits);
    list_append(&core->attempts, &attempt->link);

    task->attempt = attempt;
    core->n_remote += executor_traits[attempt->executor_kind].is_remote;
    runqueue_remove_task(core, task);
    return attempt;
}

void attempt_free(Attempt *attempt) {
    list_remove(&attempt->effect_link);
    dict_clear(&attempt->handle);
    free(attempt->stop_message);
    free(attempt);
}

static void give_back(Core *core, Attempt *attempt) {
    core->nothing_fits = false;
    load_subtract(&core->load, attempt);
    amounts_subtract(&task_batch(attempt->task)->owner->used, &attempt->allocated);
    if (attempt->held_indefinitely)
        load_subtract(&core->held_indefinitely, attempt);
    if (attempt->backfilled > 0 && attempt->backfilled == core->reservation.number)
        amounts_subtract(&core->reservation.ahead, &attempt->allocated);
}

static void allocate(Core *core, Attempt *attempt) {
    const Task *task = attempt->task;
    bool idle = attempt->n_waits > 0 || attempt->released;
    attempt->allocated = task->spec->need.amounts;
    attempt->allocated.of[RESOURCE_CPUS] = idle ? 0 : attempt->cpus;
    attempt->allocated.of[RESOURCE_GPUS] =
        (uint64_t)__builtin_popcountll(attempt->gpu_mask) * attempt->gpu_share;
    attempt->held_indefinitely =
        attempt->n_waits > 0 || attempt->paused || attempt->stuck || task_batch(task)->is_pool;

    load_add(&core->load, attempt);
    amounts_add(&task_batch(task)->owner->used, &attempt->allocated);
    if (attempt->held_indefinitely)
        load_add(&core->held_indefinitely, attempt);
    if (attempt->backfilled > 0 && attempt->backfilled == core->reservation.number)
        amounts_add(&core->reservation.ahead, &attempt->allocated);
    accounting_note_allocation(core, attempt);
}

void attempt_reallocate(Core *core, Attempt *attempt) {
    give_back(core, attempt);
    allocate(core, attempt);
}

void attempt_take_slot(Core *core, Attempt *attempt) {
    Batch *batch = task_batch(attempt->task);
    allocate(core, attempt);
    batch->n_attempts++;
    if (batch->max_running > 0)
        runqueue_update_batch(core, batch);
}

void attempt_give_up_slot(Core *core, Attempt *attempt) {
    Batch *batch = task_batch(attempt->task);
    give_back(core, attempt);
    attempt->allocated = (Amounts){0};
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

Attempt *attempt_begin(Core *core, Task *task, uint64_t backfilled) {
    GpuChoice gpus = {0};
    if (need_wants_gpu(&task->spec->need)) {
        bool found = pool_choose_gpus(&core->machine, &core->load, &task->spec->need, true, &gpus);
        assert(found);
    }

    Attempt *attempt = begin(core, task);
    attempt->backfilled = backfilled;
    attempt->gpu_mask = gpus.mask;
    attempt->gpu_share = gpus.share;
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
