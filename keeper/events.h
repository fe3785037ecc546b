/* The children whose state the daemon has yet to be told.
 *
 * Only the children are queued. Each message is built when the socket has room for it, so a
 * daemon that stalls costs the keeper no memory. */
#pragma once

#include "keeper/child.h"

typedef struct Events {
    Link children; /* of Child, by `stage`; oldest first */
    bool urgent;   /* they are to be sent now */
    usec_t since;  /* monotonic: when the first was queued, unless they are urgent */
} Events;

void events_init(Events *events);
/* Queues the child's state, to be sent at once with all that is queued. */
void events_add(Events *events, Child *child);
/* The same, but it may wait a few milliseconds, so that several share one write. */
void events_add_delayed(Events *events, Child *child);

/* When the delayed events have waited long enough; or USEC_INFINITY. Monotonic. */
usec_t events_deadline(const Events *events);
/* Makes them urgent if they have. */
void events_expire(Events *events, usec_t now);

/* Builds the next message; false if there is none, or if all can wait. */
bool events_next(Events *events, Dict *state, Descriptors *descriptors);
