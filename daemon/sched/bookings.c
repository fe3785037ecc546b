#include "daemon/sched/bookings.h"

uint64_t bookable_amount(const Machine *machine, Resource resource) {
    uint64_t total = machine->total.of[resource];
    for (size_t i = 0; resource == RESOURCE_GPUS && i < machine->n_gpus; i++)
        total -= machine->gpus[i].drained ? MILLI : 0;
    return total;
}

uint64_t booking_amount(const Machine *machine, const Booking *booking, Resource resource) {
    return booking_is_whole(booking) ? bookable_amount(machine, resource)
                                     : booking->amounts[resource];
}

usec_t attempt_latest_end(const Core *core, const Attempt *attempt) {
    usec_t limit = attempt->task->spec->need.time_limit, now = core->now.monotonic;
    if (limit == 0 || attempt->paused)
        return USEC_INFINITY;
    return core->now.realtime +
           saturating_sub(attempt->started.monotonic + attempt->paused_for + limit, now);
}

static uint64_t booked_for(const Core *core, uid_t uid, Resource resource, usec_t at) {
    uint64_t sum = 0;
    for (size_t i = 0; i < core->bookings.n; i++) {
        const Booking *booking = &core->bookings.items[i];
        if (booking->uid == uid && booking_covers(booking, at))
            sum += booking_amount(&core->machine, booking, resource);
    }
    return sum;
}

/* Adds up the attempts that can still run at a time: those of one user, or of all. */
static void sum_attempts(const Core *core, const uid_t *uid, usec_t at,
                         uint64_t sum[RESOURCE_COUNTED]) {
    uint64_t cards = 0;
    LIST_FOREACH (attempt, &core->attempts, Attempt, link) {
        bool is_gone = at > core->now.realtime && attempt_latest_end(core, attempt) <= at;
        bool yields = attempt->preempt_mode == PREEMPT_REQUEUE && at > core->now.realtime;
        if ((uid && attempt->uid != *uid) || is_gone || yields ||
            attempt->leaving == PREEMPT_REQUEUE)
            continue;
        /* One that is blocked or frozen takes its CPUs back when it goes on. */
        sum[RESOURCE_CPUS] += attempt->suspended || attempt->prefetched ? 0 : attempt->cpus;
        sum[RESOURCE_MEMORY] += attempt->allocated.of[RESOURCE_MEMORY];
        cards |= attempt->gpu_mask;
    }
    sum[RESOURCE_GPUS] = (uint64_t)__builtin_popcountll(cards) * MILLI;
}

/* What is booked for a user at a time, less what their own attempts take of it. */
static void unused_by(const Core *core, uid_t uid, usec_t at, uint64_t unused[RESOURCE_COUNTED]) {
    uint64_t own[RESOURCE_COUNTED] = {0}, any = 0;
    for (Resource r = 0; r < RESOURCE_COUNTED; r++)
        any |= unused[r] = booked_for(core, uid, r, at);
    if (any > 0)
        sum_attempts(core, &uid, at, own);
    for (Resource r = 0; r < RESOURCE_COUNTED; r++)
        unused[r] = saturating_sub(unused[r], own[r]);
}

static bool is_first_for_its_user(const Core *core, const Booking *booking, usec_t at) {
    for (const Booking *other = core->bookings.items; other < booking; other++)
        if (other->uid == booking->uid && booking_covers(other, at))
            return false;
    return booking_covers(booking, at);
}

void outlook_build(const Core *core, Outlook *outlook) {
    const Booking *bookings = core->bookings.items;
    for (size_t i = 0; i < core->bookings.n; i++) {
        Checkpoint point = {&bookings[i], .at = MAX(bookings[i].from, core->now.realtime)};
        sum_attempts(core, NULL, point.at, point.taken);
        for (size_t j = 0; j < core->bookings.n; j++) {
            uint64_t unused[RESOURCE_COUNTED] = {0};
            if (is_first_for_its_user(core, &bookings[j], point.at))
                unused_by(core, bookings[j].uid, point.at, unused);
            for (Resource r = 0; r < RESOURCE_COUNTED; r++)
                point.taken[r] += unused[r];
        }
        VECTOR_PUSH(outlook, point);
    }
}

static uint64_t amount_wanted(const Need *need, Resource resource) {
    uint64_t amount = need->amounts.of[resource];
    return resource == RESOURCE_GPUS && need_wants_gpu(need) ? MAX(amount, MILLI) : amount;
}

static bool is_in_the_way(const Core *core, const Checkpoint *point, uid_t uid, const Need *need) {
    const Booking *booking = point->booking;
    if (booking_is_whole(booking))
        return true;
    uint64_t own[RESOURCE_COUNTED];
    unused_by(core, uid, point->at, own);
    for (Resource r = 0; r < RESOURCE_COUNTED; r++) {
        uint64_t more = saturating_sub(amount_wanted(need, r), own[r]);
        if (booking->amounts[r] > 0 && more > 0 &&
            point->taken[r] + more > bookable_amount(&core->machine, r))
            return true;
    }
    return false;
}

const Booking *outlook_conflict(const Core *core, const Outlook *outlook, const Spec *like,
                                const Need *need, usec_t start) {
    uid_t uid = like->batch->owner->uid;
    usec_t end = need->time_limit > 0 ? start + need->time_limit : USEC_INFINITY;
    /* One that a booking requeues may run right up to it. */
    if (spec_preempt_mode(like) == PREEMPT_REQUEUE)
        end = start + 1;
    for (size_t i = 0; need->executor_kind == EXECUTOR_LOCAL && i < outlook->n; i++) {
        const Checkpoint *point = &outlook->items[i];
        const Booking *booking = point->booking;
        if (point->at < end && start < booking->until && booking->uid != uid &&
            is_in_the_way(core, point, uid, need))
            return booking;
    }
    return NULL;
}

bool has_open_booking(const Core *core, uid_t uid, const Need *need) {
    usec_t now = core->now.realtime;
    uint64_t unused[RESOURCE_COUNTED];
    bool uses_any = false;
    if (need)
        unused_by(core, uid, now, unused);
    for (Resource r = 0; r < RESOURCE_COUNTED; r++) {
        if (booked_for(core, uid, r, now) == 0 || (need && !need_uses(need, r)))
            continue;
        if (need && amount_wanted(need, r) > unused[r])
            return false;
        uses_any = true;
    }
    return uses_any;
}
