#include "daemon/exec/put.h"

#include <fcntl.h>

#include "daemon/exec/execution.h"

static void start(Executor *executor, Attempt *attempt,
                  _unused_ const StartRequest *start_request) {
    Runner *runner = executor->runner;
    Execution *execution = attempt->run;
    int fd = fcntl(task_batch(attempt->task)->stdio[0], F_DUPFD_CLOEXEC, 3);
    if (fd < 0) {
        Error error;
        execution_fail_start(execution, error_set_errno(&error, errno, "cannot read the file"),
                             &error);
        return;
    }
    runner_report_running(runner, attempt, NULL, NULL);
    execution_await_seal(execution, file_job_seal_copy(runner->config.data, attempt, fd,
                                                       execution_on_sealed, execution));
}

static void on_resumed(void *userdata, int r, const Result *result, const Error *error) {
    Execution *execution = userdata;
    if (result) {
        execution_on_sealed(execution, r, result, error);
        return;
    }
    execution->file_job = NULL;
    runner_report_unstarted(execution->runner, execution->attempt);
}

/* A copy gets its final name only once it is whole. So one that is found is sealed, and
 * otherwise the attempt starts again. */
static void adopt(Executor *executor, Attempt *attempt) {
    execution_await_seal(attempt->run, file_job_seal_draft(executor->runner->config.data, attempt,
                                                           true, on_resumed, attempt->run));
}

/* There is no control(): the attempt is one file job, which the runner itself can interrupt. */
static const ExecutorOps put_ops = {
    .start = start,
    .adopt = adopt,
    .free = executor_free,
};

Executor *put_executor_new(Runner *runner) {
    return executor_new(runner, &put_ops);
}
