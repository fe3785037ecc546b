/* The end of an attempt, and what becomes of its task: done, failed, cancelled, or run again. */

#include <signal.h>

#include "daemon/core/accounting.h"
#include "daemon/core/actor.h"
#include "daemon/core/attempt.h"
#include "daemon/core/gpu-growth.h"
#include "daemon/core/growth.h"
#include "daemon/core/prefetch.h"
#include "daemon/core/profiles.h"
#include "daemon/core/result.h"
#include "daemon/core/task.h"
#include "daemon/core/waiter.h"

#define LONGEST_BACK_OFF (300 * USEC_PER_SEC)

/* `outcome` is NULL if it never began. */
static void detach(Core *core, Attempt *attempt, const Outcome *outcome) {
    Task *task = attempt->task;

    waiters_abandon(core, attempt);
    core->n_suspended -= attempt->suspended;
    attempt_give_up_slot(core, attempt);
    profile_end_attempt(core, attempt, outcome);
    heap_remove(&core->attempt_timers, &attempt->timer_node);
    list_remove(&attempt->link);
    list_remove(&attempt->worker_link);
    attempt->prefetched_to = NULL;
    core->n_remote -= executor_traits[attempt->executor_kind].is_remote;
    if (attempt->partner)
        TAKE_PTR(attempt->partner)->partner = NULL;
    attempt->task = NULL;
    task->attempt = NULL;

    attempt->effects = 0;
    attempt_add_effect(core, attempt, EFFECT_RELEASE);
    task_touch(core, task);
}

static void record_gpus(const Core *core, const Attempt *attempt, Task *task) {
    _cleanup_buffer_ Buffer uuids = {0};
    pool_list_gpus(&core->machine, attempt->gpu_mask, &uuids);
    if (uuids.size > 0)
        dict_add_list(&task_extra(task)->detail, "gpus", string_list_of(&uuids));
}

static void record_outcome(const Core *core, const Attempt *attempt, const Ending *ending,
                           Task *task) {
    Outcome *outcome = &task->outcome;
    *outcome = ending->outcome;
    if (outcome->started_at == 0 && !ending->is_up_to_date &&
        (attempt->running || attempt->stop == STOP_NONE))
        outcome->started_at = attempt->started.realtime;
    if (outcome->ended_at == 0)
        outcome->ended_at = core->now.realtime;
    outcome->ended_at = MAX(outcome->ended_at, outcome->started_at); /* the clock may have jumped */

    if (ending->detail && ending->detail->bytes.size > 0)
        dict_update(&task_extra(task)->detail, ending->detail);
    record_gpus(core, attempt, task);
    if (task->spec->mem_auto)
        describe_auto_memory(task->spec, attempt, &task_extra(task)->detail);
    if (task->spec->gpu_mem_auto)
        describe_auto_gpu_memory(core, task->spec, attempt, &task_extra(task)->detail);
    if (attempt->warned_of > 0)
        dict_add_bool(&task_extra(task)->detail, "warned", true);
    if (attempt->stop == STOP_NONE && attempt->stop_reason != REASON_PREEMPTED) {
        task_set_message(task, ending->message);
        return;
    }
    outcome->reason = attempt->stop_reason;
    task->cause = attempt->stop_cause;
    task_set_message(task, attempt->stop_message);
}

static bool is_retried(const Task *task, usec_t *ret_delay) {
    if (task_batch(task)->is_pool)
        return actor_restarts_worker(task, ret_delay);

    const Spec *spec = task->spec;
    usec_t longest = MAX(spec->retry_delay, LONGEST_BACK_OFF);
    *ret_delay = spec->retry_delay;
    for (unsigned i = 1; i < task->n_failures && *ret_delay < longest; i++)
        *ret_delay = MIN(*ret_delay * 2, longest);
    return task->outcome.reason != REASON_START && task->n_failures <= spec->retries;
}

static void decide(Core *core, const Attempt *attempt, const Ending *ending, Task *task) {
    const Outcome *outcome = &task->outcome;
    bool is_worker = task_batch(task)->is_pool;
    if (outcome->reason == REASON_EXIT && outcome->exit_code == 0 && !is_worker) {
        if (ending->result)
            result_set(core, task, ending->result);
        task_finish(core, task, STATE_DONE);
        return;
    }

    /* What a call gave with its error stays as its result, unless it runs again. */
    if (ending->result && spec_is_call(task->spec) && outcome->reason == REASON_EXIT)
        result_set(core, task, ending->result);
    else if (ending->result && !ending->result->embedded)
        VECTOR_PUSH(&core->garbage, (Garbage){attempt->id, attempt->uid, 0, attempt->number});
    if (task->extra && !list_is_empty(&task->extra->children))
        VECTOR_PUSH(&core->unsettled.parents, task);
    /* One that had to be killed may have been saving its state. */
    if (attempt->unneeded && !attempt->requeue && outcome->signal != SIGKILL) {
        task_finish_unneeded(core, task);
        return;
    }

    usec_t delay = 0;
    bool cancelled = outcome->reason == REASON_CANCEL || outcome->reason == REASON_HALT;
    bool is_at_fault = !cancelled && outcome->reason != REASON_PREEMPTED;
    bool has_grown = task_grow(core, task, attempt, ending);
    task->n_failures += is_at_fault && !has_grown;
    bool is_requeued = attempt->requeue && !task->spec->is_pool_worker;
    if (!has_grown && (is_at_fault ? !is_retried(task, &delay) : !is_requeued)) {
        task_finish(core, task, cancelled ? STATE_CANCELLED : STATE_FAILED);
        return;
    }

    if (is_worker && !task->dormant)
        ids_add(&core->events[EVENT_RESTARTED], attempt->id);
    if (cancelled && !is_worker)
        task->n_failures = 0;
    task_set_back_off(core, task, delay);
    task_reset(core, task);
}

static void conclude(Core *core, Attempt *attempt, const Ending *ending) {
    Task *task = attempt->task;
    if (attempt->yielding != PREEMPT_NEVER)
        attempt_mark_preempted(attempt);
    record_outcome(core, attempt, ending, task);
    prefetch_leave(core, attempt, &task->outcome);
    accounting_note_end(core, attempt);
    detach(core, attempt, &task->outcome);
    decide(core, attempt, ending, task);
}

static void fail_call(Core *core, Attempt *call, const Attempt *worker, const Ending *ending) {
    _cleanup_buffer_ Buffer message = {0};
    Outcome outcome = {
        .ended_at = ending->outcome.ended_at, .exit_code = -1, .reason = REASON_LOST};

    if (worker->stop == STOP_NONE ? worker->yielding != PREEMPT_NEVER
                                  : worker->stop_reason == REASON_PREEMPTED) {
        call->victim_of = worker->victim_of;
        attempt_mark_preempted(call);
    } else if (worker->stop_message)
        buffer_puts(&message, worker->stop_message);
    else if (worker->stop != STOP_NONE)
        buffer_puts(&message, "its worker was stopped");
    else if (call->executor_kind == EXECUTOR_WARM && ending->outcome.reason == REASON_OOM) {
        outcome.reason = REASON_OOM; /* the worker's limit is the call's */
        outcome.signal = ending->outcome.signal;
        outcome.usage.peak_memory = ending->outcome.usage.peak_memory;
        outcome.usage.needed_memory = ending->outcome.usage.needed_memory;
        if (ending->message)
            buffer_puts(&message, ending->message);
    } else {
        outcome.reason = ending->outcome.reason;
        outcome.signal = ending->outcome.signal;
        if (ending->outcome.exit_code > 0)
            outcome.exit_code = ending->outcome.exit_code;

        buffer_printf(&message, "its worker, task %" PRIu64 ", ended before it answered",
                      worker->id);
        if (ending->message)
            buffer_printf(&message, ": %s", ending->message);
        else if (outcome.signal > 0)
            buffer_printf(&message, ": signal %d", outcome.signal);
        else if (ending->outcome.exit_code >= 0)
            buffer_printf(&message, ": exit code %d", ending->outcome.exit_code);
        /* Such a call has no logs, and the worker's next attempt begins with empty ones. */
        if (spec_protocol(worker->task->spec) != PROTOCOL_TASK && outcome.reason != REASON_START)
            buffer_printf(&message,
                          "\nto see what it printed: cgsched logs --stderr --attempt %" PRIu32
                          " %" PRIu64,
                          worker->number, worker->id);
    }
    if (call->executor_kind == EXECUTOR_WARM)
        memcpy(outcome.usage.enforced, ending->outcome.usage.enforced, LIMIT_ON_COUNT);
    conclude(core, call, &(Ending){.outcome = outcome, .message = message.data});
}

static void abandon(Core *core, Attempt *attempt) {
    Task *task = attempt->task;
    attempt->running = false;
    task->n_attempts--;
    if (task->spec->is_pool_worker && attempt->stop == STOP_NONE) { /* it cannot queue */
        attempt->stop = STOP_KILL;
        attempt->stop_reason = REASON_CANCEL;
    }
    if (attempt->stop != STOP_NONE) {
        conclude(core, attempt, &(Ending){.outcome.exit_code = -1});
        return;
    }
    task->held |= attempt->paused && !attempt->suspended;
    prefetch_leave(core, attempt, NULL);
    detach(core, attempt, NULL);
    task_set_state(core, task, STATE_WAITING);
    task_unsettle(core, task);
}

static void abandon_prefetched_calls(Core *core, const Attempt *worker) {
    LIST_FOREACH (call, &worker->prefetched_calls, Attempt, worker_link)
        abandon(core, call);
}

/* The runner has given back those that certainly never began, so these may have. */
static void lose_prefetched_calls(Core *core, const Attempt *worker) {
    const Ending ending = {.outcome = {.exit_code = -1, .reason = REASON_LOST},
                           .message = "its worker ended, and may have begun it"};
    LIST_FOREACH (call, &worker->prefetched_calls, Attempt, worker_link) {
        if (call->effects & EFFECT_START)
            abandon(core, call);
        else
            conclude(core, call, &ending);
    }
}

void core_attempt_ended(Core *core, Attempt *attempt, const Ending *ending) {
    Attempt *partner = attempt->partner;
    if (attempt->stop == STOP_KILL)
        core->kill_landed_at = core->now.monotonic;
    if (partner && executor_traits[attempt->executor_kind].runs_in_worker)
        actor_call_ended(core, attempt, ending->outcome.reason == REASON_EXIT);
    else if (partner && (partner->effects & EFFECT_START))
        abandon(core, partner);
    else if (partner)
        fail_call(core, partner, attempt, ending);
    lose_prefetched_calls(core, attempt);

    conclude(core, attempt, ending);
    core_settle(core);
}

void core_attempt_abandoned(Core *core, Attempt *attempt) {
    /* Nothing that was to follow a call can have begun if that has not. */
    abandon_prefetched_calls(core, attempt);
    if (attempt->partner)
        abandon_prefetched_calls(core, attempt->partner);
    if (attempt->partner && !executor_traits[attempt->executor_kind].runs_in_worker)
        abandon(core, attempt->partner);
    else if (attempt->partner)
        actor_call_ended(core, attempt, false);
    abandon(core, attempt);
    core_settle(core);
}

void core_attempt_postponed(Core *core, Attempt *attempt, usec_t delay, const char *why) {
    task_set_back_off(core, attempt->task, delay);
    task_set_message(attempt->task, why);
    core_attempt_abandoned(core, attempt);
}
