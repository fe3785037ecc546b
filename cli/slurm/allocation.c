#include "cli/slurm/allocation.h"

#include <fcntl.h>
#include <paths.h>

#include "cli/foreground/enter-task.h"
#include "cli/output/explain.h"
#include "cli/output/format.h"
#include "cli/output/message.h"

/* It ignores the signals that are meant for the job's commands. If no code comes, the command
 * has died; it then leaves the scheduler time to cancel the job, which would otherwise fail. */
#define MAIN_PROCESS                                                                               \
    "#!/bin/sh\ntrap '' HUP INT QUIT USR1 USR2 ALRM\n"                                             \
    "read -r code && exit $code\nsleep 10\nexit 1\n"

int job_patience(const SlurmCall *call, usec_t *ret, Error *error) {
    const char *text = slurm_value(call, "immediate");
    uint64_t seconds = 1;
    int r =
        text && *text && !streq(text, "0") ? slurm_count(call, "immediate", &seconds, error) : 0;
    *ret = text ? seconds * USEC_PER_SEC : USEC_INFINITY;
    return r;
}

void allocation_clear(Allocation *allocation) {
    cgsched_future_free(allocation->future);
    safe_close(allocation->code_pipe[0]);
    safe_close(allocation->code_pipe[1]);
    safe_close(allocation->null_fd);
}

static int submit(Allocation *allocation, const JobRequest *job, Error *error) {
    const SlurmCall *call = allocation->call;
    if (pipe2(allocation->code_pipe, O_CLOEXEC) < 0 ||
        (allocation->null_fd = open(_PATH_DEVNULL, O_WRONLY | O_CLOEXEC)) < 0)
        return error_set_errno(error, errno, "cannot make the job's streams");

    _cleanup_options_ cgsched_options *request = xoptions(job->options);
    _cleanup_free_ char *script = xasprintf("%s" MAIN_PROCESS, buffer_string(&job->preamble));
    cgsched_options_set_bytes(request, "script", script, strlen(script));
    /* The script ignores these words, which show in the task's record what it is for. */
    cgsched_options_set(request, "argv", call->command->name);
    cgsched_options_set_strings(request, "argv", call->operands);
    cgsched_options_set_fd(request, "stdin", allocation->code_pipe[0]);
    cgsched_options_set_fd(request, "stdout", allocation->null_fd);
    cgsched_options_set_fd(request, "stderr", allocation->null_fd);
    return slurm_check(
        call, cgsched_run(call->client, request, &allocation->id, &allocation->future), error);
}

static int await_start(const Allocation *allocation, usec_t patience, Error *error) {
    const SlurmCall *call = allocation->call;
    _cleanup_record_ cgsched_record *task = NULL;
    int r = await_task_start(call->client, allocation->id, patience, -1);
    if (r == -ETIMEDOUT)
        return error_set(error, ERROR_TIMEOUT, "Requested nodes are busy");
    if (r < 0 || (r = cgsched_get(call->client, allocation->id, &task)) < 0)
        return slurm_check(call, r, error);
    if (!state_has_ended(task_state(task)))
        return 0;
    return error_set(error, ERROR_FAILED, "job %" PRIu64 " has been revoked: %s", allocation->id,
                     cgsched_record_string(task, "message") ?: state_names[task_state(task)]);
}

int allocation_open(Allocation *allocation, const SlurmCall *call, const JobRequest *job,
                    Error *error) {
    usec_t patience;
    allocation->call = call;
    int r = job_patience(call, &patience, error) ?: submit(allocation, job, error)
                ?: await_start(allocation, patience, error);
    if (r < 0)
        error_prefix(error, "Unable to allocate resources: ");
    return r;
}

int allocation_close(Allocation *allocation, int code) {
    cgsched_client *client = allocation->call->client;
    _cleanup_record_ cgsched_record *task = NULL;
    dprintf(allocation->code_pipe[1], "%d\n", code);
    int r = cgsched_future_wait(allocation->future, NULL);
    cgsched_future_free(TAKE_PTR(allocation->future));
    if (r < 0 || cgsched_get(client, allocation->id, &task) < 0) {
        message("error: %s", cgsched_error_message(client));
        return code ?: EXIT_FAILURE;
    }
    if (task_reason(task) == REASON_EXIT)
        return code;
    explain_failure(task, false);
    return code ?: EXIT_FAILURE;
}
