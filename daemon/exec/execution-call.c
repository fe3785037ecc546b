#include "daemon/exec/execution-call.h"

#include "base/text.h"
#include "daemon/core/attempt.h"
#include "daemon/core/call-prefetch.h"
#include "daemon/core/graph.h"
#include "daemon/files/spare-logs.h"

/* How long a call runs before its output can be followed. */
#define FIRST_LOGS_DELAY (10 * USEC_PER_MSEC)
#define LONGEST_LOGS_DELAY USEC_PER_SEC

/* Returns false if it should be tried again. */
static bool link_logs(Execution *call) {
    const Attempt *attempt = call->attempt;
    if (call->stage != STAGE_HANDED || !attempt->partner || !spec_has_files(attempt->task->spec))
        return true;
    call->leftovers |= LEFT_LOGS;
    return spare_logs_link(call->runner->config.data, attempt);
}

static void on_logs_due(void *call);

static void link_logs_later(Execution *call) {
    call->logs_delay = MIN(MAX(2 * call->logs_delay, FIRST_LOGS_DELAY), LONGEST_LOGS_DELAY);
    timer_start(&call->logs_timer, call->runner->config.loop,
                call->runner->core->now.monotonic + call->logs_delay, on_logs_due, call);
}

static void on_logs_due(void *call) {
    if (!link_logs(call))
        link_logs_later(call);
}

/* When a worker ends, the core fails its call too. So an answer that is still in the pipe is
 * read first, and the worker's end waits until that answer is sealed. */
void execution_end_worker(Execution *execution, const Ending *ending) {
    Attempt *unread_call = pipes_drain(execution->pipes);
    Attempt *call = execution->attempt->partner;
    Execution *unsent = call ? call->run : NULL;
    if (unsent && unsent->stage == STAGE_STAGING && ending->outcome.reason != REASON_START &&
        execution->has_answered) {
        file_job_forget(TAKE_PTR(unsent->file_job), false);
        unread_call = call;
    }
    if (unread_call)
        execution_abandon(unread_call->run);
    else if (call && call->run)
        (void)link_logs(call->run);
    pipes_free(TAKE_PTR(execution->pipes));
    if (execution_sealing_partner(execution))
        execution_keep_ending(execution, ending);
    else
        execution_end(execution, ending);
}

/* Ends a call with its worker's answer. */
static void end_call(Execution *execution, Answer *answer, Ending *ending) {
    Runner *runner = execution->runner;
    Attempt *call = execution->attempt;
    Data *data = runner->config.data;
    Buffer *bytes = &answer->bytes;
    const Ledger *ledger = &task_batch(call->task)->owner->ledger;
    if (answer->in_file)
        execution->file_job =
            file_job_seal_draft(data, call, execution->adopted, execution_on_sealed, execution);
    else if (answer->next == 0 &&
             bytes->size > MIN(MOST_EMBEDDED, ledger_room(ledger, QUOTA_MEMORY)))
        execution->file_job =
            file_job_seal_bytes(data, call, bytes, execution_on_sealed, execution);
    if (execution->file_job) {
        execution_keep_ending(execution, ending);
        core_attempt_exited(runner->core, call);
        return;
    }

    const Result result = {.size = bytes->size,
                           .checksum = data_checksum(bytes->data, bytes->size),
                           .bytes = *bytes,
                           .embedded = true};
    Ending completed = *ending;
    if (!answer->in_file && (!answer->failed || bytes->size > 0))
        completed.result = &result;
    execution_end(execution, &completed);
}

static void on_answer(Attempt *call, Answer *answer) {
    Execution *execution = call->run;
    Attempt *worker = call->partner;
    /* A pool's call that is being stopped ends with its worker, once its whole tree has gone. */
    if (call->executor_kind == EXECUTOR_WARM && call->stop > STOP_SOFT && worker->stop > STOP_SOFT)
        return;
    must(buffer_status(&answer->bytes));
    ((Execution *)worker->run)->has_answered = true;

    _cleanup_buffer_ Buffer message = {0};
    Ending ending = {.outcome = {.reason = REASON_EXIT, .usage.cpu = answer->cpu}};
    if (answer->failed) {
        if (!call->task->spec->protocol)
            buffer_puts(&message, "the worker answered with an error: ");
        text_append_utf8(&message, buffer_string(&answer->error),
                         MIN(answer->error.size, LONGEST_CALL_ERROR));
        ending.outcome.exit_code = EXIT_FAILURE;
        ending.message = buffer_string(&message);
    }
    if (call->executor_kind == EXECUTOR_WARM) {
        Inspection inspection = {0};
        execution_inspect(worker->run, false, &inspection);
        memcpy(ending.outcome.usage.enforced, inspection.usage.enforced, LIMIT_ON_COUNT);
        dict_clear(&inspection.detail);
    }
    if (answer->printed)
        execution->leftovers |= LEFT_LOGS;
    if (!answer->in_file)
        execution->leftovers &= ~(unsigned)LEFT_DRAFT;
    end_call(execution, answer, &ending);
    if (answer->is_last)
        core_worker_retire(execution->runner->core, worker);
}

static void describe_files(const Attempt *call, Dict *frame) {
    static const struct {
        const char *key;
        FileKind kind;
    } files[] = {{"stdout", FILE_STDOUT},
                 {"stderr", FILE_STDERR},
                 {"result", FILE_DRAFT},
                 {"inputs", FILE_INPUTS}};
    Execution *execution = call->run;
    const UserFolder user_folder =
        data_user_folder(execution->runner->config.data, task_batch(call->task));
    _cleanup_ids_ Ids inputs = {0};
    graph_prerequisites(call->task, EDGES_INPUT, &inputs);
    if (call->partner) { /* prefetched calls have the same spares */
        _cleanup_free_ char *spares =
            spare_logs_folder(execution->runner->config.data, call->partner);
        dict_add_string(frame, "spares", spares);
        link_logs_later(execution);
    }
    execution->leftovers |= LEFT_DRAFT | (inputs.n > 0 ? LEFT_INPUTS : 0);
    for (size_t i = 0; i < ELEMENTSOF(files) - (inputs.n == 0); i++) {
        _cleanup_free_ char *path =
            user_folder_path(&user_folder, files[i].kind, (FileKey){call->id, call->number});
        dict_add_string(frame, files[i].key, path);
    }
}

static Attempt *due_call(const Attempt *worker) {
    Attempt *call = worker->partner;
    const Execution *execution = call ? call->run : NULL;
    return execution && execution->stage == STAGE_HANDED ? call : NULL;
}

static void give_back(Attempt *call) {
    execution_abandon(call->run);
}

static void promote(Attempt *call) {
    Execution *execution = call->run;
    execution->stage = STAGE_HANDED;
    core_call_promote(execution->runner->core, call);
    link_logs_later(execution);
}

static PipesConfig pipes_config(const Execution *worker) {
    const Runner *runner = worker->runner;
    return (PipesConfig){runner->config.loop, runner->core, worker->attempt, due_call,
                         describe_files,      on_answer,    give_back,       promote};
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
    /* An earlier daemon may have died before it had staged the call's files. */
    Attempt *call = due_call(worker->attempt);
    if (call && ((Execution *)call->run)->adopted && spec_has_files(call->task->spec) &&
        !pipes_have_sent(worker->pipes, call)) {
        runner_report_unstarted(worker->runner, call);
        return;
    }

    Error error;
    if (pipes_serve(worker->pipes, &error) < 0)
        execution_fail(due_call(worker->attempt)->run, REASON_START, error.message);
}

/* Goes on with the call that an earlier daemon was making. If that is impossible, the call is lost
 * and the worker is restarted. */
void execution_adopt_pipes(Execution *worker, const int held[START_HELD]) {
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
