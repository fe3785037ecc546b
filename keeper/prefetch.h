/* Starts that the daemon has sent ahead of their turn.
 *
 * A ward on standby takes the place of the next ward of its line that succeeds. If that leaves
 * processes behind, the daemon says when to proceed. After a failure, all on standby go back to the
 * daemon, which decides anew. */
#pragma once

#include "keeper/children.h"

/* `patience` is how long the line may stand still. */
void line_join(Wards *wards, Ward *ward, usec_t patience);
/* Does nothing unless the ward is on standby. */
void line_leave(Wards *wards, Ward *ward);
/* Makes it due, if it is on standby. */
void line_proceed(Wards *wards, Ward *ward);
/* For a ward that has ended. Returns whether the line is so long that the daemon need not hear of
 * that at once. */
bool line_pass_on(Wards *wards, const Ward *ward);

void line_recall(Wards *wards);
/* Recalls a line that has stood still. */
void line_expire(Wards *wards);
usec_t line_deadline(const Wards *wards);
