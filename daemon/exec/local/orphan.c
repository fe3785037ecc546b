/* Runs that no keeper knows, because theirs died or never heard of them. */

#include "cgroup/process.h"
#include "daemon/exec/local/private.h"
#include "daemon/exec/runner.h"

#define LONGEST_WAIT_FOR_REAPER (2 * USEC_PER_SEC)

/* Its keeper is dead or has dropped the request, so no process can be born here any more. Emptiness
 * is read first: a process writes its note before it can end. */
void orphan_investigate(Run *run) {
    Birth birth = {0};
    int populated = cgroup_is_populated(run_cgroup(run));
    int r = populated < 0 ? populated
                          : cgroup_recall(run_cgroup(run), BIRTH_ATTRIBUTE, &birth, sizeof(birth));
    if (is_shortage(r) || (r == -ENODATA && populated > 0)) {
        control_apply(run);
        run_retry(run);
        return;
    }

    bool same_cgroup_root = run->cgroup_root == run->local->cgroup_root->identity;
    /* A cgroup that this daemon made was taken away, and its note with it. */
    bool never_made = r == -ENOENT && run->adopted && run->pid == 0 && !run->attempt->running;
    if (same_cgroup_root && (r == -ENODATA || never_made)) {
        start_give_up(run);
        return;
    }

    if (run->adopted && !run->announced && populated <= 0)
        run->exit.at = ENDED_UNSEEN;
    if (r >= 0) {
        run->pid = (pid_t)birth.pid;
        run->born_by = birth.boottime;
        run->started = (Instant){birth.monotonic, birth.realtime};
    }
    run_enter(run, r >= 0 || run->pidfd >= 0 ? PHASE_ORPHANED : PHASE_DRAINING);
    run_advance(run);
}

/* The pid is only a hint: the process must be in the cgroup, and older than the note. */
static int open_main_process(const Run *run) {
    _cleanup_free_ char *path = xasprintf("%s/%s", run->local->cgroup_root->tasks_path, run->name);
    _cleanup_close_ int pidfd = cgroup_open_member(path, run->pid);
    usec_t birth = 0;
    int r = pidfd < 0 ? pidfd : process_birth(run->pid, &birth);
    if (r < 0)
        return r;
    return birth <= run->born_by ? TAKE_FD(pidfd) : -ESRCH;
}

static bool has_exited(int pidfd) {
    return poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, 0) > 0;
}

static void on_exit_of_main(void *userdata, _unused_ unsigned revents) {
    Run *run = userdata;
    run_enter(run, PHASE_ORPHANED);
    run_advance(run);
}

/* Its status is there once its new parent has reaped it, which some never do. A cancel does not
 * wait for that. */
static void collect(Run *run, int pidfd) {
    if (run->exit.at == 0)
        run->exit.at = clock_now(CLOCK_REALTIME);
    int r = process_exit_status(pidfd, &run->exit.status);
    run->exit.known = r >= 0;
    if (r == -EAGAIN && run->attempt->stop < STOP_TERMINATE &&
        run->backoff.wait < LONGEST_WAIT_FOR_REAPER)
        run_retry(run);
    else
        run_enter(run, PHASE_DRAINING);
}

void orphan_watch(Run *run) {
    int r = run->pidfd >= 0 ? -EEXIST : open_main_process(run);
    run_keep_pidfd(run, r);

    if (r == -ESRCH)
        run_enter(run, PHASE_DRAINING);
    else if (run->pidfd < 0) { /* no descriptor to spare, so it is looked at now and then */
        run->backoff.wait = MAX(run->backoff.wait, USEC_PER_SEC);
        run_retry(run);
    } else if (has_exited(run->pidfd))
        collect(run, run->pidfd);
    else if (!watch_is_started(&run->watch))
        watch_start(&run->watch, run->local->config.loop, run->pidfd, POLLIN, on_exit_of_main, run);
}
