#include "daemon/core/attempt.h"

#include "daemon/core/actor.h"
#include "daemon/core/prefetch.h"
#include "daemon/core/task.h"
#include "daemon/sched/queue.h"

#define KILL_INTERVAL (2 * USEC_PER_SEC)
#define KILL_TRIES 3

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
    core->n_remote += attempt->executor_kind == EXECUTOR_REMOTE;
    queue_remove_task(core, task);
    return attempt;
}

void attempt_free(Attempt *attempt) {
    list_remove(&attempt->effect_link);
    dict_clear(&attempt->handle);
    free(attempt->stop_message);
    free(attempt);
}

void attempt_add_effect(Core *core, Attempt *attempt, Effect effect) {
    attempt->effects |= effect;
    list_append(&core->effects, &attempt->effect_link);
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

static void draw(Core *core, Attempt *attempt) {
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
}

static usec_t time_limit_at(const Attempt *attempt) {
    usec_t limit = attempt->task->spec->need.time_limit;
    if (limit == 0 || !attempt->running || attempt->exited || attempt->paused ||
        attempt->stop > STOP_SOFT || attempt->executor_kind == EXECUTOR_REMOTE)
        return USEC_INFINITY;
    return attempt->started.monotonic + attempt->paused_for + limit;
}

void attempt_update(Core *core, Attempt *attempt) {
    prefetch_check(core, attempt);
    give_back(core, attempt);
    draw(core, attempt);

    attempt->deadline = MIN(time_limit_at(attempt), attempt->step_at);
    if (attempt->deadline == USEC_INFINITY)
        heap_remove(&core->attempt_timers, &attempt->timer_node);
    else
        heap_put(&core->attempt_timers, &attempt->timer_node);
    task_refresh(core, attempt->task);
}

void attempt_take_slot(Core *core, Attempt *attempt) {
    Batch *batch = task_batch(attempt->task);
    draw(core, attempt);
    batch->n_attempts++;
    if (batch->max_running > 0)
        queue_update_batch(core, batch);
}

void attempt_give_up_slot(Core *core, Attempt *attempt) {
    Batch *batch = task_batch(attempt->task);
    give_back(core, attempt);
    attempt->allocated = (Amounts){0};
    batch->n_attempts--;
    if (batch->max_running > 0)
        queue_update_batch(core, batch);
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

void core_attempt_running(Core *core, Attempt *attempt, const Instant *started) {
    attempt->running = true;
    attempt->provisional = false;
    if (started)
        attempt->started = *started;
    attempt_update(core, attempt);
    core_settle(core);
}

void core_attempt_exited(Core *core, Attempt *attempt) {
    attempt->exited = true;
    attempt_update(core, attempt);
}

void core_attempt_touch(Core *core, Attempt *attempt) {
    task_touch(core, attempt->task);
}

void attempt_set_cpus(Core *core, Attempt *attempt, uint64_t cpus) {
    attempt->cpus = cpus;
    attempt->cpus_capped = cpus > 0;
    attempt_add_effect(core, attempt, EFFECT_LIMIT);
    task_touch(core, attempt->task);
    attempt_update(core, attempt);
}

void attempt_set_paused(Core *core, Attempt *attempt, bool paused) {
    if (attempt->paused == paused)
        return;
    attempt->paused = paused;
    if (paused)
        attempt->paused_since = core->now.monotonic;
    else
        attempt->paused_for += saturating_sub(core->now.monotonic, attempt->paused_since);
    attempt_add_effect(core, attempt, EFFECT_FREEZE);
    task_touch(core, attempt->task);
    attempt_update(core, attempt);
}

/* Sends what its stop calls for, and sets the time of the next step. */
static void send_stop_signal(Core *core, Attempt *attempt) {
    attempt->deferred = false;
    if (attempt->stop == STOP_TERMINATE) {
        attempt_add_effect(core, attempt, EFFECT_TERMINATE);
        attempt->step_at = core->now.monotonic + attempt->grace;
    } else {
        attempt_add_effect(core, attempt, EFFECT_KILL);
        attempt->step_at = core->now.monotonic + KILL_INTERVAL;
        attempt->n_kills++;
    }
    attempt_set_paused(core, attempt, false);

    /* A call is stopped by stopping its worker. */
    if (attempt->executor_kind == EXECUTOR_ACTOR && attempt->partner &&
        !(attempt->effects & EFFECT_START))
        worker_restart(core, attempt->partner, attempt->stop, NULL);
}

void attempt_stop(Core *core, Attempt *attempt, Stop stop, usec_t grace) {
    Stop old = attempt->stop;
    attempt->stop = MAX(old, stop);
    if (stop == STOP_TERMINATE)
        attempt->grace = old == STOP_TERMINATE ? MIN(attempt->grace, grace) : grace;

    if (attempt->stop == STOP_SOFT) {
        attempt->released = true;
        attempt_add_effect(core, attempt, EFFECT_LIMIT);
        attempt_set_paused(core, attempt, false);
    } else if (attempt->deferred) {
        if (old <= STOP_SOFT)
            attempt->step_at = core->now.monotonic + core->policy.kill_delay;
    } else if (attempt->stop > old || attempt->stuck) {
        attempt->stuck = false;
        attempt->n_kills = 0;
        send_stop_signal(core, attempt);
    } else if (stop == STOP_TERMINATE && old == STOP_TERMINATE)
        attempt->step_at = MIN(attempt->step_at, core->now.monotonic + grace);

    task_touch(core, attempt->task);
    attempt_update(core, attempt);
}

void core_attempt_proceed(Core *core, Attempt *attempt) {
    if (!attempt->deferred)
        return;
    send_stop_signal(core, attempt);
    task_touch(core, attempt->task);
    attempt_update(core, attempt);
    core_settle(core);
}

void attempt_timer_due(Core *core, Attempt *attempt) {
    if (attempt->stop <= STOP_SOFT) {
        if (attempt->stop == STOP_NONE)
            attempt->stop_reason = REASON_TIMEOUT;
        attempt_stop(core, attempt, STOP_TERMINATE, attempt->task->spec->grace);
        return;
    }

    /* While others are still dying, it may only be waiting for its turn to be reaped. */
    bool kills_land =
        core->kill_landed_at > 0 && core->now.monotonic < core->kill_landed_at + KILL_INTERVAL;
    if (attempt->n_kills >= KILL_TRIES && kills_land)
        attempt->step_at = core->now.monotonic + KILL_INTERVAL;
    else if (attempt->n_kills >= KILL_TRIES) {
        attempt->stuck = true;
        attempt->step_at = USEC_INFINITY;
    } else {
        if (!attempt->deferred)
            attempt->stop = STOP_KILL;
        send_stop_signal(core, attempt);
    }
    task_touch(core, attempt->task);
    attempt_update(core, attempt);
}
