#include "daemon/exec/actor/calls.h"

#include "base/text.h"
#include "daemon/core/attempt.h"

/* An answer up to this size lives in the store and in memory, and costs no sync of its own. */
#define MOST_EMBEDDED 4096
#define LONGEST_ERROR 900

const char *call_input(const Attempt *call, size_t *ret_size) {
    const Sweep *sweep = &task_batch(call->task)->sweep;
    DictEntry payload = {.value = ""};
    if (sweep->n_rows > 0) {
        payload.value = sweep_value(sweep, task_row(call->task), 0);
        payload.size = strlen(payload.value);
    } else if (!dict_find(&call->task->spec->options, "payload", &payload))
        payload = (DictEntry){.value = ""};
    *ret_size = payload.size;
    return payload.value;
}

void call_conclude(Attempt *call, Answer *answer) {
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
    } else if (bytes->size > MOST_EMBEDDED)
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

static void start(Executor *executor, Attempt *call, _unused_ const StartRequest *start_request) {
    Execution *worker = call->partner ? call->partner->run : NULL;
    if (!worker || worker->attempt->stop != STOP_NONE) {
        execution_abandon(call->run);
        return;
    }
    runner_report_running(executor->runner, call, NULL, NULL);
    pipes_serve(worker->pipes);
}

/* It goes on when its worker is found. */
static void adopt(Executor *executor, Attempt *call) {
    if (!call->partner)
        execution_fail(call->run, REASON_LOST, "its worker ended while the daemon was down");
    else
        runner_report_running(executor->runner, call, NULL, NULL);
}

/* There is no control(): the core stops a call by stopping its worker. */
static const ExecutorOps calls_ops = {
    .start = start,
    .adopt = adopt,
    .free = executor_free,
};

Executor *calls_executor_new(Runner *runner) {
    return executor_new(runner, &calls_ops);
}
