/* Prefetched starts: those that the daemon sends before they have a slot, so that a slot never
 * waits for the daemon between two very short tasks.
 *
 * Running and prefetched tasks of one sweep form a prefetch group. When a task of the group
 * succeeds, the first prefetched child starts in its slot, and on its cores. If that task left
 * processes behind, the daemon says when to proceed. After a failure all prefetched starts are
 * recalled: they go back to the daemon unstarted, and it decides anew. */
#pragma once

#include "keeper/events.h"

typedef struct Prefetch {
    Link waiting; /* of Child, by `stage`; oldest first */
    size_t n_waiting;
    size_t most_waiting;     /* how many there were when the daemon last added one */
    usec_t moved_at;         /* monotonic: when one last started, or the first came */
    usec_t timeout;          /* they are recalled if none starts for this long */
    uint64_t recalled_group; /* late starts for this group or an older one are recalled too */
    Link *due;               /* where a child goes to be forked */
    Events *events;
} Prefetch;

void prefetch_init(Prefetch *prefetch, Link *due, Events *events);
/* For a new child: notes its group from the start message. Returns true if the start is prefetched,
 * in which case the child is kept here and must not be forked yet. */
bool prefetch_take(Prefetch *prefetch, Child *child, const Dict *start);
/* For a child that is being freed. */
void prefetch_remove(Prefetch *prefetch, Child *child);

/* Makes the child due to be forked, on the message's cores, if it is waiting here. Accepts NULL. */
void prefetch_proceed(Prefetch *prefetch, Child *child, const Dict *message);
/* For a child that has ended: starts the next one in its slot, or recalls them all. Returns whether
 * so many still wait that the daemon need not hear of the end at once. */
bool prefetch_on_end(Prefetch *prefetch, Child *child);
void prefetch_recall(Prefetch *prefetch);

/* When the timeout runs out; or USEC_INFINITY. Monotonic. */
usec_t prefetch_deadline(const Prefetch *prefetch);
/* Recalls the waiting children if it has. */
void prefetch_expire(Prefetch *prefetch);

/* Groups last only for one connection. When it ends, call the first once and the second for each
 * child. That returns true for a prefetched start that never began, which the caller frees. */
void prefetch_reset(Prefetch *prefetch);
bool prefetch_leave_group(Child *child);
