#include "daemon/sched/estimate.h"

#include "daemon/sched/forecast.h"
#include "daemon/sched/search.h"
#include "daemon/sched/share.h"
#include "daemon/sched/victims.h"
#include "protocol/warning-signal.h"

typedef struct Running {
    usec_t end; /* USEC_INFINITY if it is not known */
    TaskId id;
    const Spec *spec;
    Grant grant;
} Running;

/* The next task of one run queue, or the task that is asked about if it is in none. */
typedef struct Cursor {
    const Task *task; /* NULL past the last */
    usec_t ready_at;
    Amounts *owner_holds;
    bool is_passed; /* at the present time of the play */
} Cursor;

typedef struct Play {
    const Core *core;
    const Task *target;
    usec_t now, next_event;
    Room room;
    Outlook outlook;
    VECTOR(Running) running; /* by end */
    VECTOR(Cursor) cursors;
    Amounts *holdings; /* of each owner who has a cursor */
    const Need *reserved;
    usec_t reserved_start;
    uint64_t *steps;
} Play;

static void play_clear(Play *play) {
    room_clear(&play->room);
    VECTOR_CLEAR(&play->outlook);
    VECTOR_CLEAR(&play->running);
    VECTOR_CLEAR(&play->cursors);
    free(play->holdings);
}

static void spend(const Play *play, uint64_t steps) {
    *play->steps = saturating_sub(*play->steps, steps);
}

static void count(Play *play, const Running *running, int sign) {
    room_change(&play->room, running->spec, &running->grant, sign);
    spend(play, play->cursors.n);
    for (size_t i = 0; i < play->cursors.n; i++) {
        const Cursor *cursor = &play->cursors.items[i];
        if (cursor->task && task_batch(cursor->task)->owner == running->spec->batch->owner) {
            (sign > 0 ? amounts_add : amounts_subtract)(cursor->owner_holds,
                                                        &running->grant.amounts);
            return;
        }
    }
}

static void add_running(Play *play, Running running) {
    size_t i = play->running.n;
    VECTOR_PUSH(&play->running, running);
    for (; i > 0 && play->running.items[i - 1].end > running.end; i--)
        play->running.items[i] = play->running.items[i - 1];
    play->running.items[i] = running;
    spend(play, play->running.n);
    count(play, &running, 1);
}

static void add_cursor(Play *play, const Task *task, usec_t ready_at, Amounts *owner_holds) {
    VECTOR_PUSH(&play->cursors, (Cursor){task, ready_at, .owner_holds = owner_holds});
    room_follow(&play->room, task->spec);
}

/* One that is being stopped, or would yield to the spec, still has its warning and its grace. */
static usec_t end_for(const Core *core, const Attempt *attempt, const Spec *spec) {
    const Spec *own = attempt->task->spec;
    usec_t now = core->now.monotonic, grace = MIN(own->grace, own->queue->longest_grace), left;
    if (attempt->yielding == PREEMPT_REQUEUE && attempt->stop <= STOP_SOFT)
        left = saturating_sub(attempt->yield_at, now) + grace;
    else if (attempt->leaving == PREEMPT_REQUEUE)
        left = attempt->stop == STOP_TERMINATE ? saturating_sub(attempt->step_at, now) : 0;
    else if (yield_mode(core, attempt, spec) == PREEMPT_REQUEUE)
        left = MIN(warning_lead(own->signal), own->queue->longest_grace) + grace;
    else
        return attempt_expected_realtime(core, attempt);
    return MIN(saturating_add(core->now.realtime, left), attempt_expected_realtime(core, attempt));
}

static void set_up(Play *play, usec_t ready_at) {
    const Core *core = play->core;
    const Task *target = play->target;
    bool is_listed = target->state == STATE_READY && target->spec->runqueue;
    Amounts *holds = play->holdings = xcalloc(core->all_owners.n, sizeof(Amounts));
    for (size_t i = 0; i < core->all_owners.n; i++, holds++) {
        const Owner *owner = core->all_owners.items[i];
        LIST_FOREACH (runqueue, &owner->active, RunQueue, link)
            if (executor_traits[runqueue->size_class.executor_kind].holds_resources)
                add_cursor(play, spec_first_ready(runqueue_first(runqueue)), 0, holds);
        if (!is_listed && owner == task_batch(target)->owner)
            add_cursor(play, target, ready_at, holds);
    }

    LIST_FOREACH (attempt, &core->attempts, Attempt, link) {
        if (attempt->prefetched || *play->steps == 0)
            continue;
        add_running(play, (Running){end_for(core, attempt, target->spec), attempt->id,
                                    attempt->task->spec, attempt_grant(attempt)});
    }
    outlook_build(core, &play->outlook);
}

static Cursor *best_cursor(const Play *play) {
    Cursor *found = NULL;
    Ranked best = {0};
    spend(play, play->cursors.n);
    for (Cursor *cursor = play->cursors.items; cursor < play->cursors.items + play->cursors.n;
         cursor++) {
        if (!cursor->task || cursor->is_passed)
            continue;
        Spec *spec = cursor->task->spec;
        double share = dominant_share(&play->core->machine, cursor->owner_holds);
        bool is_booked = has_booking_at(play->core, spec->batch->owner->uid, play->now);
        const Ranked ranked = {spec,
                               (is_booked ? BOOKING_PRIORITY : 0) + spec->queue->rules->priority,
                               fair_share_rank(spec->batch->owner, share)};
        if (ranks_before(&ranked, &best)) {
            best = ranked;
            found = cursor;
        }
    }
    return found;
}

static void advance(Cursor *cursor) {
    const Spec *spec = cursor->task->spec;
    if (cursor->task->link.next != &spec->ready) {
        cursor->task = container_of(cursor->task->link.next, Task, link);
        return;
    }
    spec = runqueue_find(spec->runqueue, spec, NULL, NULL);
    cursor->task = spec ? spec_first_ready(spec) : NULL;
}

static bool is_throttled(const Play *play, const Batch *batch) {
    uint32_t n = 0;
    for (size_t i = 0; batch->max_running > 0 && i < play->running.n; i++)
        n += play->running.items[i].spec->batch == batch;
    return n > 0 && n >= batch->max_running;
}

static void reserve(Play *play, const Need *need) {
    Load load = play->room.load;
    spend(play, play->running.n);
    for (size_t i = 0; i < play->running.n; i++) {
        const Running *running = &play->running.items[i];
        load_change(&load, &running->grant, -1);
        if (pool_shortage(&play->core->machine, &load, need, true) == RESOURCE_COUNT) {
            play->reserved = need;
            play->reserved_start = running->end;
            return;
        }
    }
}

static bool would_delay_reserved(const Play *play, const Need *need) {
    if (!play->reserved || (play->reserved_start != USEC_INFINITY &&
                            saturating_add(play->now, need->duration) <= play->reserved_start))
        return false;
    return need_uses(need,
                     pool_shortage(&play->core->machine, &play->room.load, play->reserved, true));
}

/* For Grant.borrowed. If its owner's booking lies ahead, the play stops at the beginning of that.
 */
static unsigned lent_by_booking(Play *play, const Cursor *cursor) {
    const Core *core = play->core;
    const Spec *spec = cursor->task->spec;
    uid_t uid = spec->batch->owner->uid;
    for (size_t i = 0; i < core->bookings.n; i++)
        if (core->bookings.items[i].uid == uid && core->bookings.items[i].from > play->now)
            play->next_event = MIN(play->next_event, core->bookings.items[i].from);
    return booking_has_room(core, uid, play->now, cursor->owner_holds, &spec->need)
               ? borrowable(spec_preempt_mode(spec))
               : 0;
}

static bool can_start(Play *play, const Cursor *cursor) {
    const Spec *spec = cursor->task->spec;
    const Need *need = &spec->need;
    Grant wanted = need_grant(play->core, spec, need);
    wanted.borrowed = lent_by_booking(play, cursor);
    const Booking *booking =
        outlook_conflict(play->core, &play->outlook, &play->room.load, spec, need, play->now);
    usec_t wakes_at = MAX(booking ? booking->until : 0, cursor->ready_at);
    if (wakes_at > play->now) {
        play->next_event = MIN(play->next_event, wakes_at);
        return false;
    }
    if (spec_is_barred(spec, need) || is_throttled(play, spec->batch) ||
        room_cap_shortage(&play->room, spec, &wanted).cap)
        return false;
    if (pool_shortage(&play->core->machine, &play->room.load, need, true) == RESOURCE_COUNT)
        return !would_delay_reserved(play, need);
    if (!play->reserved)
        reserve(play, need);
    return false;
}

/* Starts what can start at the present time of the play. Returns whether the target can. */
static bool start_tasks(Play *play) {
    play->reserved = NULL;
    play->next_event = USEC_INFINITY;
    for (size_t i = 0; i < play->cursors.n; i++)
        play->cursors.items[i].is_passed = false;

    for (Cursor *cursor; *play->steps > 0 && (cursor = best_cursor(play));) {
        if ((cursor->is_passed = !can_start(play, cursor)))
            continue;
        if (cursor->task == play->target)
            return true;
        const Spec *spec = cursor->task->spec;
        GpuChoice gpus = {0};
        if (need_wants_gpu(&spec->need))
            pool_choose_gpus(&play->core->machine, &play->room.load, &spec->need, true, &gpus);
        add_running(play, (Running){saturating_add(play->now, spec->need.duration),
                                    task_id(cursor->task), spec, spec_grant(spec, gpus)});
        advance(cursor);
    }
    return false;
}

static void end_tasks(Play *play) {
    Running *running = play->running.items;
    size_t n = 0;
    for (; n < play->running.n && running[n].end <= play->now; n++)
        count(play, &running[n], -1);
    play->running.n -= n;
    if (n > 0)
        memmove(running, running + n, play->running.n * sizeof(Running));
}

static TaskId find_unbounded(const Play *play) {
    const Spec *spec = play->target->spec;
    for (size_t i = 0; i < play->running.n; i++)
        for (Resource r = 0; r < RESOURCE_COUNT; r++)
            if (need_uses(&spec->need, r) && play->running.items[i].grant.amounts.of[r] > 0)
                return play->running.items[i].id;
    return 0;
}

Estimate estimate_start(const Core *core, const Task *task, usec_t ready_at, uint64_t *steps) {
    _cleanup_(play_clear) Play play = {core, task, core->now.realtime,
                                       .room = room_new(core, BASIS_NOTHING), .steps = steps};
    if (core->drained || spec_is_barred(task->spec, &task->spec->need) ||
        pool_shortage(&core->machine, &(Load){0}, &task->spec->need, true) != RESOURCE_COUNT)
        return (Estimate){0};
    set_up(&play, ready_at);
    while (!start_tasks(&play)) {
        if (*steps == 0)
            return (Estimate){0};
        play.now =
            MIN(play.next_event, play.running.n > 0 ? play.running.items[0].end : UINT64_MAX);
        if (play.now == USEC_INFINITY)
            return (Estimate){.unbounded = find_unbounded(&play)};
        end_tasks(&play);
    }
    return (Estimate){.start = play.now};
}
