#include "daemon/exec/local/leftovers.h"

#include "daemon/exec/local/run.h"
#include "daemon/exec/runner.h"
#include "proctrack/leftovers.h"

#define KILL_AGAIN_AFTER (50 * USEC_PER_MSEC)
/* A cgroup can count as populated for a moment after its last process was reaped. */
#define SURELY_POPULATED_AFTER (5 * USEC_PER_MSEC)

/* When the main process exited, on the monotonic clock. That may be before this daemon started. */
static usec_t exit_time(const Run *run, usec_t now) {
    if (run->exit.at <= ENDED_UNSEEN)
        return now;
    return saturating_sub(now, saturating_sub(clock_now(CLOCK_REALTIME), run->exit.at));
}

/* Worked out anew each time, as `set` can change the linger time and the time limit. */
static usec_t linger_deadline(const Run *run) {
    const Attempt *attempt = run->attempt;
    const Spec *spec = attempt->task->spec;
    usec_t deadline = run->lingers_since + spec->linger;
    if (spec->need.time_limit == 0)
        return deadline;
    return MIN(deadline, attempt->started.monotonic + attempt->paused_for + spec->need.time_limit);
}

/* Returns false once the leftovers have had their time. */
static bool linger(Run *run) {
    Attempt *attempt = run->attempt;
    usec_t now = clock_now(CLOCK_MONOTONIC);
    if (run->lingers_since == 0)
        run->lingers_since = exit_time(run, now);
    usec_t deadline = linger_deadline(run);
    if (now >= deadline || run->killed_leftovers)
        return false;

    /* From here on it is too late for the task to time out or be paused. */
    if (run->backoff.wait >= SURELY_POPULATED_AFTER && !attempt->exited)
        runner_report_exited(run->local->executor.runner, attempt);
    run_retry_by(run, deadline);
    return true;
}

void leftovers_handle(Run *run) {
    Stop stop = run->attempt ? run->attempt->stop : STOP_KILL;
    /* A shell dies of SIGTERM at once, but the program that it ran may be saving its work. */
    if (stop == STOP_TERMINATE) {
        if (!watch_is_started(&run->watch))
            run_retry(run);
        return;
    }
    if (stop <= STOP_SOFT && run->exit.known && linger(run))
        return;

    if (stop <= STOP_SOFT && !TAKE(run->killed_leftovers, true)) {
        run->backoff.wait = 0;
        (void)tree_kill_leftovers(run_tree(run));
    } else if (run->backoff.wait == 0 || run->backoff.wait >= KILL_AGAIN_AFTER)
        (void)tree_kill(run_tree(run)); /* older kernels let a fork slip past a kill */
    run_retry(run);
}

void leftovers_describe(const Run *run, const Outcome *outcome, Dict *detail, Buffer *message) {
    _cleanup_buffer_ Buffer names = {0};
    /* The keeper kills them while no daemon runs. */
    if (run->killed_leftovers || run->adopted)
        tree_killed_leftovers(run_tree(run), &names);
    if (names.size == 0)
        return;

    dict_add_list(detail, "killed", string_list_of(&names));
    if (message->size > 0 || outcome->reason != REASON_EXIT)
        return;
    if (outcome->exit_code != 0)
        buffer_printf(message, "exited with code %d; ", outcome->exit_code);
    executor_explain_killed(string_list_of(&names), message);
}
