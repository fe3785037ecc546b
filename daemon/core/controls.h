/* What administrators set while the scheduler runs: drains and bookings. They are stored in one
 * dictionary, with the overrides of `cgsched start` and each owner's past share. */
#pragma once

#include "daemon/core/core.h"

/* A `reason` of NULL undrains, in all three. */
void core_drain(Core *core, const char *reason);
void core_drain_gpu(Core *core, const char *uuid, const char *reason);
void core_drain_queue(Core *core, Queue *queue, const char *reason);
/* NULL unless it is drained. */
const char *gpu_drain_reason(const Core *core, const char *uuid);

/* Takes a copy, with a new id. It refuses one that would book more than the machine has. */
int core_book(Core *core, const Booking *booking, uint64_t *ret_id, Error *error);
int core_unbook(Core *core, uint64_t id, Error *error);
/* Drops those whose window has ended. */
void bookings_expire(Core *core);
/* The Unix time at which a window next begins or ends; or USEC_INFINITY. */
usec_t bookings_next_deadline(const Core *core);

/* Lets `elapsed` count towards each owner's past share, as they hold resources now. */
void shares_advance(Core *core, usec_t elapsed);
/* Marks the shares to be stored, if they have been left long enough. */
void shares_review(Core *core);
/* The same whatever their age. */
void shares_flush(Core *core);

void controls_save(const Core *core, Dict *out);
void controls_restore(Core *core, const Dict *from);
void controls_free(Core *core);
