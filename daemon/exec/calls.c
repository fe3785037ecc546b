#include "daemon/exec/calls.h"

#include "daemon/exec/execution.h"

static void start(Executor *executor, Attempt *call, _unused_ const StartRequest *start_request) {
    Execution *worker = call->partner ? call->partner->run : NULL;
    if (!worker || worker->attempt->stop != STOP_NONE) {
        execution_abandon(call->run);
        return;
    }
    runner_report_running(executor->runner, call, NULL, NULL);
    execution_send_call(worker);
}

/* The call goes on once its worker has been adopted, with its pipes. */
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
