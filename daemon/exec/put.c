/* The executor for `put`: it copies the file that came with the request, and seals the copy. */

#include <fcntl.h>

#include "daemon/exec/runner-private.h"

static void start(Executor *executor, Attempt *attempt, _unused_ const Launch *launch) {
    Runner *runner = executor->runner;
    Flight *flight = attempt->run;
    int fd = fcntl(task_batch(attempt->task)->stdio[0], F_DUPFD_CLOEXEC, 3);
    if (fd < 0) {
        Error error;
        flight_fail_start(flight, error_set_errno(&error, errno, "cannot read the file"), &error);
        return;
    }
    runner_report_running(runner, attempt, NULL, NULL);
    flight_await_seal(flight,
                      chore_seal_copy(runner->config.data, attempt, fd, flight_on_sealed, flight));
}

static void on_resumed(void *userdata, int r, const Result *result, const Error *error) {
    Flight *flight = userdata;
    if (result) {
        flight_on_sealed(flight, r, result, error);
        return;
    }
    flight->chore = NULL;
    runner_report_unstarted(flight->runner, flight->attempt);
}

/* A copy has its final name only once it is whole. */
static void adopt(Executor *executor, Attempt *attempt) {
    flight_await_seal(attempt->run, chore_seal_draft(executor->runner->config.data, attempt, true,
                                                     on_resumed, attempt->run));
}

/* There is no control(): an attempt is being sealed from its start, which the runner can stop. */
static const ExecutorOps put_ops = {
    .start = start,
    .adopt = adopt,
    .free = executor_free,
};

Executor *put_executor_new(Runner *runner) {
    return executor_new(runner, &put_ops);
}
