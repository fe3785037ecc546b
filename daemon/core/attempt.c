#include "daemon/core/attempt.h"

#include "daemon/core/actor.h"
#include "daemon/core/prefetch.h"
#include "daemon/core/ready.h"
#include "daemon/core/refresh.h"
#include "daemon/core/task.h"

#define KILL_INTERVAL (2 * USEC_PER_SEC)
#define KILL_TRIES 3
#define RESET_GRACE (100 * USEC_PER_MSEC)

/* Time spent paused does not count against a task's own limit. On a shared scheduler it counts
 * against `max-time` if the owner chose to pause, or they could hold resources for ever. */
static usec_t time_limit_at(const Core *core, const Attempt *attempt) {
    const Spec *spec = attempt->task->spec;
    usec_t limit = spec->need.time_limit, started = attempt->started.monotonic;
    if (limit == 0 || !attempt->running || attempt->exited || attempt->stop > STOP_SOFT ||
        executor_traits[attempt->executor_kind].is_remote)
        return USEC_INFINITY;
    usec_t at = attempt->paused ? USEC_INFINITY : started + attempt->paused_for + limit;
    if (core->policy.rules.shared && spec->queue->max.time > 0 &&
        !(attempt->paused && attempt->pause_is_excused))
        at = MIN(at, started + attempt->excused_for + MAX(limit, spec->queue->max.time));
    return at;
}

/* A warning that is as long as the limit comes half way, as the task has had no time to set up a
 * handler at its start. */
static usec_t warning_at(const Core *core, const Attempt *attempt) {
    const Spec *spec = attempt->task->spec;
    usec_t limit = spec->need.time_limit, end = time_limit_at(core, attempt);
    if (spec->signal == 0 || end == USEC_INFINITY || attempt->warned_of == limit || attempt->paused)
        return USEC_INFINITY;
    usec_t lead = warning_lead(spec->signal);
    return end - (lead < limit ? lead : limit / 2);
}

static usec_t yield_at(const Attempt *attempt) {
    return attempt->yielding != PREEMPT_NEVER && attempt->stop <= STOP_SOFT && !attempt->exited
               ? attempt->yield_at
               : USEC_INFINITY;
}

void attempt_update(Core *core, Attempt *attempt) {
    prefetch_check(core, attempt);
    attempt_reallocate(core, attempt);

    attempt->deadline = MIN(MIN(time_limit_at(core, attempt), warning_at(core, attempt)),
                            MIN(yield_at(attempt), attempt->step_at));
    if (attempt->deadline == USEC_INFINITY)
        heap_remove(&core->attempt_timers, &attempt->timer_node);
    else
        heap_put(&core->attempt_timers, &attempt->timer_node);
    task_refresh(core, attempt->task);
}

void core_attempt_exited(Core *core, Attempt *attempt) {
    attempt->exited = true;
    attempt_update(core, attempt);
}

void core_attempt_signalled(Attempt *attempt) {
    attempt->signals = attempt->main_signals = attempt->step_signals = 0;
}

void core_attempt_touch(Core *core, Attempt *attempt) {
    task_touch(core, attempt->task);
}

void core_attempt_note(Core *core, Attempt *attempt, const Dict *detail) {
    dict_update(&task_extra(attempt->task)->detail, detail);
    task_touch(core, attempt->task);
}

void attempt_set_cpus(Core *core, Attempt *attempt, uint64_t cpus) {
    attempt->cpus = cpus;
    attempt->cpus_capped = cpus > 0;
    attempt_add_effect(core, attempt, EFFECT_LIMIT);
    task_touch(core, attempt->task);
    attempt_update(core, attempt);
}

/* Ends one stretch of a pause, and begins the next. */
static void count_pause(const Core *core, Attempt *attempt) {
    usec_t length = saturating_sub(core->now.monotonic, attempt->paused_since);
    attempt->paused_for += attempt->paused ? length : 0;
    attempt->excused_for += attempt->paused && attempt->pause_is_excused ? length : 0;
    attempt->paused_since = core->now.monotonic;
}

void attempt_set_paused(Core *core, Attempt *attempt, bool paused) {
    if (attempt->paused == paused)
        return;
    count_pause(core, attempt);
    attempt->paused = paused;
    attempt->pause_is_excused = attempt->suspended && paused;
    core->n_suspended -= !paused && TAKE(attempt->suspended, false);
    attempt_add_effect(core, attempt, EFFECT_FREEZE);
    task_touch(core, attempt->task);
    attempt_update(core, attempt);
    if (attempt->executor_kind == EXECUTOR_WARM && attempt->partner)
        attempt_set_paused(core, attempt->partner, paused);
}

void attempt_excuse_pause(Core *core, Attempt *attempt, bool is_excused) {
    count_pause(core, attempt);
    attempt->pause_is_excused = is_excused;
    task_touch(core, attempt->task);
    attempt_update(core, attempt);
}

void attempt_signal(Core *core, Attempt *attempt, int signal, SignalTarget target) {
    assert(signal >= 1 && signal <= 64);
    uint64_t *due = target == SIGNAL_TO_MAIN    ? &attempt->main_signals
                    : target == SIGNAL_TO_STEPS ? &attempt->step_signals
                                                : &attempt->signals;
    *due |= UINT64_C(1) << (signal - 1);
    attempt_add_effect(core, attempt, EFFECT_SIGNAL);
}

void attempt_warn(Core *core, Attempt *attempt) {
    const Spec *spec = attempt->task->spec;
    attempt_signal(core, attempt, warning_signal(spec->signal),
                   signal_target_from_name(spec->signal_to, SIGNAL_TO_MAIN));
}

void attempt_yield(Core *core, Attempt *attempt) {
    if (attempt->yielding == PREEMPT_REQUEUE || attempt->stop != STOP_NONE) {
        attempt_mark_preempted(attempt);
        attempt_stop(core, attempt, STOP_TERMINATE, attempt->task->spec->grace);
        return;
    }
    /* While it is suspended, the task's `held` says that someone has paused it too. */
    attempt->yielding = PREEMPT_NEVER;
    attempt->task->held = attempt->paused;
    attempt->suspended = true;
    core->n_suspended++;
    attempt_set_paused(core, attempt, true);
    const Task *cause = core_find(core, attempt->victim_of);
    bool is_owners_choice = cause && task_batch(cause)->owner->uid == attempt->uid;
    attempt_excuse_pause(core, attempt, attempt->pause_is_excused && !is_owners_choice);
}

void attempt_mark_preempted(Attempt *attempt) {
    if (attempt->stop != STOP_NONE)
        return;
    attempt->stop_reason = REASON_PREEMPTED;
    attempt->stop_cause = attempt->victim_of;
    attempt->requeue = !task_batch(attempt->task)->foreground;
    attempt->task->held |= attempt->paused && !attempt->suspended;
}

/* Asks for SIGTERM or the kill, as `stop` says, and sets the time of the next step. */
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
    if (!executor_traits[attempt->executor_kind].runs_in_worker || !attempt->partner ||
        (attempt->effects & EFFECT_START))
        return;
    Attempt *worker = attempt->partner;
    if (attempt->executor_kind != EXECUTOR_WARM) {
        worker_restart(core, worker, attempt->stop, NULL);
        return;
    }
    if (worker->stop == STOP_NONE) {
        worker->stop_reason = REASON_CANCEL;
        worker->stop_message = xasprintf("its call, task %" PRIu64 ", was stopped", attempt->id);
    }
    attempt_stop(core, worker, attempt->stop, attempt->grace);
}

void attempt_stop(Core *core, Attempt *attempt, Stop stop, usec_t grace) {
    Stop old = attempt->stop;
    grace = MIN(grace, attempt->task->spec->queue->longest_grace);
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

void core_attempt_time_out(Core *core, Attempt *attempt, const char *message) {
    if (attempt->stop != STOP_NONE)
        return;
    attempt->stop_reason = REASON_TIMEOUT;
    attempt->stop_message = xstrdup(message);
    attempt_stop(core, attempt, STOP_TERMINATE, attempt->task->spec->grace);
}

static void running_timer_due(Core *core, Attempt *attempt) {
    usec_t now = core->now.monotonic;
    if (warning_at(core, attempt) <= now) {
        attempt->warned_of = attempt->task->spec->need.time_limit;
        attempt_warn(core, attempt);
        task_touch(core, attempt->task);
        attempt_update(core, attempt);
    } else if (yield_at(attempt) <= now)
        attempt_yield(core, attempt);
    else {
        if (attempt->stop == STOP_NONE)
            attempt->stop_reason = REASON_TIMEOUT;
        attempt_stop(core, attempt, STOP_TERMINATE, attempt->task->spec->grace);
    }
}

void attempt_timer_due(Core *core, Attempt *attempt) {
    if (attempt->stop <= STOP_SOFT) {
        running_timer_due(core, attempt);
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

void worker_restart(Core *core, Attempt *worker, Stop stop, const char *fault) {
    if (worker->stop == STOP_NONE) {
        worker->stop_reason = fault ? REASON_LOST : REASON_CANCEL;
        worker->stop_message = fault ? xstrdup(fault) : NULL;
        /* Under the protocol "task", no restarts means that its state is never lost unnoticed. */
        const Spec *spec = worker->task->spec;
        worker->requeue = !fault && (spec->restarts > 0 || spec_protocol(spec) != PROTOCOL_TASK);
    }
    attempt_stop(core, worker, stop, RESET_GRACE);
}

void attempt_proceed(Core *core, Attempt *attempt) {
    send_stop_signal(core, attempt);
    task_touch(core, attempt->task);
    attempt_update(core, attempt);
}
