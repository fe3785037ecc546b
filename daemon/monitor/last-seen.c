#include "daemon/monitor/last-seen.h"

/* Each note of the running tasks costs a sync, so the interval grows with their age: it is a tenth
 * of the youngest one's. */
#define NOTES_PER_AGE 10
#define SHORTEST_INTERVAL USEC_PER_SEC
#define LONGEST_INTERVAL (30 * USEC_PER_SEC)
/* So that the notes take half a percent of the loop's time at most. */
#define INTERVAL_PER_COST 200

/* Attempts are listed in the order in which they began, so search from the end. */
static const Attempt *youngest_local(const Core *core) {
    for (const Link *link = core->attempts.prev; link != &core->attempts; link = link->prev) {
        const Attempt *attempt = container_of(link, Attempt, link);
        if (attempt->executor_kind == EXECUTOR_LOCAL && attempt->running)
            return attempt;
    }
    return NULL;
}

static void note(void *userdata) {
    LastSeen *seen = userdata;
    _cleanup_dict_ Dict running = {0};
    usec_t began = clock_now(CLOCK_THREAD_CPUTIME_ID);
    if (!store_is_failing(seen->store)) { /* or notes would pile up */
        runner_describe_running(seen->runner, &running);
        store_put_extra(seen->store, EXTRA_LAST_SEEN, &running);
    }
    seen->cost = clock_now(CLOCK_THREAD_CPUTIME_ID) - began;
    seen->noted_at = seen->core->now.monotonic;
}

void last_seen_arm(LastSeen *seen) {
    const Attempt *youngest = youngest_local(seen->core);
    if (!youngest) {
        timer_stop(&seen->timer);
        seen->noted_at = 0;
        return;
    }
    if (seen->noted_at == 0)
        seen->noted_at = seen->core->now.monotonic;

    usec_t age = saturating_sub(seen->noted_at, youngest->started.monotonic);
    usec_t interval = MIN(MAX(age / NOTES_PER_AGE, SHORTEST_INTERVAL), LONGEST_INTERVAL);
    timer_start(&seen->timer, seen->loop,
                seen->noted_at + MAX(interval, seen->cost * INTERVAL_PER_COST), note, seen);
}

void last_seen_stop(LastSeen *seen) {
    if (timer_is_started(&seen->timer))
        note(seen);
    timer_stop(&seen->timer);
}
