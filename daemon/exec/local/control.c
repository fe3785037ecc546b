#include "daemon/exec/local/control.h"

#include <signal.h>

#include "base/crash.h"
#include "base/log.h"
#include "daemon/exec/local/limits.h"
#include "daemon/exec/local/run.h"

#define FIRST_LOOK_USEC 100
/* A process in an uninterruptible sleep never freezes. The waits add up to twice this. */
#define LONGEST_WAIT_TO_FREEZE (200 * USEC_PER_MSEC)

/* A note on the tree keeps a later daemon from sending SIGTERM a second time. */
static int begin_termination(Run *run) {
    char note;
    int r = run->terminated ? 0 : tree_recall(run_tree(run), TERMINATED_ATTRIBUTE, &note, 1);
    if (is_shortage(r))
        return r;
    if (r < 0) /* SIGCONT, since a stopped process cannot run its handler */
        run->signals |= signal_bit(SIGTERM) | signal_bit(SIGCONT);
    run->terminated = true;
    run->effects |= EFFECT_SIGNAL | EFFECT_FREEZE;
    return 0;
}

static int signal_main_process(Run *run) {
    if (run->main_signals != 0 && run->pid > 0 && run->phase < PHASE_DRAINING) {
        int r = tree_signal_member(run_tree(run), run->pid, run->main_signals);
        if (r < 0)
            return r;
    }
    run->main_signals = 0;
    return 0;
}

static int signal_steps(Run *run) {
    if (run->step_signals == 0)
        return 0;
    int r = tree_signal_children_of(run_tree(run), STEP_LEADER_NAME, run->step_signals);
    if (!is_shortage(r))
        run->step_signals = 0;
    return r;
}

static int send_signals(Run *run) {
    int r = signal_main_process(run) ?: signal_steps(run);
    if (r < 0 || run->signals == 0)
        return r;
    run->effects |= EFFECT_FREEZE;
    r = tree_quiesce(run_tree(run));
    if (r < 0)
        return r;
    if (r == 0 && run->control_backoff.wait < LONGEST_WAIT_TO_FREEZE)
        return -EAGAIN;

    crash_point("local-while-frozen");
    r = tree_signal(run_tree(run), run->signals);
    if (r < 0)
        return r;
    run->signals = 0;
    if (run->terminated)
        (void)tree_note(run_tree(run), TERMINATED_ATTRIBUTE, "", 1);
    return 0;
}

static int match_pause(Run *run) {
    return tree_freeze(run_tree(run), run->attempt && run->attempt->paused && !run->terminated);
}

static int kill_all(Run *run) {
    run->signals = run->main_signals = run->step_signals = 0;
    if (run->phase == PHASE_DRAINING)
        run->backoff.wait = 0;
    int r = tree_kill(run_tree(run));
    crash_point("local-after-kill");
    return r;
}

static int change_limits(Run *run) {
    if (run->attempt)
        limits_change(run);
    return 0;
}

static void on_due(void *userdata) {
    control_apply(userdata);
}

void control_apply(Run *run) {
    /* A kill comes first: it waits for nothing, and makes the signals needless. */
    static const struct {
        Effect effect;
        int (*apply)(Run *run);
    } steps[] = {
        {EFFECT_KILL, kill_all},
        {EFFECT_LIMIT, change_limits},
        {EFFECT_TERMINATE, begin_termination},
        {EFFECT_SIGNAL, send_signals},
        {EFFECT_FREEZE, match_pause},
    };
    for (size_t i = 0; i < ELEMENTSOF(steps); i++) {
        int r = run->effects & steps[i].effect ? steps[i].apply(run) : 0;
        if (is_shortage(r)) {
            backoff_start(&run->control_backoff, run->local->config.loop, FIRST_LOOK_USEC, on_due,
                          run);
            return;
        }
        if (r < 0 && r != -ENOENT && r != -ENODEV)
            log_warning("cannot signal or pause attempt %s: %s", run->name, strerror(-r));
        run->effects &= ~(unsigned)steps[i].effect;
    }
    timer_stop(&run->control_backoff.timer);
    run->control_backoff.wait = 0;
}
