#include "daemon/exec/local/advance.h"

#include "daemon/exec/local/control.h"
#include "daemon/exec/local/end.h"
#include "daemon/exec/local/leftovers.h"
#include "daemon/exec/local/orphan.h"
#include "daemon/exec/local/run.h"
#include "daemon/exec/local/sample.h"

static void on_events(void *userdata, _unused_ unsigned revents) {
    run_advance(userdata);
}

/* Returns whether the tree has processes, or a negative errno. While it has, it is watched, if
 * descriptors are plenty. */
static int watch_populated(Run *run) {
    Local *local = run->local;
    if (watch_is_started(&run->watch)) {
        watch_close(&run->watch);
        local->n_fds--;
    }
    struct pollfd change = {.fd = -1};
    int r = tree_watch(run_tree(run), local->n_fds < local->max_fds ? &change : NULL);
    if (change.fd >= 0) {
        watch_start(&run->watch, local->config.loop, change.fd, (unsigned)change.events, on_events,
                    run);
        local->n_fds++;
    }
    return r;
}

static void drain(Run *run) {
    int populated = TAKE(run->exit.empty, false) ? 0 : watch_populated(run);
    if (populated == 0) {
        if (!run->attempt) {
            if (watch_is_started(&run->watch))
                run_stop_waiting(run);
            run_discard(run);
            return;
        }
        run_enter(run, PHASE_ENDED);
        end_report(run);
        return;
    }
    leftovers_handle(run);
}

/* Reports the attempt as running, once. */
static void announce(Run *run) {
    if (!run->attempt || run->pid == 0 || run->exit.failed_step != STEP_NONE ||
        TAKE(run->announced, true))
        return;
    sample_begin(run);
    int held[START_HELD];
    for (int i = 0; i < START_HELD; i++)
        held[i] = TAKE_FD(run->held[i]);
    runner_report_running(run->local->executor.runner, run->attempt, &run->started,
                          run->adopted ? held : NULL);
}

void run_advance(Run *run) {
    if (!run->attempt && !run->local->adopted_all)
        return;
    if (run->phase == PHASE_UNKNOWN && run->attempt && !orphan_investigate(run))
        return;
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
