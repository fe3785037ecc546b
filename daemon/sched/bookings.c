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

static uint64_t count_cards(const Machine *machine, uint64_t mask) {
    uint64_t sum = 0;
    for (; mask; mask &= mask - 1)
        sum += machine->gpus[__builtin_ctzll(mask)].drained ? 0 : MILLI;
    return sum;
}

/* Adds up the attempts and claims that can still run at a time: those of one user, or of all. */
static Amounts sum_at(const Core *core, const uid_t *uid, usec_t at) {
    Amounts sum = {0};
    uint64_t cards = 0;
    usec_t now = core->now.realtime;
    LIST_FOREACH (attempt, &core->attempts, Attempt, link) {
        if ((uid && attempt->uid != *uid) || attempt->leaving == PREEMPT_REQUEUE ||
            (at > now &&
             (attempt->preempt_mode == PREEMPT_REQUEUE || attempt_latest_end(core, attempt) <= at)))
            continue;
        /* One that is blocked takes its CPUs back when it goes on. */
        sum.of[RESOURCE_CPUS] += attempt->suspended || attempt->prefetched ? 0 : attempt->cpus;
        sum.of[RESOURCE_MEMORY] += attempt->allocated.of[RESOURCE_MEMORY];
        cards |= attempt->gpu_mask;
    }
    for (size_t i = 0; i < core->claims.n; i++) {
        const Spec *spec = core->claims.items[i].spec;
        if ((uid && spec->batch->owner->uid != *uid) ||
            (at > now && (spec_preempt_mode(spec) == PREEMPT_REQUEUE ||
                          (spec->time > 0 && now + spec->time <= at))))
            continue;
        amounts_add(&sum, &spec->need.amounts);
        cards |= core->claims.items[i].gpus.mask;
    }
    sum.of[RESOURCE_GPUS] = count_cards(&core->machine, cards);
    return sum;
}

static uint64_t cpus_of_blocked(const Core *core) {
    uint64_t sum = 0;
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        if (attempt->n_waits > 0 && !attempt->suspended && attempt->leaving == PREEMPT_NEVER)
            sum += attempt->cpus;
    return sum;
}

/* What is booked for a user at a time, less what their own tasks take of it. */
static Amounts unused_by(const Core *core, uid_t uid, usec_t at) {
    Amounts unused = {0};
    if (!has_booking_at(core, uid, at))
        return unused;
    const Amounts own = sum_at(core, &uid, at);
    for (Resource r = 0; r < RESOURCE_COUNTED; r++)
        unused.of[r] = saturating_sub(booked_for(core, uid, r, at), own.of[r]);
    return unused;
}

static bool is_first_for_its_user(const Core *core, const Booking *booking, usec_t at) {
    for (const Booking *other = core->bookings.items; other < booking; other++)
        if (other->uid == booking->uid && booking_covers(other, at))
            return false;
    return true;
}

void outlook_build(const Core *core, Outlook *outlook) {
    const Booking *bookings = core->bookings.items;
    for (size_t i = 0; i < core->bookings.n; i++) {
        Checkpoint point = {&bookings[i], .at = MAX(bookings[i].from, core->now.realtime)};
        for (size_t j = 0; j < core->bookings.n && bookings[j].from <= point.at; j++) {
            if (!booking_covers(&bookings[j], point.at) ||
                !is_first_for_its_user(core, &bookings[j], point.at))
                continue;
            const Amounts unused = unused_by(core, bookings[j].uid, point.at);
            for (Resource r = 0; r < RESOURCE_COUNTED; r++)
                point.kept[r] += unused.of[r];
        }
        const Amounts running = sum_at(core, NULL, point.at);
        for (Resource r = 0; r < RESOURCE_COUNTED; r++)
            point.taken[r] = point.kept[r] + running.of[r];
        if (point.at == core->now.realtime)
            point.kept[RESOURCE_CPUS] += cpus_of_blocked(core);
        VECTOR_PUSH(outlook, point);
    }
}

static uint64_t amount_wanted(const Need *need, Resource resource) {
    uint64_t amount = need->amounts.of[resource];
    return resource == RESOURCE_GPUS && need_wants_gpu(need) ? MAX(amount, MILLI) : amount;
}

static uint64_t amount_taken(const Core *core, const Checkpoint *point, const Load *load,
                             Resource resource) {
    if (point->at > core->now.realtime)
        return point->taken[resource];
    if (resource != RESOURCE_GPUS)
        return point->kept[resource] + load->amounts.of[resource];
    uint64_t cards = 0;
    for (size_t i = 0; i < core->machine.n_gpus; i++)
        cards |= (uint64_t)(load->gpus[i] > 0) << i;
    return point->kept[resource] + count_cards(&core->machine, cards);
}

static bool is_in_the_way(const Core *core, const Checkpoint *point, const Load *load, uid_t uid,
                          const Need *need) {
    const Booking *booking = point->booking;
    if (booking_is_whole(booking))
        return true;
    for (Resource r = 0; r < RESOURCE_COUNTED; r++) {
        if (booking->amounts[r] == 0)
            continue;
        uint64_t left =
            saturating_sub(bookable_amount(&core->machine, r), amount_taken(core, point, load, r));
        uint64_t wanted = amount_wanted(need, r);
        if (wanted > left && wanted > left + unused_by(core, uid, point->at).of[r])
            return true;
    }
    return false;
}

const Booking *outlook_conflict(const Core *core, const Outlook *outlook, const Load *load,
                                const Spec *like, const Need *need, usec_t start) {
    uid_t uid = like->batch->owner->uid;
    usec_t end = need->time_limit > 0 ? start + need->time_limit : USEC_INFINITY;
    /* One that a booking requeues may run right up to it. */
    if (spec_preempt_mode(like) == PREEMPT_REQUEUE)
        end = start + 1;
    for (size_t i = 0; executor_traits[need->executor_kind].holds_resources && i < outlook->n;
         i++) {
        const Checkpoint *point = &outlook->items[i];
        const Booking *booking = point->booking;
        if (point->at < end && start < booking->until && booking->uid != uid &&
            is_in_the_way(core, point, load, uid, need))
            return booking;
    }
    return NULL;
}

bool has_booking_at(const Core *core, uid_t uid, usec_t at) {
    for (size_t i = 0; i < core->bookings.n && core->bookings.items[i].from <= at; i++)
        if (core->bookings.items[i].uid == uid && at < core->bookings.items[i].until)
            return true;
    return false;
}

bool booking_has_room(const Core *core, uid_t uid, usec_t at, const Amounts *held,
                      const Need *need) {
    bool uses_any = false;
    for (Resource r = 0; r < RESOURCE_COUNTED; r++) {
        uint64_t booked = need_uses(need, r) ? booked_for(core, uid, r, at) : 0;
        if (booked > 0 && held->of[r] + amount_wanted(need, r) > booked)
            return false;
        uses_any |= booked > 0;
    }
    return uses_any;
}

bool open_booking_has_room(const Core *core, uid_t uid, const Need *need) {
    if (!has_open_booking(core, uid))
        return false;
    const Amounts held = sum_at(core, &uid, core->now.realtime);
    return booking_has_room(core, uid, core->now.realtime, &held, need);
}

bool is_within_own_booking(const Core *core, uid_t uid, Resource resource) {
    uint64_t booked = booked_for(core, uid, resource, core->now.realtime);
    return booked > 0 && sum_at(core, &uid, core->now.realtime).of[resource] <= booked;
}
