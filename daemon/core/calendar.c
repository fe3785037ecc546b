#include "daemon/core/calendar.h"

#include "daemon/sched/bookings.h"

static void changed(Core *core) {
    core->dirty.settings = true;
    core->nothing_fits = false;
}

/* Refuses it if too much would be booked at a time within its window. */
static int check_booked_at(const Core *core, const Booking *new, usec_t at, Error *error) {
    const Machine *machine = &core->machine;
    for (Resource r = 0; r < RESOURCE_COUNTED; r++) {
        uint64_t sum = booking_amount(machine, new, r), other = 0;
        for (size_t i = 0; i < core->bookings.n && sum > 0; i++) {
            const Booking *booking = &core->bookings.items[i];
            if (booking_covers(booking, at) && booking_amount(machine, booking, r) > 0) {
                sum += booking_amount(machine, booking, r);
                other = booking->id;
            }
        }
        if (sum <= bookable_amount(machine, r))
            continue;
        _cleanup_buffer_ Buffer text = {0};
        pool_describe(machine, r, bookable_amount(machine, r), &text);
        if (other == 0)
            return error_set(error, ERROR_NEVER_FITS, "that is more than the machine's %s",
                             buffer_string(&text));
        return error_set(error, ERROR_CONFLICT,
                         "with booking %" PRIu64 ", that is more than the machine's %s\n"
                         "choose another time, or: cgsched reserve --cancel %" PRIu64,
                         other, buffer_string(&text), other);
    }
    return 0;
}

void bookings_insert(Core *core, const Booking *booking) {
    size_t i = core->bookings.n;
    VECTOR_PUSH(&core->bookings, *booking);
    Booking *all = core->bookings.items;
    for (; i > 0 && all[i - 1].from > booking->from; i--)
        all[i] = all[i - 1];
    all[i] = *booking;
    all[i].reason = booking->reason ? xstrdup(booking->reason) : NULL;
}

int core_book(Core *core, const Booking *booking, uint64_t *ret_id, Error *error) {
    if (booking->until <= MAX(booking->from, core->now.realtime))
        return error_set(error, ERROR_INVALID, "--until must be later than %s",
                         booking->from > core->now.realtime ? "--from" : "now");
    if (booking->amounts[RESOURCE_GPUS] % MILLI != 0)
        return error_set(error, ERROR_INVALID, "only whole GPUs can be booked");
    if (core->bookings.n == LIMIT_BOOKINGS)
        return error_set(error, ERROR_LIMIT, "there can be at most %d bookings", LIMIT_BOOKINGS);

    int r = check_booked_at(core, booking, booking->from, error);
    for (size_t i = 0; r >= 0 && i < core->bookings.n; i++)
        if (booking_covers(booking, core->bookings.items[i].from))
            r = check_booked_at(core, booking, core->bookings.items[i].from, error);
    if (r < 0)
        return r;

    Booking new = *booking;
    new.id = *ret_id = ++core->last_booking;
    new.made_at = core->now.realtime;
    bookings_insert(core, &new);
    changed(core);
    return 0;
}

int core_unbook(Core *core, uint64_t id, Error *error) {
    Booking *all = core->bookings.items;
    for (size_t i = 0; i < core->bookings.n; i++)
        if (all[i].id == id) {
            free(all[i].reason);
            memmove(all + i, all + i + 1, (--core->bookings.n - i) * sizeof(Booking));
            changed(core);
            return 0;
        }
    return error_set(error, ERROR_INVALID,
                     "there is no booking %" PRIu64 "\nsee which there are: cgsched reserve", id);
}

void bookings_expire(Core *core) {
    for (size_t i = core->bookings.n; i-- > 0;)
        if (core->bookings.items[i].until <= core->now.realtime)
            core_unbook(core, core->bookings.items[i].id, NULL);
}

usec_t bookings_next_deadline(const Core *core) {
    usec_t next = USEC_INFINITY;
    for (size_t i = 0; i < core->bookings.n; i++) {
        const Booking *booking = &core->bookings.items[i];
        next = MIN(next, booking->is_open ? booking->until : booking->from);
    }
    return next;
}

void bookings_clear(Core *core) {
    for (size_t i = 0; i < core->bookings.n; i++)
        free(core->bookings.items[i].reason);
    VECTOR_CLEAR(&core->bookings);
}
