#include "daemon/exec/execution.h"

#include "daemon/core/attempt.h"
#include "daemon/core/declared-files.h"
#include "daemon/core/growth.h"
#include "daemon/core/output.h"
#include "daemon/loop/fd-reserve.h"

#define RETRY_DELAY (100 * USEC_PER_MSEC)

/* The timer has done its job by waking the loop. */
static void on_wake(_unused_ void *userdata) {
}

void runner_wake(Runner *runner) {
    timer_start(&runner->wake, runner->config.loop, 0, on_wake, NULL);
}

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
    freshness_free(execution->freshness);
    child_kill(execution->note_writer);
    child_abandon(execution->note_writer);
    pipes_free(execution->pipes);
    timer_stop(&execution->retry);
    timer_stop(&execution->logs_timer);
    list_remove(&execution->link);
    list_remove(&execution->again);
    free(execution->message);
    dict_clear(&execution->detail);
    free(execution);
}

void execution_inspect(const Execution *execution, bool measure, Inspection *ret) {
    Executor *executor = execution_executor(execution);
    const char *obstacle = data_obstacle(execution->runner->config.data);
    if (execution->stage == STAGE_STAGING)
        dict_add_text(&ret->detail, "message", obstacle ?: "its inputs are being checked");
    else if (execution->stage == STAGE_SEALING) {
        const char *step = execution->freshness && !execution->file_job
                               ? "its outputs are being checked"
                               : "its result is being stored";
        dict_add_text(&ret->detail, "message", obstacle ?: step);
        ret->usage = execution->outcome.usage;
    } else if (execution->stage == STAGE_HANDED && executor && executor->ops->inspect)
        executor->ops->inspect(executor, execution->attempt, measure, ret);
}

/* An attempt that ended while no daemon ran counts as having run until it was last seen. */
static void complete_unseen(const Execution *execution, Outcome *outcome) {
    outcome->ended_at = MAX(execution->seen_at, execution->attempt->started.realtime);
    outcome->usage.cpu = MAX(outcome->usage.cpu, execution->seen_usage.cpu);
    outcome->usage.peak_memory = MAX(outcome->usage.peak_memory, execution->seen_usage.peak_memory);
    outcome->usage.needed_memory =
        MAX(outcome->usage.needed_memory, execution->seen_usage.needed_memory);
}

void execution_end(Execution *execution, const Ending *reported) {
    Ending completed = *reported, *ending = &completed;
    if (ending->outcome.ended_at == ENDED_UNSEEN)
        complete_unseen(execution, &ending->outcome);
    if (spec_is_call(execution->attempt->task->spec) && !ending->result &&
        ending->outcome.reason == REASON_EXIT && ending->outcome.exit_code == 0) {
        ending->outcome.reason = REASON_LOST;
        ending->outcome.exit_code = -1;
        ending->message = "its worker ended the call without an answer";
    }
    execution->stage = STAGE_ENDED;
    freshness_free(TAKE_PTR(execution->freshness));
    if (ending->outcome.reason == REASON_EXIT && !ending->is_up_to_date)
        execution->spare = (FileKey){0};
    if (ending->outcome.reason == REASON_START)
        data_doubt_folders(execution->runner->config.data);
    core_attempt_ended(execution->runner->core, execution->attempt, ending);
}

void execution_fail(Execution *execution, Reason reason, const char *message) {
    bool unseen = execution->adopted && reason == REASON_LOST;
    const Outcome outcome = {
        .ended_at = unseen ? ENDED_UNSEEN : 0, .reason = reason, .exit_code = -1};
    execution_end(execution, &(Ending){.outcome = outcome, .message = message});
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

bool execution_is_called_off(const Execution *execution) {
    const Attempt *attempt = execution->attempt;
    const Batch *batch = task_batch(attempt->task);
    return attempt->stop != STOP_NONE || (batch->foreground && !batch->attached) ||
           attempt_is_recalled(attempt);
}

void execution_abandon(Execution *execution) {
    execution->stage = STAGE_NEW;
    list_remove(&execution->again);
    freshness_free(TAKE_PTR(execution->freshness));
    core_attempt_abandoned(execution->runner->core, execution->attempt);
}

void execution_keep_ending(Execution *execution, const Ending *ending) {
    execution->stage = STAGE_SEALING;
    execution->outcome = ending->outcome;
    execution->passed_own_limit = ending->passed_own_limit;
    execution->passed_gpu_limit = ending->passed_gpu_limit;
    execution->is_up_to_date = ending->is_up_to_date;
    free(TAKE(execution->message, ending->message ? xstrdup(ending->message) : NULL));
    if (ending->detail && ending->detail != &execution->detail)
        dict_assign(&execution->detail, ending->detail);
}

static Ending kept_ending(const Execution *execution) {
    return (Ending){execution->outcome,
                    execution->message,
                    &execution->detail,
                    NULL,
                    execution->passed_own_limit,
                    execution->passed_gpu_limit,
                    false,
                    execution->is_up_to_date};
}

static void on_recorded(void *userdata, const FreshnessReply *reply) {
    Execution *execution = userdata;
    _cleanup_free_ char *message = NULL;
    Ending ending = kept_ending(execution);
    ending.result = execution->has_result ? &execution->result : NULL;
    dict_add_text(&execution->detail, "unrecorded", reply->doubt);
    if (reply->error) {
        ending.outcome.reason = REASON_OUTPUT;
        ending.message = message = xasprintf("it exited with code 0, but %s", reply->error);
    }
    execution_end(execution, &ending);
}

/* Ends an attempt whose result, if it has one, is sealed. Its outputs are checked first. */
static void end_sealed(Execution *execution, const Ending *ending) {
    Attempt *attempt = execution->attempt;
    if (!execution->freshness || ending->is_up_to_date || ending->outcome.reason != REASON_EXIT ||
        attempt->stop != STOP_NONE) {
        execution_end(execution, ending);
        return;
    }
    freshness_record(execution->freshness, ending, execution->adopted, on_recorded, execution);
    execution->has_result = ending->result != NULL;
    if (ending->result)
        execution->result = *ending->result;
    execution_keep_ending(execution, ending);
    core_attempt_exited(execution->runner->core, attempt);
}

void execution_await_seal(Execution *execution, FileJob *file_job) {
    execution_keep_ending(execution, &(Ending){.outcome.reason = REASON_EXIT});
    execution->file_job = file_job;
    core_attempt_exited(execution->runner->core, execution->attempt);
}

Execution *execution_sealing_partner(const Execution *execution) {
    Execution *partner = execution->attempt->partner ? execution->attempt->partner->run : NULL;
    return partner && partner->stage == STAGE_SEALING ? partner : NULL;
}

void execution_on_sealed(void *userdata, int r, const Result *result, const Error *error) {
    Execution *execution = userdata, *ended_worker = execution_sealing_partner(execution);
    const Attempt *attempt = execution->attempt;
    execution->file_job = NULL;
    if (!attempt->task) { /* the core has ended the call itself */
        if (result)
            core_add_unused_result(execution->runner->core, attempt->id, attempt->uid,
                                   attempt->number);
        return;
    }

    Ending ending = kept_ending(execution);
    ending.result = result;
    if (r < 0) {
        ending.outcome.reason = error->kind == ERROR_LIMIT ? REASON_QUOTA : REASON_LOST;
        ending.message = error->message;
    } else
        execution->leftovers &= ~(unsigned)LEFT_DRAFT;
    if (r >= 0 && error->kind != ERROR_NONE)
        ending.message = error->message;
    end_sealed(execution, &ending);

    if (ended_worker) {
        ending = kept_ending(ended_worker);
        execution_end(ended_worker, &ending);
    }
}

void execution_seal_and_end(Execution *execution, const Ending *ending) {
    execution->file_job = file_job_seal_draft(execution->runner->config.data, execution->attempt,
                                              execution->adopted, execution_on_sealed, execution);
    if (execution->file_job) {
        execution_keep_ending(execution, ending);
        core_attempt_exited(execution->runner->core, execution->attempt);
        return;
    }
    execution->leftovers &= ~(unsigned)LEFT_DRAFT;
    end_sealed(execution, ending);
}

const Attempt *execution_hold_outputs(Execution *execution) {
    Runner *runner = execution->runner;
    const Attempt *rival = NULL;
    if (!execution->freshness && spec_declares_files(execution->attempt->task->spec))
        execution->freshness = freshness_new(&runner->config, runner->executors[EXECUTOR_LOCAL],
                                             &runner->outputs, execution->attempt, &rival);
    return rival;
}

/* The check has left the earlier result as this attempt's draft. */
void execution_end_up_to_date(Execution *execution, TaskId earlier) {
    _cleanup_dict_ Dict detail = {0};
    _cleanup_free_ char *message =
        xasprintf("up to date: nothing has changed since task %" PRIu64 " ran", earlier);
    dict_add_uint(&detail, "up_to_date", earlier);
    execution->leftovers |= LEFT_DRAFT | LEFT_LOGS;
    execution_seal_and_end(execution, &(Ending){.outcome.reason = REASON_EXIT,
                                                .message = message,
                                                .detail = &detail,
                                                .is_up_to_date = true});
}

void runner_report_unstarted(Runner *runner, Attempt *attempt) {
    Execution *execution = attempt->run;
    execution->adopted = false;
    pipes_free(TAKE_PTR(execution->pipes));
    if (execution_is_called_off(execution) || attempt->provisional) {
        execution_abandon(execution);
        return;
    }
    data_doubt_folders(runner->config.data); /* its log may have found no room */
    execution->stage = STAGE_NEW;
    list_append(&runner->unstarted, &execution->again);
    runner_wake(runner);
}

void runner_report_measured(Runner *runner, Attempt *attempt, uint64_t needed_memory) {
    core_attempt_measured(runner->core, attempt, needed_memory);
}

void runner_report_handle(Runner *runner, Attempt *attempt) {
    core_attempt_touch(runner->core, attempt);
}

void runner_report_exited(Runner *runner, Attempt *attempt) {
    core_attempt_exited(runner->core, attempt);
}
