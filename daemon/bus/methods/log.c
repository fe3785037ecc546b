/* OpenLog, which gives a client the output of one attempt. */

#include "daemon/bus/methods/methods.h"
#include "daemon/core/expansion.h"

static void on_log_opened(void *userdata, int fd) {
    Call *call = userdata;
    if (!call_take_back(call)) {
        safe_close(fd);
        return;
    }
    if (fd >= 0)
        call_add_fd(call, &call->reply, fd);
    call_proceed(call, fd >= 0 || fd == -ENOENT
                           ? CALL_DONE
                           : error_set_errno(&call->error, fd, "cannot open the log"));
}

static bool expand_output(const Task *task, uint32_t attempt, bool is_stderr, Buffer *out) {
    return (is_stderr && task_expand_attempt(task, attempt, "error", out)) ||
           task_expand_attempt(task, attempt, "output", out);
}

/* For a task with --output or --error, replies with the file's path and returns true. The client
 * opens the file, so that the user's own permissions apply. Unless its name has %r, all attempts
 * share the file, and each truncates it or, with --append, adds to it. */
static bool add_named_output(const Task *task, uint32_t attempt, bool is_stderr, Dict *reply) {
    _cleanup_buffer_ Buffer name = {0}, next_name = {0}, path = {0};
    if (!expand_output(task, attempt, is_stderr, &name))
        return false;
    expand_output(task, attempt + 1, is_stderr, &next_name);
    bool is_shared = streq(buffer_string(&name), buffer_string(&next_name));
    if (*buffer_string(&name) != '/') {
        task_expand(task, "cwd", &path);
        buffer_putc(&path, '/');
    }
    buffer_puts(&path, buffer_string(&name));
    bool is_earlier = attempt < task->n_attempts;
    if (is_shared && task->spec->append)
        dict_add_bool(reply, "appended", true);
    if (is_earlier && is_shared && !task->spec->append)
        dict_add_string(reply, "replaced", buffer_string(&path));
    else if (is_earlier || (task->attempt ? task->attempt->running : task->n_attempts > 0))
        dict_add_string(reply, "path", buffer_string(&path));
    return true;
}

static int open_log(Call *call, const Task *task) {
    const char *stream = dict_get_string(&call->request, "stream");
    bool is_stderr = stream && streq(stream, "stderr");
    uint32_t latest = MAX(task->n_attempts, 1);
    uint64_t attempt = dict_get_uint(&call->request, "attempt", latest);
    if (attempt > latest + !task_has_ended(task))
        return error_set(&call->error, ERROR_INVALID,
                         "task %" PRIu64 " has no attempt %" PRIu64 ": its last is %" PRIu32,
                         task_id(task), attempt, latest);

    dict_add_uint(&call->reply, "attempt", attempt);
    dict_add_text(&call->reply, "state", state_names[task->state]);
    if (attempt > task->n_attempts ||
        add_named_output(task, (uint32_t)attempt, is_stderr, &call->reply))
        return CALL_DONE;
    if (task_batch(task)->foreground) {
        dict_add_bool(&call->reply, "foreground", true);
        return CALL_DONE;
    }
    int r = call_reserve_fd(call, &call->error);
    if (r < 0)
        return r;
    call->lent++;
    data_open_log(call->server->with.data, task, (uint32_t)attempt,
                  is_stderr ? STDERR_FILENO : STDOUT_FILENO, on_log_opened, call);
    return CALL_PENDING;
}

int method_open_log(Call *call) {
    const char *stream = dict_get_string(&call->request, "stream");
    if (stream && !streq(stream, "stderr") && !streq(stream, "stdout"))
        return error_set(&call->error, ERROR_INVALID, "the stream '%s' is not stdout or stderr",
                         stream);
    return call_use_own_task(call, open_log);
}
