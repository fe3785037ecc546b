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

/* The first booking that a task would be in the way of if it started at a Unix time; or NULL. The
 * need is that of `like`, or of another spec of its run queue. */
const Booking *outlook_conflict(const Core *core, const Outlook *outlook, const Spec *like,
                                const Need *need, usec_t start);

/* Whether the user has a booking open now. With a need, whether that uses something that is booked,
 * and fits in what the user's attempts leave of it. */
bool has_open_booking(const Core *core, uid_t uid, const Need *need);
