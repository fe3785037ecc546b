#include "daemon/exec/local/run.h"

#include <inttypes.h>
#include <search.h>
#include <stdio.h>

#include "base/crash.h"
#include "base/log.h"
#include "daemon/exec/local/cores.h"
#include "daemon/exec/local/requests.h"

#define LONGEST_WAIT (2 * USEC_PER_SEC)
#define FIRST_LOOK_USEC 50 /* cgroup.events may take 10 ms to notify: too long for a short task */

void backoff_start(Backoff *backoff, Loop *loop, usec_t first, void (*due)(void *),
                   void *userdata) {
    backoff->wait = MIN(MAX(2 * backoff->wait, first), LONGEST_WAIT);
    timer_start(&backoff->timer, loop, clock_now(CLOCK_MONOTONIC) + backoff->wait, due, userdata);
}

AttemptName attempt_name(const Attempt *attempt) {
    AttemptName name;
    snprintf(name.text, sizeof(name.text), "%" PRIu64 ".%" PRIu32, attempt->id, attempt->number);
    return name;
}

AttemptPath attempt_path(const Attempt *attempt) {
    AttemptPath path;
    const char *parent = dict_get_string(&attempt->handle, "parent");
    snprintf(path.text, sizeof(path.text), "%.*s%s%s", KEEPER_NAME_SIZE - 1, parent ?: "",
             parent ? "/" : "", attempt_name(attempt).text);
    return path;
}

/* The name is a Run's first member, so this compares runs and bare names alike. */
static int compare_names(const void *a, const void *b) {
    static_assert(offsetof(Run, name) == 0, "a name is the key");
    return strcmp(a, b);
}

Run *run_find(Local *local, const char *name) {
    Run **found = tfind(name, &local->by_name, compare_names);
    return found ? *found : NULL;
}

Run *run_new(Local *local, const char *path, Phase phase) {
    Run *run = xnew(Run);
    *run =
        (Run){.local = local, .phase = phase, .pidfd = -1, .step_locks = -1, .held = {-1, -1, -1}};
    run->root_identity = local->root->identity;
    snprintf(run->name, sizeof(run->name), "%s", basename(path));
    snprintf(run->path, sizeof(run->path), "%s", path);
    if (phase != PHASE_DELAYED && !tsearch(run, &local->by_name, compare_names))
        out_of_memory();
    list_append(phase == PHASE_DELAYED ? &local->delayed : &local->runs, &run->link);
    return run;
}

static void close_counted(Local *local, int fd) {
    local->n_fds -= fd >= 0;
    safe_close(fd);
}

void run_stop_waiting(Run *run) {
    timer_stop(&run->backoff.timer);
    run->backoff.wait = 0;
    if (!watch_is_started(&run->watch))
        return;
    watch_stop(&run->watch);
    if (run->watch.fd != run->pidfd)
        close_counted(run->local, run->watch.fd);
}

void run_enter(Run *run, Phase phase) {
    run_stop_waiting(run);
    run->phase = phase;
    if (phase >= PHASE_DRAINING)
        close_counted(run->local, TAKE_FD(run->pidfd));
    if (phase == PHASE_ENDED) {
        timer_stop(&run->control_backoff.timer);
        close_counted(run->local, TAKE_FD(run->step_locks));
        cores_release(run);
        list_remove(&run->sampled);
        heap_remove(&run->local->measured, &run->measured_node);
        heap_remove(&run->local->fresh, &run->fresh_node);
    }
}

void run_free(Run *run) {
    if (run->phase != PHASE_DELAYED)
        tdelete(run, &run->local->by_name, compare_names);
    run_enter(run, PHASE_ENDED);
    list_remove(&run->link);
    for (int i = 0; i < START_HELD; i++)
        safe_close(run->held[i]);
    free(run->gpu.cards.items);
    free(run->exit.subject);
    free(run);
}

void run_keep_pidfd(Run *run, int pidfd) {
    Local *local = run->local;
    if (pidfd < 0 || run->pidfd >= 0 || local->n_fds >= local->max_fds) {
        safe_close(pidfd);
        return;
    }
    run->pidfd = pidfd;
    local->n_fds++;
}

uint64_t run_most_pids(const Run *run) {
    return run->pids_limit +
           (run->pids_limit > 0 && dict_get_bool(&run->attempt->handle, "session_leader"));
}

void run_describe_tracking(const Run *run, Dict *detail) {
    const TaskRoot *root = run->local->root;
    if (root->no_cgroups)
        dict_add_text(detail, "tracking", root->proctrack.ops->name);
}

static void on_due(void *userdata) {
    Run *run = userdata;
    run->local->advance(run);
}

void run_retry(Run *run) {
    backoff_start(&run->backoff, run->local->config.loop, FIRST_LOOK_USEC, on_due, run);
}

void run_retry_by(Run *run, usec_t latest) {
    run_retry(run);
    if (run->backoff.timer.deadline > latest)
        timer_start(&run->backoff.timer, run->local->config.loop, latest, on_due, run);
}

/* The keeper is told last: until then, a later daemon can still learn from it what happened. */
void run_discard(Run *run) {
    if (run->attempt)
        TAKE_PTR(run->attempt)->executor_data = NULL;
    crash_point("local-before-release");
    int r = run->phase == PHASE_DELAYED ? 0 : tree_remove(run_tree(run));
    if (r < 0 && run->backoff.wait < LONGEST_WAIT) {
        if (run->phase != PHASE_DRAINING)
            run_enter(run, PHASE_DRAINING);
        run_retry(run);
        return;
    }
    if (r < 0)
        log_warning("cannot remove the cgroup or folder of attempt %s: %s", run->name,
                    strerror(-r));
    crash_point("local-after-rmdir");
    if (run->known_to_keeper)
        requests_queue_release(run->local, run->name);
    run_free(run);
}

void run_give_up(Run *run) {
    Runner *runner = run->local->executor.runner;
    Attempt *attempt = run->attempt;
    run_discard(run);
    runner_report_unstarted(runner, attempt);
}
