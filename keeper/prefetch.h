/* Starts that the daemon has sent ahead of their turn.
 *
 * A ward on standby takes the place of the next ward of its line that succeeds. If that leaves
 * processes behind, the daemon says when to proceed. After a failure, all on standby go back to the
 * daemon, which decides anew. */
#pragma once

#include "keeper/children.h"

/* `patience` is how long the line may stand still. */
void prefetch_join(Children *children, Child *child, usec_t patience);
/* Does nothing unless the ward is on standby. */
void prefetch_leave(Children *children, Child *child);
/* Makes it due, if it is on standby. */
void prefetch_proceed(Children *children, Child *child);
/* For a ward that has ended. Returns whether the line is so long that the daemon need not hear of
 * that at once. */
bool prefetch_pass_on(Children *children, const Child *child);

void prefetch_recall(Children *children);
/* Recalls a line that has stood still. */
void prefetch_expire(Children *children);
usec_t prefetch_deadline(const Children *children);
