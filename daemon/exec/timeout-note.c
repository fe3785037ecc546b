#include "daemon/exec/timeout-note.h"

#include "base/log.h"
#include "daemon/core/expansion.h"
#include "daemon/exec/start-request.h"

#define LONGEST_WRITE USEC_PER_SEC

static int start_writer(Execution *execution, const StartRequest *streams, char *note,
                        void (*done)(void *userdata, const ChildResult *result)) {
    const RunnerConfig *config = &execution->runner->config;
    const ChildRequest request = {.argv = (char *[]){"/bin/sh", "-c", "date \"+$0\" >>\"$1\"", note,
                                                     (char *)streams->paths[STDERR_FILENO], NULL},
                                  .environ = (char *[]){"PATH=/usr/bin:/bin", NULL},
                                  .credentials = streams->credentials,
                                  .cwd = streams->cwd,
                                  .timeout = LONGEST_WRITE};
    Executor *local = execution_executor(execution);
    return config->shared
               ? local->ops->start_helper(local, execution->attempt->uid, request, done, execution,
                                          &execution->note_writer)
               : child_start(config->loop, &request, done, execution, &execution->note_writer);
}

bool timeout_note_start(Execution *execution,
                        void (*done)(void *userdata, const ChildResult *result)) {
    const Attempt *attempt = execution->attempt;
    const Runner *runner = execution->runner;
    _cleanup_buffer_ Buffer note = {0};
    if (attempt->stop_reason != REASON_TIMEOUT || attempt->executor_kind != EXECUTOR_LOCAL ||
        !task_expand(attempt->task, "timeout-note", &note))
        return false;

    const UserFolder user_folder = data_user_folder(runner->config.data, task_batch(attempt->task));
    _cleanup_(start_plan_clear) StartPlan plan;
    start_plan_init(&plan, runner->core, attempt, &user_folder, NULL);
    if (!plan.start_request.paths[STDERR_FILENO])
        return false;
    int r = start_writer(execution, &plan.start_request, (char *)buffer_string(&note), done);
    if (r < 0)
        log_warning("cannot write the timeout note of task %" PRIu64 ": %s", attempt->id,
                    strerror(-r));
    return r >= 0;
}
