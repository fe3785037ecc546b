/* Whether a task can start without running into a booking.
 *
 * What is booked only rises when a window begins, so it is enough to look at those moments, and at
 * the present. GPUs are booked by number, and a card that has any share in use counts as whole. */
#pragma once

#include "daemon/sched/pool.h"

/* What will be taken when a booking begins, or now if it has begun. */
typedef struct Checkpoint {
    const Booking *booking;
    usec_t at;
    uint64_t taken[RESOURCE_COUNTED]; /* by attempts that can still run then, and by bookings */
    /* The part of that which no Load has: what is booked and unused, and blocked tasks' CPUs. */
    uint64_t kept[RESOURCE_COUNTED];
} Checkpoint;

typedef VECTOR(Checkpoint) Outlook;

static inline bool booking_is_whole(const Booking *booking) {
    const uint64_t *amounts = booking->amounts;
    return (amounts[RESOURCE_CPUS] | amounts[RESOURCE_MEMORY] | amounts[RESOURCE_GPUS]) == 0;
}

static inline bool booking_covers(const Booking *booking, usec_t at) {
    return booking->from <= at && at < booking->until;
}

uint64_t booking_amount(const Machine *machine, const Booking *booking, Resource resource);
/* The pool without its drained GPUs. */
uint64_t bookable_amount(const Machine *machine, Resource resource);

/* The Unix time by which its limit will have stopped it; or USEC_INFINITY. */
usec_t attempt_latest_end(const Core *core, const Attempt *attempt);

/* Makes a checkpoint for each booking, in their order. */
void outlook_build(const Core *core, Outlook *outlook);

/* The first booking that a task would be in the way of if it started at a Unix time; or NULL. For
 * the bookings that are open, it is taken to start beside `load`. The need is that of `like`, or of
 * another spec of its run queue. */
const Booking *outlook_conflict(const Core *core, const Outlook *outlook, const Load *load,
                                const Spec *like, const Need *need, usec_t start);

bool has_booking_at(const Core *core, uid_t uid, usec_t at);

static inline bool has_open_booking(const Core *core, uid_t uid) {
    return core->bookings.n > 0 && has_booking_at(core, uid, core->now.realtime);
}

/* Whether the need uses something that is booked for the user at a Unix time, and fits in what
 * `held` leaves of that. */
bool booking_has_room(const Core *core, uid_t uid, usec_t at, const Amounts *held,
                      const Need *need);
/* The same now, beside the user's attempts and claims. */
bool open_booking_has_room(const Core *core, uid_t uid, const Need *need);
/* Whether all that the user holds of a resource is booked for them now. Whatever they gave back
 * would then be kept for them. */
bool is_within_own_booking(const Core *core, uid_t uid, Resource resource);
