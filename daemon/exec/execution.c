/* One attempt's way from its start to its end: inputs, executor, seal. */

#include "base/crash.h"
#include "daemon/core/attempt.h"
#include "daemon/exec/actor/calls.h"
#include "daemon/exec/start-request.h"
#include "daemon/loop/fd-reserve.h"

#define RETRY_DELAY (100 * USEC_PER_MSEC)

Flight *flight_new(Runner *runner, Attempt *attempt) {
    Flight *flight = attempt->run = xnew(Flight);
    flight->runner = runner;
    flight->attempt = attempt;
    list_append(&runner->flights, &flight->link);
    return flight;
}

void flight_free(Flight *flight) {
    flight->attempt->run = NULL;
    chore_forget(flight->chore, false);
    pipes_free(flight->pipes);
    timer_stop(&flight->retry);
    list_remove(&flight->link);
    list_remove(&flight->again);
    free(flight->message);
    dict_clear(&flight->detail);
    free(flight);
}

/* One that ended while no daemon ran is said to have run until it was last seen. */
static void complete_unseen(const Flight *flight, Outcome *outcome) {
    outcome->ended_at = MAX(flight->seen_at, flight->attempt->started.realtime);
    outcome->usage.cpu = MAX(outcome->usage.cpu, flight->seen_usage.cpu);
    outcome->usage.peak_memory = MAX(outcome->usage.peak_memory, flight->seen_usage.peak_memory);
}

static void end(Flight *flight, const Ending *reported) {
    Ending completed = *reported, *ending = &completed;
    if (ending->outcome.ended_at == ENDED_UNSEEN)
        complete_unseen(flight, &ending->outcome);
    flight->stage = STAGE_ENDED;
    if (ending->outcome.reason == REASON_EXIT)
        flight->spare = (FileKey){0};
    if (ending->outcome.reason == REASON_START)
        data_doubt_folders(flight->runner->config.data);
    core_attempt_ended(flight->runner->core, flight->attempt, ending);
}

void flight_fail(Flight *flight, Reason reason, const char *message) {
    bool unseen = flight->adopted && reason == REASON_LOST;
    const Outcome outcome = {
        .ended_at = unseen ? ENDED_UNSEEN : 0, .reason = reason, .exit_code = -1};
    end(flight, &(Ending){.outcome = outcome, .message = message});
}

static void on_retry_due(void *userdata) {
    Flight *flight = userdata;
    if (flight->attempt->task)
        runner_report_unstarted(flight->runner, flight->attempt);
}

void flight_fail_start(Flight *flight, int r, const Error *error) {
    if (!is_passing_shortage(r)) {
        flight_fail(flight, REASON_START, error->message);
        return;
    }
    flight->stage = STAGE_NEW;
    timer_start(&flight->retry, flight->runner->config.loop,
                clock_now(CLOCK_MONOTONIC) + RETRY_DELAY, on_retry_due, flight);
}

static bool is_called_off(const Attempt *attempt) {
    const Batch *batch = task_batch(attempt->task);
    return attempt->stop != STOP_NONE || (batch->foreground && !batch->attached) ||
           attempt_is_recalled(attempt);
}

void flight_abandon(Flight *flight) {
    flight->stage = STAGE_NEW;
    list_remove(&flight->again);
    core_attempt_abandoned(flight->runner->core, flight->attempt);
}

static void launch_worker(Flight *flight, Launch *launch) {
    int r = pipes_open(flight, launch);
    if (r < 0) {
        Error error;
        (void)error_set_errno(&error, r, "cannot make the worker's pipes");
        flight_fail_start(flight, r, &error);
        return;
    }
    Executor *executor = flight_executor(flight);
    executor->ops->start(executor, flight->attempt, launch);
    pipes_launched(launch);
    pipes_serve(flight->pipes); /* it has a call already if its first start came to nothing */
}

static void launch(Flight *flight) {
    const RunnerConfig *config = &flight->runner->config;
    Attempt *attempt = flight->attempt;
    Executor *executor = flight_executor(flight);
    const Area area = data_area(config->data, task_batch(attempt->task));
    _cleanup_(launch_plan_clear) LaunchPlan plan;
    launch_plan_init(&plan, flight->runner->core, attempt, &area,
                     config->location->kind == LOCATION_FOLDER ? config->location->state : NULL);
    if (plan.takes_spares &&
        (flight->spare.id > 0 || data_take_spare(config->data, attempt->uid, &flight->spare)))
        launch_plan_add_spares(&plan, &area, flight->spare);

    flight->stage = STAGE_HANDED;
    flight->leftovers =
        LEFT_DRAFT | (plan.has_logs ? LEFT_LOGS : 0) | (plan.has_inputs ? LEFT_INPUTS : 0);
    if (task_batch(attempt->task)->is_pool)
        launch_worker(flight, &plan.launch);
    else
        executor->ops->start(executor, attempt, &plan.launch);
    if (attempt->task && (attempt->signals | attempt->main_signals) != 0)
        flight_control(flight, EFFECT_SIGNAL);
}

static void on_staged(void *userdata, int r, _unused_ const Result *result, const Error *error) {
    Flight *flight = userdata;
    flight->chore = NULL;
    if (r == -ENODATA || is_called_off(flight->attempt))
        flight_abandon(flight);
    else if (r < 0)
        flight_fail(flight, REASON_START, error->message);
    else
        launch(flight);
}

void flight_start(Flight *flight) {
    Attempt *attempt = flight->attempt;
    Executor *executor = flight_executor(flight);
    crash_point("runner-before-start");
    if (attempt->place <= PLACE_REMOTE)
        data_check_folders(flight->runner->config.data, attempt);
    /* A line must reach the executor in order, so none of it can wait for a thread. */
    if (is_called_off(attempt) ||
        (attempt->provisional && !data_keep_folders_ready(flight->runner->config.data, attempt)))
        flight_abandon(flight);
    else if (!executor)
        flight_fail(flight, REASON_START, "this scheduler can no longer run tasks there");
    else if (attempt->place > PLACE_REMOTE) {
        flight->stage = STAGE_HANDED;
        executor->ops->start(executor, attempt, NULL);
    } else if ((flight->chore =
                    chore_stage(flight->runner->config.data, attempt, on_staged, flight)))
        flight->stage = STAGE_STAGING;
    else
        launch(flight);
}

void flight_control(Flight *flight, unsigned effects) {
    Attempt *attempt = flight->attempt;
    Executor *executor = flight_executor(flight);
    if (attempt->stop != STOP_NONE)
        chore_interrupt(flight->chore);
    if (flight->stage != STAGE_HANDED || !executor->ops->control)
        return;
    executor->ops->control(executor, attempt, effects);
    if (effects & EFFECT_SIGNAL)
        attempt->signals = attempt->main_signals = 0;
}

void runner_report_running(Runner *runner, Attempt *attempt, const Instant *started,
                           const int held[LAUNCH_HELD]) {
    core_attempt_running(runner->core, attempt, started);
    if (held && task_batch(attempt->task)->is_pool)
        pipes_adopt(attempt->run, held);
}

void runner_report_exited(Runner *runner, Attempt *attempt) {
    core_attempt_exited(runner->core, attempt);
}

static void keep_ending(Flight *flight, const Ending *ending) {
    flight->stage = STAGE_SEALING;
    flight->outcome = ending->outcome;
    flight->message = ending->message ? xstrdup(ending->message) : NULL;
    if (ending->detail)
        dict_assign(&flight->detail, ending->detail);
}

static Ending kept_ending(const Flight *flight) {
    return (Ending){flight->outcome, flight->message, &flight->detail, NULL};
}

void flight_await_seal(Flight *flight, Chore *chore) {
    keep_ending(flight, &(Ending){.outcome.reason = REASON_EXIT});
    flight->chore = chore;
    core_attempt_exited(flight->runner->core, flight->attempt);
}

static Flight *sealing_partner(const Flight *flight) {
    Flight *partner = flight->attempt->partner ? flight->attempt->partner->run : NULL;
    return partner && partner->stage == STAGE_SEALING ? partner : NULL;
}

void flight_on_sealed(void *userdata, int r, const Result *result, const Error *error) {
    Flight *flight = userdata, *ended_worker = sealing_partner(flight);
    const Attempt *attempt = flight->attempt;
    flight->chore = NULL;
    if (!attempt->task) { /* the core has ended the call itself */
        if (result)
            VECTOR_PUSH(&flight->runner->core->garbage,
                        (Garbage){attempt->id, attempt->uid, 0, attempt->number});
        return;
    }

    Ending ending = kept_ending(flight);
    ending.result = result;
    if (r < 0) {
        ending.outcome.reason = REASON_LOST;
        ending.message = error->message;
    } else
        flight->leftovers &= ~(unsigned)LEFT_DRAFT;
    if (r >= 0 && error->kind != ERROR_NONE)
        ending.message = error->message;
    end(flight, &ending);

    if (ended_worker) {
        ending = kept_ending(ended_worker);
        end(ended_worker, &ending);
    }
}

/* The core fails a worker's call along with it, so an answer that it gave must be in first. */
static void end_worker(Flight *flight, const Ending *ending) {
    pipes_drain(flight->pipes);
    pipes_free(TAKE_PTR(flight->pipes));
    if (sealing_partner(flight))
        keep_ending(flight, ending);
    else
        end(flight, ending);
}

static void end_with_success(Flight *flight, const Ending *ending) {
    flight->chore = chore_seal_draft(flight->runner->config.data, flight->attempt, flight->adopted,
                                     flight_on_sealed, flight);
    if (flight->chore) {
        keep_ending(flight, ending);
        core_attempt_exited(flight->runner->core, flight->attempt);
        return;
    }
    flight->leftovers &= ~(unsigned)LEFT_DRAFT;
    end(flight, ending);
}

void runner_report_ended(_unused_ Runner *runner, Attempt *attempt, const Ending *ending) {
    const Outcome *outcome = &ending->outcome;
    if (task_batch(attempt->task)->is_pool)
        end_worker(attempt->run, ending);
    else if (outcome->reason == REASON_EXIT && outcome->exit_code == 0 &&
             attempt->stop == STOP_NONE && attempt->place <= PLACE_REMOTE)
        end_with_success(attempt->run, ending);
    else
        end(attempt->run, ending);
}

void runner_report_unstarted(Runner *runner, Attempt *attempt) {
    Flight *flight = attempt->run;
    flight->adopted = false;
    pipes_free(TAKE_PTR(flight->pipes));
    if (is_called_off(attempt) || attempt->provisional) {
        flight_abandon(flight);
        return;
    }
    data_doubt_folders(runner->config.data); /* its log may have found no room */
    flight->stage = STAGE_NEW;
    list_append(&runner->unstarted, &flight->again);
    runner_wake(runner);
}

void runner_report_handle(Runner *runner, Attempt *attempt) {
    core_attempt_touch(runner->core, attempt);
}
