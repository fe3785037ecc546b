/* As in setup.c, the new processes may only make system calls. */

#include "keeper/exec.h"

#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/process.h"
#include "cgroup/fork.h"
#include "keeper/spawn.h"

/* A signal for the whole task also reaches a client that is inside it, such as srun, which passes
 * it on. The command gets it anyway if the leader has got it shortly before, or gets it soon after.
 */
#define SAME_SIGNAL_BEFORE USEC_PER_SEC
#define SAME_SIGNAL_AFTER_MS 30

#define STEP_LINGER (2 * USEC_PER_SEC)
#define STEP_LINGER_POLL_MS 5

typedef struct Leader {
    int client, signal_fd;
    pid_t command; /* which leads a process group */
    bool is_step;
    usec_t signalled_at[_NSIG]; /* monotonic; or 0 */
} Leader;

static void report(int client, StartStep step, int cause) {
    const SetupFailure message = {.step = step, .cause = cause};
    send(client, &message, sizeof(message), MSG_DONTWAIT | MSG_NOSIGNAL);
}

/* A shell does not wait for the gzip of `> >(gzip >file)`, which still has data to write when the
 * command exits. A signal from the client, or its death, ends the wait. */
static void await_process_group(const Leader *leader) {
    struct pollfd client = {.fd = leader->client, .events = POLLIN};
    const usec_t deadline = clock_now(CLOCK_MONOTONIC) + STEP_LINGER;
    while (kill(-leader->command, 0) == 0 && clock_now(CLOCK_MONOTONIC) < deadline &&
           poll(&client, 1, STEP_LINGER_POLL_MS) <= 0)
        ;
}

static void check_command(const Leader *leader) {
    int status;
    if (syscall(SYS_wait4, leader->command, &status, WNOHANG | WUNTRACED, NULL) <= 0)
        return;
    if (WIFSTOPPED(status)) {
        if (WSTOPSIG(status) == SIGTSTP) /* no shell is there to continue it after a Ctrl-Z */
            kill(-leader->command, SIGCONT);
        return;
    }
    if (leader->is_step && WIFEXITED(status))
        await_process_group(leader);
    if (leader->is_step)
        kill(-leader->command, SIGKILL);
    report(leader->client, STEP_NONE, status);
    _exit(EXIT_SUCCESS);
}

static void read_signals(Leader *leader) {
    struct signalfd_siginfo info;
    while (read(leader->signal_fd, &info, sizeof(info)) == sizeof(info))
        leader->signalled_at[info.ssi_signo] = clock_now(CLOCK_MONOTONIC);
    check_command(leader);
}

static void read_client(Leader *leader) {
    uint8_t number;
    if (read(leader->client, &number, sizeof(number)) <= 0) {
        kill(-leader->command, leader->is_step ? SIGKILL : SIGHUP);
        kill(-leader->command, SIGCONT);
        _exit(EXIT_SUCCESS);
    }
    if (number >= _NSIG)
        return;
    if (number != SIGKILL && leader->signalled_at[number] == 0) {
        poll(&(struct pollfd){.fd = leader->signal_fd, .events = POLLIN}, 1, SAME_SIGNAL_AFTER_MS);
        read_signals(leader);
    }
    usec_t last = TAKE(leader->signalled_at[number], 0);
    if (last == 0 || clock_now(CLOCK_MONOTONIC) - last > SAME_SIGNAL_BEFORE)
        kill(-leader->command, number);
}

/* It closes the command's descriptors, so that the readers of its pipes see their end. */
static _Noreturn void lead(Leader *leader) {
    int client = leader->client, signal_fd = leader->signal_fd;
    leader->client = dup2(client, STDIN_FILENO);
    leader->signal_fd = dup2(signal_fd, STDOUT_FILENO);
    close_descriptors(STDERR_FILENO, ~0U);

    for (;;) {
        struct pollfd fds[] = {{.fd = leader->client, .events = POLLIN},
                               {.fd = leader->signal_fd, .events = POLLIN}};
        poll(fds, ELEMENTSOF(fds), -1);
        read_signals(leader);
        if (fds[0].revents)
            read_client(leader);
    }
}

static _Noreturn void run_command(const Setup *setup, bool has_terminal) {
    setpgid(0, 0);
    if (has_terminal && tcsetpgrp(STDIN_FILENO, getpid()) < 0)
        setup_fail(setup, STEP_TERMINAL, errno, "");
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setup_execute(setup);
}

/* The terminal is taken last, with no more than the user's own rights. */
static _Noreturn void run_leader(Setup *setup) {
    bool has_terminal = TAKE(setup->terminal_fd, -1) >= 0;
    tree_enter(setup->context.proctrack);
    setup_prepare(setup);
    if (has_terminal && ioctl(STDIN_FILENO, TIOCSCTTY, 0) < 0)
        setup_fail(setup, STEP_TERMINAL, errno, "");

    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    Leader leader = {.client = setup->context.failure_fd,
                     .signal_fd = signalfd(-1, &all, SFD_CLOEXEC | SFD_NONBLOCK),
                     .is_step = dict_get_bool(setup->request, "step")};
    prctl(PR_SET_NAME, leader.is_step ? STEP_LEADER_NAME : "cgsched-exec");
    /* The leader keeps a copy of the keeper's memory, which holds other users' requests. */
    if (dict_has(setup->request, "uid"))
        prctl(PR_SET_DUMPABLE, 0);
    leader.command = leader.signal_fd < 0 ? -errno : cgroup_fork(-1, NULL);
    if (leader.command < 0)
        setup_fail(setup, STEP_FORK, -leader.command, "");
    if (leader.command == 0)
        run_command(setup, has_terminal);
    setpgid(leader.command, 0); /* as the command does too, whichever comes first */
    lead(&leader);
}

static pid_t fork_leader(int cgroup_fd, void *setup) {
    pid_t pid = cgroup_fork(cgroup_fd, NULL);
    if (pid == 0)
        run_leader(setup);
    return pid;
}

static int start_leader(const SetupContext *context, Message *message, int tree_fd) {
    Spawn *spawn;
    int r = spawn_new(context, message, &spawn);
    if (r < 0)
        return r;
    r = tree_spawn(context->proctrack, tree_fd, &(Launch){fork_leader, &spawn->setup, -1});
    spawn_free(spawn);
    return r;
}

void exec_start(const SetupContext *context, Message *message, int tree_fd) {
    _cleanup_close_ int client = message_take_fd(message, "client"), tree = tree_fd;
    if (client < 0)
        return;
    SetupContext own = *context;
    own.failure_fd = client;
    int r = tree < 0 ? tree : start_leader(&own, message, tree);
    if (r < 0)
        report(client, STEP_FORK, -r);
}
