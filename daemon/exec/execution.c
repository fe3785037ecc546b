/* One attempt's way from its start to its end: inputs, executor, seal. */

#include "base/crash.h"
#include "daemon/core/attempt.h"
#include "daemon/exec/actor/calls.h"
#include "daemon/exec/start-request.h"
#include "daemon/loop/fd-reserve.h"

#define RETRY_DELAY (100 * USEC_PER_MSEC)

Execution *execution_new(Runner *runner, Attempt *attempt) {
    Execution *execution = attempt->run = xnew(Execution);
    execution->runner = runner;
    execution->attempt = attempt;
    list_append(&runner->executions, &execution->link);
    return execution;
}

void execution_free(Execution *execution) {
    execution->attempt->run = NULL;
    file_job_forget(execution->file_job, false);
    pipes_free(execution->pipes);
    timer_stop(&execution->retry);
    list_remove(&execution->link);
    list_remove(&execution->again);
    free(execution->message);
    dict_clear(&execution->detail);
    free(execution);
}

/* One that ended while no daemon ran is said to have run until it was last seen. */
static void complete_unseen(const Execution *execution, Outcome *outcome) {
    outcome->ended_at = MAX(execution->seen_at, execution->attempt->started.realtime);
    outcome->usage.cpu = MAX(outcome->usage.cpu, execution->seen_usage.cpu);
    outcome->usage.peak_memory = MAX(outcome->usage.peak_memory, execution->seen_usage.peak_memory);
}

static void end(Execution *execution, const Ending *reported) {
    Ending completed = *reported, *ending = &completed;
    if (ending->outcome.ended_at == ENDED_UNSEEN)
        complete_unseen(execution, &ending->outcome);
    execution->stage = STAGE_ENDED;
    if (ending->outcome.reason == REASON_EXIT)
        execution->spare = (FileKey){0};
    if (ending->outcome.reason == REASON_START)
        data_doubt_folders(execution->runner->config.data);
    core_attempt_ended(execution->runner->core, execution->attempt, ending);
}

void execution_fail(Execution *execution, Reason reason, const char *message) {
    bool unseen = execution->adopted && reason == REASON_LOST;
    const Outcome outcome = {
        .ended_at = unseen ? ENDED_UNSEEN : 0, .reason = reason, .exit_code = -1};
    end(execution, &(Ending){.outcome = outcome, .message = message});
}

static void on_retry_due(void *userdata) {
    Execution *execution = userdata;
    if (execution->attempt->task)
        runner_report_unstarted(execution->runner, execution->attempt);
}

void execution_fail_start(Execution *execution, int r, const Error *error) {
    if (!is_passing_shortage(r)) {
        execution_fail(execution, REASON_START, error->message);
        return;
    }
    execution->stage = STAGE_NEW;
    timer_start(&execution->retry, execution->runner->config.loop,
                clock_now(CLOCK_MONOTONIC) + RETRY_DELAY, on_retry_due, execution);
}

static bool is_called_off(const Attempt *attempt) {
    const Batch *batch = task_batch(attempt->task);
    return attempt->stop != STOP_NONE || (batch->foreground && !batch->attached) ||
           attempt_is_recalled(attempt);
}

void execution_abandon(Execution *execution) {
    execution->stage = STAGE_NEW;
    list_remove(&execution->again);
    core_attempt_abandoned(execution->runner->core, execution->attempt);
}

static void start_worker(Execution *execution, StartRequest *start_request) {
    int r = pipes_open(execution, start_request);
    if (r < 0) {
        Error error;
        (void)error_set_errno(&error, r, "cannot make the worker's pipes");
        execution_fail_start(execution, r, &error);
        return;
    }
    Executor *executor = execution_executor(execution);
    executor->ops->start(executor, execution->attempt, start_request);
    pipes_handed_over(start_request);
    pipes_serve(execution->pipes); /* it has a call already if its first start came to nothing */
}

static void hand_to_executor(Execution *execution) {
    const RunnerConfig *config = &execution->runner->config;
    Attempt *attempt = execution->attempt;
    Executor *executor = execution_executor(execution);
    const UserFolder user_folder = data_user_folder(config->data, task_batch(attempt->task));
    _cleanup_(start_plan_clear) StartPlan plan;
    start_plan_init(&plan, execution->runner->core, attempt, &user_folder,
                    config->location->kind == LOCATION_FOLDER ? config->location->state : NULL);
    if (plan.takes_spares &&
        (execution->spare.id > 0 || data_take_spare(config->data, attempt->uid, &execution->spare)))
        start_plan_add_spares(&plan, &user_folder, execution->spare);

    execution->stage = STAGE_HANDED;
    execution->leftovers =
        LEFT_DRAFT | (plan.has_logs ? LEFT_LOGS : 0) | (plan.has_inputs ? LEFT_INPUTS : 0);
    if (task_batch(attempt->task)->is_pool)
        start_worker(execution, &plan.start_request);
    else
        executor->ops->start(executor, attempt, &plan.start_request);
    if (attempt->task && (attempt->signals | attempt->main_signals) != 0)
        execution_control(execution, EFFECT_SIGNAL);
}

static void on_staged(void *userdata, int r, _unused_ const Result *result, const Error *error) {
    Execution *execution = userdata;
    execution->file_job = NULL;
    if (r == -ENODATA || is_called_off(execution->attempt))
        execution_abandon(execution);
    else if (r < 0)
        execution_fail(execution, REASON_START, error->message);
    else
        hand_to_executor(execution);
}

void execution_start(Execution *execution) {
    Attempt *attempt = execution->attempt;
    Executor *executor = execution_executor(execution);
    crash_point("runner-before-start");
    if (attempt->executor_kind <= EXECUTOR_REMOTE)
        data_check_folders(execution->runner->config.data, attempt);
    /* A line must reach the executor in order, so none of it can wait for a thread. */
    if (is_called_off(attempt) ||
        (attempt->provisional && !data_keep_folders_ready(execution->runner->config.data, attempt)))
        execution_abandon(execution);
    else if (!executor)
        execution_fail(execution, REASON_START, "this scheduler can no longer run tasks there");
    else if (attempt->executor_kind > EXECUTOR_REMOTE) {
        execution->stage = STAGE_HANDED;
        executor->ops->start(executor, attempt, NULL);
    } else if ((execution->file_job =
                    file_job_stage(execution->runner->config.data, attempt, on_staged, execution)))
        execution->stage = STAGE_STAGING;
    else
        hand_to_executor(execution);
}

void execution_control(Execution *execution, unsigned effects) {
    Attempt *attempt = execution->attempt;
    Executor *executor = execution_executor(execution);
    if (attempt->stop != STOP_NONE)
        file_job_interrupt(execution->file_job);
    if (execution->stage != STAGE_HANDED || !executor->ops->control)
        return;
    executor->ops->control(executor, attempt, effects);
    if (effects & EFFECT_SIGNAL)
        attempt->signals = attempt->main_signals = 0;
}

void runner_report_running(Runner *runner, Attempt *attempt, const Instant *started,
                           const int held[START_HELD]) {
    core_attempt_running(runner->core, attempt, started);
    if (held && task_batch(attempt->task)->is_pool)
        pipes_adopt(attempt->run, held);
}

void runner_report_exited(Runner *runner, Attempt *attempt) {
    core_attempt_exited(runner->core, attempt);
}

static void keep_ending(Execution *execution, const Ending *ending) {
    execution->stage = STAGE_SEALING;
    execution->outcome = ending->outcome;
    execution->message = ending->message ? xstrdup(ending->message) : NULL;
    if (ending->detail)
        dict_assign(&execution->detail, ending->detail);
}

static Ending kept_ending(const Execution *execution) {
    return (Ending){execution->outcome, execution->message, &execution->detail, NULL};
}

void execution_await_seal(Execution *execution, FileJob *file_job) {
    keep_ending(execution, &(Ending){.outcome.reason = REASON_EXIT});
    execution->file_job = file_job;
    core_attempt_exited(execution->runner->core, execution->attempt);
}

static Execution *sealing_partner(const Execution *execution) {
    Execution *partner = execution->attempt->partner ? execution->attempt->partner->run : NULL;
    return partner && partner->stage == STAGE_SEALING ? partner : NULL;
}

void execution_on_sealed(void *userdata, int r, const Result *result, const Error *error) {
    Execution *execution = userdata, *ended_worker = sealing_partner(execution);
    const Attempt *attempt = execution->attempt;
    execution->file_job = NULL;
    if (!attempt->task) { /* the core has ended the call itself */
        if (result)
            VECTOR_PUSH(&execution->runner->core->garbage,
                        (Garbage){attempt->id, attempt->uid, 0, attempt->number});
        return;
    }

    Ending ending = kept_ending(execution);
    ending.result = result;
    if (r < 0) {
        ending.outcome.reason = REASON_LOST;
        ending.message = error->message;
    } else
        execution->leftovers &= ~(unsigned)LEFT_DRAFT;
    if (r >= 0 && error->kind != ERROR_NONE)
        ending.message = error->message;
    end(execution, &ending);

    if (ended_worker) {
        ending = kept_ending(ended_worker);
        end(ended_worker, &ending);
    }
}

/* The core fails a worker's call along with it, so an answer that it gave must be in first. */
static void end_worker(Execution *execution, const Ending *ending) {
    pipes_drain(execution->pipes);
    pipes_free(TAKE_PTR(execution->pipes));
    if (sealing_partner(execution))
        keep_ending(execution, ending);
    else
        end(execution, ending);
}

static void end_with_success(Execution *execution, const Ending *ending) {
    execution->file_job = file_job_seal_draft(execution->runner->config.data, execution->attempt,
                                              execution->adopted, execution_on_sealed, execution);
    if (execution->file_job) {
        keep_ending(execution, ending);
        core_attempt_exited(execution->runner->core, execution->attempt);
        return;
    }
    execution->leftovers &= ~(unsigned)LEFT_DRAFT;
    end(execution, ending);
}

void runner_report_ended(_unused_ Runner *runner, Attempt *attempt, const Ending *ending) {
    const Outcome *outcome = &ending->outcome;
    if (task_batch(attempt->task)->is_pool)
        end_worker(attempt->run, ending);
    else if (outcome->reason == REASON_EXIT && outcome->exit_code == 0 &&
             attempt->stop == STOP_NONE && attempt->executor_kind <= EXECUTOR_REMOTE)
        end_with_success(attempt->run, ending);
    else
        end(attempt->run, ending);
}

void runner_report_unstarted(Runner *runner, Attempt *attempt) {
    Execution *execution = attempt->run;
    execution->adopted = false;
    pipes_free(TAKE_PTR(execution->pipes));
    if (is_called_off(attempt) || attempt->provisional) {
        execution_abandon(execution);
        return;
    }
    data_doubt_folders(runner->config.data); /* its log may have found no room */
    execution->stage = STAGE_NEW;
    list_append(&runner->unstarted, &execution->again);
    runner_wake(runner);
}

void runner_report_handle(Runner *runner, Attempt *attempt) {
    core_attempt_touch(runner->core, attempt);
}
