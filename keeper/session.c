/* As in setup.c, the new processes may only make system calls. */

#include "keeper/session.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>

#include "base/file.h"
#include "base/process.h"
#include "cgroup/fork.h"

static int take_terminal(int fd) {
    /* Root could take a terminal that its user may only write to. */
    if ((fcntl(fd, F_GETFL) & O_ACCMODE) == O_WRONLY)
        return -EPERM;
    return setsid() < 0 || ioctl(fd, TIOCSCTTY, 0) < 0 ? -errno : 0;
}

/* The session leader waits for the main process. It takes the terminal's foreground back before
 * it exits, so that the SIGHUP goes to nobody else. */
static _Noreturn void lead_until_exit(const Setup *setup, int main_pidfd) {
    dup2(setup->terminal_fd, STDIN_FILENO);
    dup2(main_pidfd, STDOUT_FILENO);
    close_descriptors(STDERR_FILENO, ~0U);
    if (dict_has(setup->request, "uid"))
        (void)credentials_assume(&setup->credentials);

    TEMP_FAILURE_RETRY(poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLIN}, 1, -1));
    tcsetpgrp(STDIN_FILENO, getpid());
    _exit(EXIT_SUCCESS);
}

/* Forks the main process, and returns only there. If the fork fails, the leader itself becomes
 * the main process. */
static int open_session(const Setup *setup) {
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    int r = take_terminal(setup->terminal_fd), pidfd = -1;
    if (r < 0)
        return r;

    pid_t pid = clone_process(CLONE_PARENT, &pidfd);
    if (pid > 0)
        lead_until_exit(setup, pidfd);
    if (pid == 0 && (setpgid(0, 0) < 0 || tcsetpgrp(setup->terminal_fd, getpid()) < 0))
        return -errno;
    return 0;
}

/* The wait for the pid is short: nothing before it touches a path. */
pid_t session_start(Setup *setup, int cgroup_fd) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    pid_t pid = cgroup_fork(cgroup_fd, NULL), main_pid;
    if (pid == 0) {
        tree_enter(setup->context.proctrack);
        setup->terminal_error = -open_session(setup);
        main_pid = getpid();
        (void)fd_write_all(ends[1], &main_pid, sizeof(main_pid));
        setup_run(setup);
    }

    close(ends[1]);
    /* Without an answer the leader was killed, and its end is the task's. */
    if (pid > 0 &&
        TEMP_FAILURE_RETRY(read(ends[0], &main_pid, sizeof(main_pid))) == sizeof(main_pid))
        pid = main_pid;
    close(ends[0]);
    return pid;
}
