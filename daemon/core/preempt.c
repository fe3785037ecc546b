#include "daemon/core/preempt.h"

#include "daemon/core/attempt.h"
#include "daemon/sched/bookings.h"

void attempt_preempt(Core *core, Attempt *attempt, PreemptMode mode, TaskId cause) {
    const Spec *spec = attempt->task->spec;
    bool warns = spec->signal != 0 && attempt->running && !attempt->paused;
    attempt->yielding = mode;
    attempt->victim_of = cause;
    attempt->yield_at = core->now.monotonic;
    if (warns) {
        attempt->yield_at += MIN(warning_lead(spec->signal), spec->queue->longest_grace);
        attempt_warn(core, attempt);
    }
    task_touch(core, attempt->task);
    if (attempt->yield_at > core->now.monotonic)
        attempt_update(core, attempt);
    else
        attempt_yield(core, attempt);
}

/* Whether it was let in because its time limit ended before the window, and was paused since. */
static bool has_outstayed(const Attempt *attempt, const Booking *booking) {
    usec_t limit = attempt->task->spec->need.time_limit, started = attempt->started.realtime;
    return limit > 0 && started > booking->made_at && started + limit <= booking->from;
}

static bool is_in_the_way(const Core *core, const Checkpoint *point, const Attempt *attempt) {
    const Booking *booking = point->booking;
    bool may_be_evicted =
        attempt->preempt_mode == PREEMPT_REQUEUE || has_outstayed(attempt, booking);
    if (attempt->uid == booking->uid || !attempt_can_yield(attempt) || !may_be_evicted)
        return false;
    if (booking_is_whole(booking))
        return true;
    for (Resource r = 0; r < RESOURCE_COUNTED; r++)
        if (booking->amounts[r] > 0 && attempt->allocated.of[r] > 0 &&
            point->taken[r] > bookable_amount(&core->machine, r) &&
            !is_within_own_booking(core, attempt->uid, r))
            return true;
    return false;
}

/* A preemptible one if there is any, and the youngest. */
static Attempt *next_to_evict(const Core *core, size_t index) {
    _cleanup_vector_ Outlook outlook = {0};
    Attempt *found = NULL;
    outlook_build(core, &outlook);
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        if (is_in_the_way(core, &outlook.items[index], attempt) &&
            (!found || attempt->preempt_mode != PREEMPT_NEVER ||
             found->preempt_mode == PREEMPT_NEVER))
            found = attempt;
    return found;
}

void preempt_for_bookings(Core *core) {
    for (size_t i = 0; i < core->bookings.n; i++) {
        Booking *booking = &core->bookings.items[i];
        if (booking->from > core->now.realtime || TAKE(booking->is_open, true))
            continue;
        core->nothing_fits = false;
        for (Attempt *victim; (victim = next_to_evict(core, i));)
            attempt_preempt(core, victim, PREEMPT_REQUEUE, 0);
    }
}
