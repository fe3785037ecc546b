#include "daemon/exec/calls.h"

#include "base/text.h"
#include "daemon/exec/execution-call.h"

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
    if (call->prefetched_to)
        return;
    if (!call->partner)
        execution_fail(call->run, REASON_LOST, "its worker ended while the daemon was down");
    else
        runner_report_running(executor->runner, call, NULL, NULL);
}

/* A pool's call has its worker's processes, and what those hold is its own. The time that they have
 * used is not, as they have served other calls too. */
static void inspect(_unused_ Executor *executor, const Attempt *call, bool measure,
                    Inspection *ret) {
    if (call->executor_kind != EXECUTOR_WARM || !call->partner || !call->partner->run)
        return;
    static const char *const shown[] = {"pid", "cgroup", "memory", "busy_cpus", "message", NULL};
    Inspection worker = {0};
    execution_inspect(call->partner->run, measure, &worker);
    memcpy(ret->usage.enforced, worker.usage.enforced, LIMIT_ON_COUNT);
    DICT_FOREACH (entry, &worker.detail)
        if (text_index(shown, entry.key) >= 0)
            dict_add(&ret->detail, &entry);
    dict_clear(&worker.detail);
}

/* There is no control(): the core stops a call by stopping its worker. */
static const ExecutorOps calls_ops = {
    .start = start,
    .adopt = adopt,
    .inspect = inspect,
    .free = executor_free,
};

Executor *calls_executor_new(Runner *runner) {
    return executor_new(runner, &calls_ops);
}
