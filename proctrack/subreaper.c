#include "proctrack/subreaper.h"

#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/file.h"
#include "proctrack/process-table.h"
#include "protocol/keeper.h"
#include "protocol/location.h"

/* Whoever asks for a kill has sent SIGKILL already, which is enough for all but a tree that forks.
 * Waiting spares most subreapers a reading of all of /proc. */
#define KILL_AGAIN_AFTER (20 * USEC_PER_MSEC)

#define FIFO_FD STDIN_FILENO
#define EXITS_FD STDOUT_FILENO

typedef struct Subreaper {
    pid_t main;        /* 0 once it has been reaped, or if it is not a task's main process */
    MainExit exit;     /* its pid is 0 unless this is yet to be reported */
    usec_t kill_at;    /* monotonic: from then on it kills; or USEC_INFINITY */
    bool has_outsider; /* a descendant is not in the tree */
    Proctrack proctrack;
    char name[KEEPER_NAME_SIZE];
} Subreaper;

/* A note is written in place, so a reader finds either all of it or nothing. */
int subreaper_note(int tree_fd, const char *key, const void *data, size_t size) {
    _cleanup_close_ int fd = openat(tree_fd, key, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    return fd < 0 ? -errno : fd_write_all(fd, data, size);
}

int subreaper_recall(int tree_fd, const char *key, void *data, size_t size) {
    _cleanup_close_ int fd = openat(tree_fd, key, O_RDONLY | O_CLOEXEC);
    ssize_t n = fd < 0 ? -1 : read(fd, data, size);
    if (n < 0 && errno != ENOENT)
        return -errno;
    return n > 0 ? 0 : -ENODATA;
}

/* If the subreaper is killed along with the keeper, nobody else could end this process. */
void subreaper_enter(void) {
    prctl(PR_SET_NAME, KEEPER_PROGRAM);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    _unused_ int r = chdir("/");
}

static void note_cpu_time(void) {
    struct rusage usage;
    char key[32];
    getrusage(RUSAGE_CHILDREN, &usage);
    usec_t used = (usec_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * USEC_PER_SEC +
                  (usec_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec);
    snprintf(key, sizeof(key), SUBREAPER_CPU "%d", (int)getpid());
    (void)subreaper_note(AT_FDCWD, key, &used, sizeof(used));
}

static int wait_status(const siginfo_t *info) {
    if (info->si_code == CLD_EXITED)
        return W_EXITCODE(info->si_status, 0);
    return info->si_status | (info->si_code == CLD_DUMPED ? WCOREFLAG : 0);
}

/* The note is written while the process is still a zombie, so whoever finds the process gone finds
 * the note. */
static void reap_main(Subreaper *self, const siginfo_t *info) {
    self->exit = (MainExit){
        .pid = TAKE(self->main, 0), .status = wait_status(info), .at = clock_now(CLOCK_REALTIME)};
    (void)subreaper_note(AT_FDCWD, SUBREAPER_EXIT, &self->exit, sizeof(self->exit));
    wait4(self->exit.pid, NULL, __WALL, &self->exit.usage);
}

/* A process that forks and exits over and over is gone before it can be listed, but a signal to its
 * group is atomic. The zombie keeps the group's id from being reused. */
static void kill_group_of(pid_t zombie) {
    pid_t group = getpgid(zombie);
    if (group > 1 && group != getpid())
        kill(-group, SIGKILL);
}

static void kill_members(const Subreaper *self) {
    process_table_expire();
    (void)process_table_signal(tree_at(&self->proctrack, self->name), SELECT_MEMBERS, SIGKILL);
}

/* Reaps one child. Returns 1 if it did, 0 if none has ended, and -ECHILD if there is none. */
static int reap_one(Subreaper *self) {
    siginfo_t info = {0};
    if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) < 0)
        return -ECHILD;
    if (info.si_pid == 0)
        return 0;
    if (self->kill_at != USEC_INFINITY && !self->has_outsider)
        kill_group_of(info.si_pid);
    if (info.si_pid == self->main)
        reap_main(self, &info);
    else
        waitpid(info.si_pid, NULL, __WALL);
    return 1;
}

/* Returns whether any child is left. */
static bool reap_all(Subreaper *self) {
    int r = reap_one(self);
    if (r <= 0)
        return r == 0;
    while ((r = reap_one(self)) > 0) {
    }
    note_cpu_time();
    return r == 0;
}

static bool has_members(const Subreaper *self) {
    _cleanup_vector_ ProcessList list = {0};
    process_table_expire();
    return process_table_select(tree_at(&self->proctrack, self->name), SELECT_MEMBERS, &list) < 0 ||
           list.n > 0;
}

/* With an outsider, the last member may be another subreaper's, whose end sends no signal here. */
static void await_signal(Subreaper *self) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGCHLD);
    sigaddset(&set, SUBREAPER_KILL);
    sigaddset(&set, SUBREAPER_LEAVE);
    bool polls = self->kill_at != USEC_INFINITY;
    const struct timespec timeout = usec_to_timespec(polls ? KILL_AGAIN_AFTER : USEC_PER_SEC);
    polls |= self->has_outsider && self->main == 0;

    int number = sigtimedwait(&set, NULL, polls ? &timeout : NULL);
    self->has_outsider |= number == SUBREAPER_LEAVE;
    if (number == SUBREAPER_KILL)
        self->kill_at = MIN(self->kill_at, clock_now(CLOCK_MONOTONIC) + KILL_AGAIN_AFTER);
}

/* The FIFO is closed before the exit is reported, so the keeper sees whether anything is left. */
static _Noreturn void hold_tree(Subreaper *self) {
    for (;; await_signal(self)) {
        bool is_populated = reap_all(self);
        if (is_populated && self->has_outsider && self->main == 0)
            is_populated = has_members(self);
        if (!is_populated)
            close(FIFO_FD);
        if (self->exit.pid > 0)
            (void)fd_write_all(EXITS_FD, &self->exit, sizeof(self->exit));
        self->exit.pid = 0;
        if (!is_populated)
            _exit(EXIT_SUCCESS);
        if (clock_now(CLOCK_MONOTONIC) >= self->kill_at)
            kill_members(self);
    }
}

/* It takes its folder and its name before it forks, as those are how its tree is found. */
static int become_subreaper(int tree_fd) {
    sigset_t all;
    sigfillset(&all);
    return sigprocmask(SIG_SETMASK, &all, NULL) < 0 || setsid() < 0 || fchdir(tree_fd) < 0 ||
                   prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || prctl(PR_SET_NAME, SUBREAPER_NAME) < 0
               ? -errno
               : 0;
}

static _Noreturn void run_subreaper(int tree_fd, int fifo_fd, int answer_fd, const Launch *launch) {
    pid_t pid = become_subreaper(tree_fd) ?: launch->start(-1, launch->userdata);
    (void)fd_write_all(answer_fd, &pid, sizeof(pid));
    dup2(fifo_fd, FIFO_FD);
    dup2(launch->exits_fd, EXITS_FD);
    close_descriptors(STDERR_FILENO + 1, ~0U);

    char folder[PATH_MAX] = "";
    Subreaper self = {.main = launch->exits_fd >= 0 ? MAX(pid, 0) : 0, .kill_at = USEC_INFINITY};
    self.proctrack = (Proctrack){&proctrack_subreapers, .fd = open("..", O_PATH)};
    snprintf(self.name, sizeof(self.name), "%s", basename(getcwd(folder, sizeof(folder)) ?: ""));
    hold_tree(&self);
}

/* The FIFO is opened first, so the tree counts as populated from the moment of the fork. The wait
 * for the pid is short: nothing before it touches a path of the task. */
pid_t subreaper_spawn(int tree_fd, const Launch *launch) {
    _cleanup_close_ int fifo_fd = openat(tree_fd, SUBREAPER_FIFO, O_RDWR | O_CLOEXEC);
    int ends[2];
    if (fifo_fd < 0 || pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    _cleanup_close_ int read_end = ends[0], write_end = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return -errno;
    if (pid == 0)
        run_subreaper(tree_fd, fifo_fd, write_end, launch);

    closep(&write_end);
    /* Without an answer the subreaper was killed, and its end is the task's. */
    pid_t answer;
    return TEMP_FAILURE_RETRY(read(read_end, &answer, sizeof(answer))) == sizeof(answer) ? answer
                                                                                         : pid;
}
