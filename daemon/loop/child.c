/* Input and output are memory files, so neither side can stall on a full pipe, and the child can
 * outlive the daemon. */

#include "daemon/loop/child.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/file.h"
#include "base/process.h"
#include "cgroup/fork.h"
#include "cgroup/oom.h"

#define MOST_OUTPUT ((size_t)64 << 20)

struct Child {
    Watch watch; /* its pidfd */
    Timer timer;
    pid_t pid;
    int stdio[3];
    bool timed_out;
    void (*done)(void *userdata, const ChildResult *result);
    void *userdata;
    void (*cleanup)(void *cleanup_data);
    void *cleanup_data;
};

void child_abandon(Child *child) {
    if (!child)
        return;
    watch_close(&child->watch);
    timer_stop(&child->timer);
    for (size_t i = 0; i < ELEMENTSOF(child->stdio); i++)
        safe_close(child->stdio[i]);
    if (child->cleanup)
        child->cleanup(child->cleanup_data);
    free(child);
}

DEFINE_CLEANUP(Child *, child_abandon)

static _Noreturn void fail(const char *what) {
    const char *const parts[] = {what, ": ", strerrordesc_np(errno), "\n"};
    for (size_t i = 0; i < ELEMENTSOF(parts); i++)
        fd_write_all(STDERR_FILENO, parts[i], strlen(parts[i]));
    _exit(127);
}

static _Noreturn void exec_child(const ChildRequest *request, const int stdio[3]) {
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < _NSIG; number++)
        signal(number, SIG_DFL);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();

    for (int fd = 0; fd < 3; fd++)
        dup2(stdio[fd], fd);
    close_descriptors(3, ~0U);
    if (request->cgroup_fd && oom_set_own_score(true) < 0)
        fail("cannot set the OOM score");
    if (request->inheritance && inheritance_assume(request->inheritance) < 0)
        fail("cannot set resource limits");
    if (request->credentials && credentials_assume(request->credentials) < 0)
        fail("cannot change user");
    if (chdir(request->cwd ? request->cwd : "/") < 0)
        fail(request->cwd ? request->cwd : "/");
    if (request->environ)
        environ = (char **)request->environ;
    execvp(request->argv[0], request->argv);
    fail(request->argv[0]);
}

static void read_back(int fd, Buffer *out) {
    if (lseek(fd, 0, SEEK_SET) == 0)
        fd_read_all(fd, MOST_OUTPUT, out);
}

static void on_exit_of_child(void *userdata, _unused_ unsigned revents) {
    _cleanup_(child_abandonp) Child *child = userdata;
    ChildResult result = {.exit_code = 127, .timed_out = child->timed_out};
    int status;
    if (waitpid(child->pid, &status, WNOHANG) == child->pid)
        result.exit_code = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);

    read_back(child->stdio[STDOUT_FILENO], &result.output);
    read_back(child->stdio[STDERR_FILENO], &result.errors);
    child->done(child->userdata, &result);
    buffer_clear(&result.output);
    buffer_clear(&result.errors);
}

/* The child is not reaped yet, so its pid and its process group id cannot have been reused. */
static void kill_child(pid_t pid) {
    kill(-pid, SIGKILL);
    kill(pid, SIGKILL);
}

void child_kill(Child *child) {
    if (child)
        kill_child(child->pid);
}

static void on_timeout(void *userdata) {
    Child *child = userdata;
    child->timed_out = true;
    kill_child(child->pid);
}

static int open_stdio(const ChildRequest *request, int stdio[3]) {
    const Buffer *input = request->input ? request->input : &(Buffer){0};
    stdio[STDIN_FILENO] = memory_file("input", input->data, input->size);
    if (stdio[STDIN_FILENO] < 0)
        return stdio[STDIN_FILENO];
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if ((stdio[fd] = memfd_create("output", MFD_CLOEXEC)) < 0)
            return -errno;
    return 0;
}

int child_start(Loop *loop, const ChildRequest *request,
                void (*done)(void *userdata, const ChildResult *result), void *userdata,
                Child **ret) {
    _cleanup_(child_abandonp) Child *child = xnew(Child);
    *child = (Child){.stdio = {-1, -1, -1},
                     .done = done,
                     .userdata = userdata,
                     .cleanup = request->cleanup,
                     .cleanup_data = request->cleanup_data};
    int r = open_stdio(request, child->stdio);
    if (r < 0)
        return r;

    child->pid = request->cgroup_fd ? cgroup_fork(*request->cgroup_fd, NULL) : fork();
    if (child->pid < 0)
        return request->cgroup_fd ? child->pid : -errno;
    if (child->pid == 0)
        exec_child(request, child->stdio);

    int pidfd = (int)syscall(SYS_pidfd_open, child->pid, 0);
    if (pidfd < 0) {
        r = -errno;
        kill_child(child->pid);
        waitpid(child->pid, NULL, 0);
        return r;
    }
    watch_start(&child->watch, loop, pidfd, POLLIN, on_exit_of_child, child);
    if (request->timeout > 0)
        timer_start(&child->timer, loop,
                    saturating_add(clock_now(CLOCK_MONOTONIC), request->timeout), on_timeout,
                    child);
    *ret = TAKE_PTR(child);
    return 0;
}
