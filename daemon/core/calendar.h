/* The list of bookings. sched/bookings.h says what they mean for a task. */
#pragma once

#include "daemon/core/core.h"

/* Takes a copy, with a new id. It refuses one that would book more than the machine has. */
int core_book(Core *core, const Booking *booking, uint64_t *ret_id, Error *error);
int core_unbook(Core *core, uint64_t id, Error *error);
/* Drops those whose window has ended. */
void bookings_expire(Core *core);
/* The Unix time at which a window next begins or ends; or USEC_INFINITY. */
usec_t bookings_next_deadline(const Core *core);

/* For one that was stored: takes a copy, and checks nothing. */
void bookings_insert(Core *core, const Booking *booking);
void bookings_clear(Core *core);
