/* `cgsched scope`: runs a script as a driver, so that the tasks it submits end with it. */
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "cli/args/command.h"
#include "cli/foreground/signals.h"
#include "cli/output/format.h"
#include "cli/output/message.h"

static int start_child(char **argv, const sigset_t *mask, pid_t *ret_pid) {
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, mask);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int r = posix_spawnp(ret_pid, argv[0], NULL, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    return -r;
}

/* Forwards signals to the child until it ends, and returns its wait status. Ctrl-C and Ctrl-\ are
 * not forwarded, as the terminal sends them to the child itself. */
static int await_child(pid_t pid, int signal_fd) {
    int status = 0;
    while (waitpid(pid, &status, WNOHANG) == 0) {
        poll(&(struct pollfd){.fd = signal_fd, .events = POLLIN}, 1, -1);
        int number = signals_next(signal_fd);
        bool from_terminal =
            (number == SIGINT || number == SIGQUIT) && tcgetpgrp(STDERR_FILENO) == getpgrp();
        if (number != 0 && number != SIGCHLD && !from_terminal)
            kill(pid, number);
    }
    return status;
}

static void end_driver(cgsched_client *client) {
    _cleanup_record_ cgsched_record *reply = NULL;
    const cgsched_record *row;
    uint64_t n = 0;
    if (cgsched_driver_end(client, &reply) < 0)
        message("%s", cgsched_error_message(client));
    for (size_t i = 0; (row = cgsched_record_at(reply, "tasks", i)); i++)
        n += cgsched_record_count(row, "ids");
    if (n > 0)
        message("cancelled %" PRIu64 " unfinished task%s", n, plural(n));
}

static int run_scope(Invocation *invocation) {
    if (invocation->n_operands == 0)
        return usage_error("the command is missing: write cgsched scope -- CMD [ARG...]");
    uint64_t driver;
    int r = cgsched_driver_begin(invocation->client, &driver);
    if (r < 0)
        return client_error(invocation->client, r);
    _cleanup_free_ char *number = xasprintf("%" PRIu64, driver);
    must(setenv("CGSCHED_DRIVER", number, true));

    sigset_t before;
    pid_t pid = 0;
    signal(SIGCHLD, SIG_DFL);
    sigprocmask(SIG_BLOCK, NULL, &before);
    _cleanup_close_ int signal_fd =
        signals_watch((const int[]){SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, 0});
    r = signal_fd < 0 ? signal_fd : start_child(invocation->operands, &before, &pid);
    if (r < 0) {
        message("cannot run %s: %s", invocation->operands[0], strerror(-r));
        return r == -ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
    }

    int status = await_child(pid, signal_fd);
    /* Unblock the signals again. If one ends this process now, the scheduler still cancels its
     * tasks. */
    while (signals_next(signal_fd) != 0)
        ;
    sigprocmask(SIG_SETMASK, &before, NULL);
    end_driver(invocation->client);
    if (WIFSIGNALED(status) && WTERMSIG(status) == SIGINT)
        signals_die_of(SIGINT);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

COMMAND(scope) = {
    .name = "scope",
    .section = SECTION_START,
    .summary = "Run a script whose tasks end with it",
    .description = "The command runs here and now, not as a task. What it submits and leaves "
                   "unfinished is cancelled when it ends, or when this command dies, unless it was "
                   "submitted with --detach. The exit code is the command's.",
    .usage = "[--] CMD [ARG...]",
    .operands = KIND_PROGRAM,
    .min_operands = 1,
    .max_operands = MANY,
    .examples = {{"cgsched scope -- ./pipeline.sh", "Ctrl-C leaves nothing behind"}},
    .run = run_scope,
};
