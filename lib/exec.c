/* Commands inside a task that runs. The descriptor is a socket to the command's parent, which
 * keeper/exec.h describes. */
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "lib/client.h"
#include "lib/options.h"
#include "lib/record.h"
#include "protocol/start-failure.h"

#define EXIT_CANNOT_START 125

int cgsched_begin_step(cgsched_client *client, const cgsched_options *options,
                       cgsched_record **ret) {
    return client_call_with(client, "BeginStep", 0, options, ret);
}

int cgsched_exec(cgsched_client *client, const cgsched_options *options, int *ret_fd) {
    _cleanup_dict_ Dict request = {0}, descriptors = {0};
    _cleanup_record_ cgsched_record *reply = NULL;
    int r;
    if ((r = options_to_dict(options, &request, &client->error)) < 0 ||
        (r = client_add_descriptors(client, &request, &descriptors)) < 0 ||
        (r = client_call(client, "Exec", method_flags("Exec"), &request, &reply)) < 0)
        return r;
    int fd = fcntl(cgsched_record_fd(reply, "fd"), F_DUPFD_CLOEXEC, 3);
    if (fd < 0)
        return error_set_errno(&client->error, errno, "cannot hold the command's socket");
    *ret_fd = fd;
    return 0;
}

int cgsched_exec_signal(int fd, int number) {
    if (number < 1 || number >= _NSIG)
        return -EINVAL;
    return send(fd, &(uint8_t){(uint8_t)number}, 1, MSG_NOSIGNAL | MSG_DONTWAIT) < 0 ? -errno : 0;
}

int cgsched_exec_wait(cgsched_client *client, int fd, int *ret_status) {
    SetupFailure report;
    ssize_t size;
    /* A parent that exits with a signal unread resets the socket, which precedes its report. */
    while ((size = recv(fd, &report, sizeof(report), 0)) < 0 &&
           (errno == EINTR || errno == ECONNRESET))
        ;
    if (size < 0)
        return error_set_errno(&client->error, errno, "cannot wait for the command");
    if (size != sizeof(report)) {
        error_format(&client->error, ERROR_CANCELLED, 0, "the command was killed with its task");
        *ret_status = SIGKILL;
        return 1;
    }
    if (report.step == STEP_NONE) {
        *ret_status = report.cause;
        return 0;
    }

    _cleanup_buffer_ Buffer message = {0};
    report.subject[sizeof(report.subject) - 1] = '\0';
    int code = start_failure_explain(report.step, report.cause, report.subject, &message);
    error_format(&client->error, ERROR_TASK_FAILED, 0, "%s", buffer_string(&message));
    *ret_status = W_EXITCODE(code ?: EXIT_CANNOT_START, 0);
    return 1;
}
