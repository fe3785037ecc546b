#include "daemon/exec/local/exec.h"

#include <sys/socket.h>

#include "base/file.h"
#include "daemon/exec/local/limits.h"
#include "daemon/exec/local/requests.h"
#include "daemon/exec/local/start.h"
#include "daemon/exec/start-request.h"
#include "daemon/loop/fd-reserve.h"

/* The daemon holds a request and its descriptors until the keeper has read it. */
#define MOST_BACKLOG (4 << 20)

static int check_run(const Attempt *attempt, Error *error) {
    const Run *run = attempt->executor_data;
    if (!run || run->phase >= PHASE_DRAINING)
        return error_set(error, ERROR_CONFLICT, "task %" PRIu64 " is ending", attempt->id);
    const Local *local = run->local;
    if (!local->ready || channel_backlog(local->channel) > MOST_BACKLOG)
        return error_set(error, ERROR_FAILED, "the keeper is restarting or busy\ntry again");
    if (!local->connector.can_exec)
        return error_set(error, ERROR_NOT_SUPPORTED,
                         "the keeper is of an older release, which cannot start a command in a "
                         "task\nonce no task runs, 'cgsched stop' replaces it");
    return fd_reserve_allows(FD_USE_LASTING) ? 0 : fd_reserve_refuse(error);
}

static void add_command(const Run *run, const StartRequest *start_request, const Dict *request,
                        Dict *message) {
    _cleanup_buffer_ Buffer variables = {0}, gpu_variables = {0};
    _cleanup_dict_ Dict changes = {0};
    start_add_command(run, start_request, message);
    const StringList given = dict_get_list(message, "environ");
    buffer_append(&variables, given.data, given.size);
    if (dict_has(request, "gpu-mask"))
        gpus_add_environment_for_some(run->local->config.gpus, run->attempt->gpu_mask,
                                      dict_get_uint(request, "gpu-mask", 0), run->local->confining,
                                      &gpu_variables);
    must(buffer_status(&gpu_variables));
    environment_override(&variables, string_list_of(&gpu_variables));
    environment_override(&variables, dict_get_list(request, "env"));
    must(buffer_status(&variables));

    dict_add_list(&changes, "environ", string_list_of(&variables));
    dict_add_uint(&changes, "umask", dict_get_uint(request, "umask", start_request->spec->umask));
    dict_add_bool(&changes, "terminal", start_request->terminal);
    dict_add_bool(&changes, "step", dict_get_bool(request, "step"));
    dict_update(message, &changes);
}

/* Returns the client's end of the socket. */
static int send_exec(const Run *run, const StartRequest *start_request, const Dict *request) {
    _cleanup_dict_ Dict message = {0};
    _cleanup_(descriptors_close) Descriptors descriptors = {0};
    dict_add_text(&message, "op", KEEPER_EXEC);
    dict_add_text(&message, "name", run->name);
    dict_add_text(&message, "cgroup", run->path);
    add_command(run, start_request, request, &message);
    limits_add_to_request(run, &message);

    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    _cleanup_close_ int client = ends[0];
    descriptors_add(&descriptors, &message, "client", ends[1]);

    const Dict extra_fds = dict_get_dict(request, "fds");
    int r = start_add_extra_fds(&extra_fds, &message, &descriptors);
    for (int i = 0; i < 3 && r >= 0; i++)
        r = descriptors_add_copy(&descriptors, &message, KEEPER_FD_KEY(i), start_request->fds[i]);
    if (r < 0 || (r = requests_queue_start(run->local, &message, &descriptors)) < 0)
        return r;
    requests_flush(run->local);
    return TAKE_FD(client);
}

int exec_in_attempt(_unused_ Executor *executor, Attempt *attempt,
                    const StartRequest *start_request, const Dict *request, Error *error) {
    int r = check_run(attempt, error);
    if (r < 0)
        return r;
    r = send_exec(attempt->executor_data, start_request, request);
    return r < 0 ? error_set_errno(error, r, "cannot pass the command to the keeper") : r;
}

/* The count is stored with the attempt. The file is not, so after a restart of the daemon new steps
 * do not see the locks of older ones. It is sealed, so it can hold no data. */
int exec_begin_step(Executor *executor, Attempt *attempt, uint64_t *ret_number, Error *error) {
    int r = check_run(attempt, error);
    if (r < 0)
        return r;
    Run *run = attempt->executor_data;
    if (run->step_locks < 0) {
        if ((r = memory_file("cgsched-steps", "", 0)) < 0)
            return error_set_errno(error, r, "cannot make the file for the steps' locks");
        run->step_locks = r;
        run->local->n_fds++;
    }
    int fd = fcntl(run->step_locks, F_DUPFD_CLOEXEC, 3);
    if (fd < 0)
        return error_set_errno(error, errno, "cannot pass on the file for the steps' locks");

    *ret_number = dict_get_uint(&attempt->handle, "steps", 0);
    dict_remove(&attempt->handle, "steps");
    dict_add_uint(&attempt->handle, "steps", *ret_number + 1);
    runner_report_handle(executor->runner, attempt);
    return fd;
}
