#include "daemon/exec/execution.h"

#include "base/text.h"
#include "daemon/core/attempt.h"
#include "daemon/core/growth.h"
#include "daemon/core/output.h"
#include "daemon/loop/fd-reserve.h"

#define RETRY_DELAY (100 * USEC_PER_MSEC)
/* A call's answer up to this size lives in the store and in memory, and needs no sync of its own.
 */
#define MOST_EMBEDDED 4096
#define LONGEST_ERROR 900 /* bytes of a worker's error that go into the call's message */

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
    pipes_free(execution->pipes);
    timer_stop(&execution->retry);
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
        dict_add_text(&ret->detail, "message", obstacle ?: "its result is being stored");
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

bool execution_is_called_off(const Execution *execution) {
    const Attempt *attempt = execution->attempt;
    const Batch *batch = task_batch(attempt->task);
    return attempt->stop != STOP_NONE || (batch->foreground && !batch->attached) ||
           attempt_is_recalled(attempt);
}

void execution_abandon(Execution *execution) {
    execution->stage = STAGE_NEW;
    list_remove(&execution->again);
    core_attempt_abandoned(execution->runner->core, execution->attempt);
}

static void keep_ending(Execution *execution, const Ending *ending) {
    execution->stage = STAGE_SEALING;
    execution->outcome = ending->outcome;
    execution->passed_own_limit = ending->passed_own_limit;
    execution->passed_gpu_limit = ending->passed_gpu_limit;
    execution->message = ending->message ? xstrdup(ending->message) : NULL;
    if (ending->detail)
        dict_assign(&execution->detail, ending->detail);
}

static Ending kept_ending(const Execution *execution) {
    return (Ending){execution->outcome,
                    execution->message,
                    &execution->detail,
                    NULL,
                    execution->passed_own_limit,
                    execution->passed_gpu_limit,
                    false};
}

void execution_await_seal(Execution *execution, FileJob *file_job) {
    keep_ending(execution, &(Ending){.outcome.reason = REASON_EXIT});
    execution->file_job = file_job;
    core_attempt_exited(execution->runner->core, execution->attempt);
}

/* A worker's call, or a call's worker, if that is in STAGE_SEALING. */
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
    end(execution, &ending);

    if (ended_worker) {
        ending = kept_ending(ended_worker);
        end(ended_worker, &ending);
    }
}

/* When a worker ends, the core fails its call too. So an answer that is still in the pipe is
 * read first, and the worker's end waits until that answer is sealed. */
static void end_worker(Execution *execution, const Ending *ending) {
    Attempt *unread_call = pipes_drain(execution->pipes);
    if (unread_call)
        execution_abandon(unread_call->run);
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
             attempt->stop == STOP_NONE && executor_traits[attempt->executor_kind].runs_command)
        end_with_success(attempt->run, ending);
    else
        end(attempt->run, ending);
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

/* Ends an actor's call with its worker's answer. */
static void on_answer(Attempt *call, Answer *answer) {
    Execution *execution = call->run;
    Runner *runner = execution->runner;
    Buffer *bytes = &answer->bytes;
    Ending ending = {.outcome.reason = REASON_EXIT};
    must(buffer_status(bytes));

    if (answer->failed) {
        _cleanup_buffer_ Buffer message = {0};
        buffer_puts(&message, "the worker answered with an error: ");
        text_append_utf8(&message, buffer_string(bytes), MIN(bytes->size, LONGEST_ERROR));
        ending.outcome.exit_code = EXIT_FAILURE;
        ending.message = buffer_string(&message);
        runner_report_ended(runner, call, &ending);
    } else if (bytes->size > MIN(MOST_EMBEDDED,
                                 ledger_room(&task_batch(call->task)->owner->ledger, QUOTA_MEMORY)))
        execution_await_seal(execution, file_job_seal_bytes(runner->config.data, call, bytes,
                                                            execution_on_sealed, execution));
    else {
        ending.result = &(Result){
            .size = bytes->size,
            .checksum = data_checksum(bytes->data, bytes->size),
            .bytes = *bytes,
            .embedded = true,
        };
        runner_report_ended(runner, call, &ending);
    }
}

static Attempt *due_call(const Attempt *worker) {
    Attempt *call = worker->partner;
    const Execution *execution = call ? call->run : NULL;
    return execution && execution->stage == STAGE_HANDED ? call : NULL;
}

static PipesConfig pipes_config(const Execution *worker) {
    const Runner *runner = worker->runner;
    return (PipesConfig){runner->config.loop, runner->core, worker->attempt, due_call, on_answer};
}

int execution_open_pipes(Execution *worker, StartRequest *start_request) {
    static_assert(PIPES_HELD == START_HELD, "the keeper must hold all that pipes_adopt() needs");
    const PipesConfig config = pipes_config(worker);
    start_request->paths[STDOUT_FILENO] = NULL;
    return pipes_open(&config, start_request->fds, start_request->held, &worker->pipes);
}

void execution_close_worker_fds(const StartRequest *start_request) {
    pipes_close_unused(start_request->fds, start_request->held);
}

void execution_send_call(Execution *worker) {
    Error error;
    if (pipes_serve(worker->pipes, &error) < 0)
        execution_fail(due_call(worker->attempt)->run, REASON_START, error.message);
}

/* Goes on with the call that an earlier daemon was making. If that is impossible, the call is lost
 * and the worker is restarted. */
static void adopt_pipes(Execution *worker, const int held[START_HELD]) {
    const PipesConfig config = pipes_config(worker);
    int r = pipes_adopt(&config, held, &worker->pipes);
    if (r >= 0 && !pipes_were_interrupted(worker->pipes)) {
        execution_send_call(worker);
        return;
    }

    pipes_free(TAKE_PTR(worker->pipes));
    Attempt *call = due_call(worker->attempt);
    if (call)
        execution_fail(call->run, REASON_LOST,
                       r < 0 ? "the keeper died, and its worker's pipes went with it"
                             : "the daemon died in the middle of talking to its worker");
    core_worker_reset(worker->runner->core, worker->attempt);
}

void runner_report_running(Runner *runner, Attempt *attempt, const Instant *started,
                           const int held[START_HELD]) {
    core_attempt_running(runner->core, attempt, started);
    if (held && task_batch(attempt->task)->is_pool)
        adopt_pipes(attempt->run, held);
}

void runner_report_exited(Runner *runner, Attempt *attempt) {
    core_attempt_exited(runner->core, attempt);
}
