#include "daemon/exec/local/orphan.h"

#include "daemon/exec/local/control.h"
#include "daemon/exec/local/run.h"
#include "daemon/exec/runner.h"

#define LONGEST_WAIT_FOR_REAPER (2 * USEC_PER_SEC)

/* The keeper is dead or has dropped the start, so no process can be forked into the tree any
 * more. A main process sets the birth note before it can end, so with emptiness read first,
 * an empty tree without the note never ran. */
bool orphan_investigate(Run *run) {
    Birth birth = {0};
    int populated = tree_is_populated(run_tree(run));
    int r = populated < 0 ? populated
                          : tree_recall(run_tree(run), BIRTH_ATTRIBUTE, &birth, sizeof(birth));
    if (is_shortage(r) || (r == -ENODATA && populated > 0)) {
        control_apply(run);
        run_retry(run);
        return false;
    }

    bool same_root = run->root_identity == run->local->root->identity;
    /* A missing tree proves that the run never began only if it was adopted. One that this
     * daemon made must have been removed by someone else, along with its note. */
    bool never_made = r == -ENOENT && run->adopted && run->pid == 0 && !run->attempt->running;
    if (same_root && (r == -ENODATA || never_made)) {
        run_give_up(run);
        return false;
    }

    if (run->adopted && !run->announced && populated <= 0)
        run->exit.at = ENDED_UNSEEN;
    if (r >= 0) {
        run->pid = (pid_t)birth.pid;
        run->born_by = birth.boottime;
        run->started = (Instant){birth.monotonic, birth.realtime};
    }
    run_enter(run, r >= 0 || run->pidfd >= 0 ? PHASE_ORPHANED : PHASE_DRAINING);
    return true;
}

/* The pid may have been reused, so the process must be in the tree, and older than the birth
 * note. */
static int open_main_process(const Run *run) {
    _cleanup_close_ int pidfd = tree_open_member(run_tree(run), run->pid);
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
    run->local->advance(run);
}

static int learn_exit(Run *run, int pidfd) {
    MainExit exit;
    int r = tree_main_exit(run_tree(run), pidfd, &exit);
    run->exit.known = r >= 0;
    if (r >= 0) {
        run->exit.status = exit.status;
        run->exit.at = exit.at ?: run->exit.at;
    }
    return r;
}

/* In a cgroup, the pidfd gives the exit status once the orphan's new parent has reaped it, which
 * some never do. A cancel does not wait for that. */
static void collect(Run *run, int pidfd) {
    if (run->exit.at == 0)
        run->exit.at = clock_now(CLOCK_REALTIME);
    int r = learn_exit(run, pidfd);
    if (r == -EAGAIN && run->attempt->stop < STOP_TERMINATE &&
        run->backoff.wait < LONGEST_WAIT_FOR_REAPER)
        run_retry(run);
    else
        run_enter(run, PHASE_DRAINING);
}

void orphan_watch(Run *run) {
    int r = run->pidfd >= 0 ? -EEXIST : open_main_process(run);
    run_keep_pidfd(run, r);

    if (r == -ESRCH) {
        (void)learn_exit(run, -1);
        run_enter(run, PHASE_DRAINING);
    } else if (run->pidfd < 0) { /* no descriptor to spare, so it is looked at now and then */
        run->backoff.wait = MAX(run->backoff.wait, USEC_PER_SEC);
        run_retry(run);
    } else if (has_exited(run->pidfd))
        collect(run, run->pidfd);
    else if (!watch_is_started(&run->watch))
        watch_start(&run->watch, run->local->config.loop, run->pidfd, POLLIN, on_exit_of_main, run);
}
