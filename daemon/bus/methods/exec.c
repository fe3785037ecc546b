/* The methods that start further commands inside a task that runs. */

#include "daemon/bus/drivers.h"
#include "daemon/bus/methods/methods.h"
#include "daemon/bus/submitter.h"

/* Not even an administrator may enter another's task: what they started would be charged to the
 * task's owner, and would have the owner's environment. */
static int check_task(Call *call, const Task *task) {
    Error *error = &call->error;
    const Attempt *attempt = task->attempt;
    TaskId id = task_id(task);
    if (task_batch(task)->owner->uid != call->caller.credentials.uid)
        return error_set(error, ERROR_ACCESS_DENIED,
                         "task %" PRIu64 " belongs to another user, and only they can enter it",
                         id);
    if (task_has_ended(task))
        return error_set(error, ERROR_CONFLICT, "task %" PRIu64 " has ended", id);
    if ((attempt ? attempt->executor_kind : task->spec->need.executor_kind) != EXECUTOR_LOCAL)
        return error_set(error, ERROR_NOT_SUPPORTED,
                         "task %" PRIu64 " has no process of its own on this machine", id);
    if (attempt && (attempt->stop > STOP_SOFT || attempt->exited))
        return error_set(error, ERROR_CONFLICT, "task %" PRIu64 " is ending", id);
    if (task->state == STATE_PAUSED)
        return error_set(error, ERROR_CONFLICT,
                         "task %" PRIu64 " is paused\nresume it first: cgsched resume %" PRIu64, id,
                         id);
    if (!attempt || !attempt->running)
        return error_set(error, ERROR_CONFLICT, "task %" PRIu64 " has not started", id);
    return call_reserve_fd(call, error);
}

static int reply_fd(Call *call, int fd) {
    if (fd < 0)
        return fd;
    call_add_fd(call, &call->reply, fd);
    return CALL_DONE;
}

static int exec_in(Call *call, const Task *task) {
    return check_task(call, task)
               ?: submitter_add_options(call, &call->request)
               ?: reply_fd(call, runner_exec(call->server->with.runner, task->attempt, &call->request,
                                             &call->caller.credentials, &call->error));
}

int method_exec(Call *call) {
    const Dict *request = &call->request;
    const char *cwd = dict_get_string(request, "cwd");
    if (dict_get_list(request, "argv").size == 0)
        return error_set(&call->error, ERROR_INVALID, "the request has no 'argv'");
    if (cwd && *cwd != '/')
        return error_set(&call->error, ERROR_INVALID, "cwd: the path must be absolute");
    if (dict_has(request, "tty"))
        return error_set(&call->error, ERROR_INVALID, "the option 'tty' does not apply here");
    STRING_LIST_FOREACH (variable, dict_get_list(request, "env"))
        if (*variable == '=' || !strchr(variable, '='))
            return error_set(&call->error, ERROR_INVALID, "env: '%s' is not NAME=VALUE", variable);
    return extra_fds_check(request, &call->error) ?: call_use_own_task(call, exec_in);
}

static int begin_step(Call *call, const Task *task) {
    uint64_t number = 0;
    int r = check_task(call, task)
                ?: reply_fd(call, runner_begin_step(call->server->with.runner, task->attempt,
                                                    &number, &call->error));
    dict_add_uint(&call->reply, "step", number);
    return r;
}

int method_begin_step(Call *call) {
    return call_use_own_task(call, begin_step);
}
