/* The life of a run. Its end is reported only once its cgroup is empty. */

#include <inttypes.h>
#include <search.h>
#include <stdio.h>

#include "base/crash.h"
#include "base/log.h"
#include "daemon/exec/local/private.h"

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

/* A run begins with its name, so a name can stand for one. */
static int compare_names(const void *a, const void *b) {
    static_assert(offsetof(Run, name) == 0, "a name is the key");
    return strcmp(a, b);
}

Run *run_find(Local *local, const char *name) {
    Run **found = tfind(name, &local->by_name, compare_names);
    return found ? *found : NULL;
}

Run *run_new(Local *local, const char *name, Phase phase) {
    Run *run = xnew(Run);
    *run = (Run){.local = local, .phase = phase, .pidfd = -1, .held = {-1, -1, -1}};
    run->cgroup_root = local->cgroup_root->identity;
    snprintf(run->name, sizeof(run->name), "%s", name);
    if (phase != PHASE_DELAYED && !tsearch(run, &local->by_name, compare_names))
        out_of_memory();
    list_append(phase == PHASE_DELAYED ? &local->delayed : &local->runs, &run->link);
    return run;
}

static void close_counted(Local *local, int fd) {
    local->n_fds -= fd >= 0;
    safe_close(fd);
}

static void stop_waiting(Run *run) {
    timer_stop(&run->backoff.timer);
    run->backoff.wait = 0;
    if (!watch_is_started(&run->watch))
        return;
    watch_stop(&run->watch);
    if (run->watch.fd != run->pidfd)
        close_counted(run->local, run->watch.fd);
}

void run_enter(Run *run, Phase phase) {
    stop_waiting(run);
    run->phase = phase;
    if (phase >= PHASE_DRAINING)
        close_counted(run->local, TAKE_FD(run->pidfd));
    if (phase == PHASE_ENDED) {
        timer_stop(&run->control_backoff.timer);
        limits_release(run);
    }
}

void run_free(Run *run) {
    if (run->phase != PHASE_DELAYED)
        tdelete(run, &run->local->by_name, compare_names);
    run_enter(run, PHASE_ENDED);
    list_remove(&run->link);
    for (int i = 0; i < START_HELD; i++)
        safe_close(run->held[i]);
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

static void on_due(void *userdata) {
    run_advance(userdata);
}

void run_retry(Run *run) {
    backoff_start(&run->backoff, run->local->config.loop, FIRST_LOOK_USEC, on_due, run);
}

void run_retry_by(Run *run, usec_t latest) {
    run_retry(run);
    if (run->backoff.timer.deadline > latest)
        timer_start(&run->backoff.timer, run->local->config.loop, latest, on_due, run);
}

/* The keeper forgets it last: until then, it is the keeper that vouches for what happened. */
void run_discard(Run *run) {
    if (run->attempt)
        TAKE_PTR(run->attempt)->executor_data = NULL;
    crash_point("local-before-release");
    int r = run->phase == PHASE_DELAYED ? 0 : cgroup_remove(run_cgroup(run));
    if (r < 0 && run->backoff.wait < LONGEST_WAIT) {
        if (run->phase != PHASE_DRAINING)
            run_enter(run, PHASE_DRAINING);
        run_retry(run);
        return;
    }
    if (r < 0)
        log_warning("cannot remove the cgroup of attempt %s: %s", run->name, strerror(-r));
    crash_point("local-after-rmdir");
    if (run->known_to_keeper)
        link_release(run->local, run->name);
    run_free(run);
}

static void on_events(void *userdata, _unused_ unsigned revents) {
    run_advance(userdata);
}

/* 1 or 0. While it is populated, it is watched, if descriptors are plenty. */
static int watch_populated(Run *run) {
    Local *local = run->local;
    bool watching = watch_is_started(&run->watch);
    int fd =
        watching ? run->watch.fd : cgroup_open_file(run_cgroup(run), "cgroup.events", O_RDONLY);
    CgroupEvents events = {0};
    int r = fd < 0 ? fd : cgroup_events_from(fd, &events);
    if (!watching && events.populated && local->n_fds < local->max_fds) {
        watch_start(&run->watch, local->config.loop, fd, POLLPRI, on_events, run);
        local->n_fds++;
    } else if (!watching)
        safe_close(fd);
    return r < 0 && r != -ENOENT && r != -ENODEV ? r : events.populated;
}

static void drain(Run *run) {
    int populated = TAKE(run->exit.empty, false) ? 0 : watch_populated(run);
    if (populated == 0) {
        if (!run->attempt) {
            if (watch_is_started(&run->watch))
                stop_waiting(run);
            run_discard(run);
            return;
        }
        run_enter(run, PHASE_ENDED);
        end_report(run);
        return;
    }
    leftovers_handle(run);
}

static void announce(Run *run) {
    if (!run->attempt || run->pid == 0 || run->exit.failed_step != STEP_NONE ||
        TAKE(run->announced, true))
        return;
    int held[START_HELD];
    for (int i = 0; i < START_HELD; i++)
        held[i] = TAKE_FD(run->held[i]);
    runner_report_running(run->local->executor.runner, run->attempt, &run->started,
                          run->adopted ? held : NULL);
}

void run_advance(Run *run) {
    if (!run->attempt && !run->local->adopted_all)
        return;
    if (run->phase == PHASE_UNKNOWN && run->attempt) {
        orphan_investigate(run);
        return;
    }
    if (run->phase == PHASE_UNKNOWN)
        run_enter(run, PHASE_DRAINING);
    if (run->phase < PHASE_RUNNING || run->phase == PHASE_ENDED)
        return;

    announce(run);
    if (!run->attempt && run->phase == PHASE_RUNNING)
        run->effects = EFFECT_KILL;
    control_apply(run);
    if (run->phase == PHASE_ORPHANED)
        orphan_watch(run);
    if (run->phase == PHASE_DRAINING)
        drain(run);
}
