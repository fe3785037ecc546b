/* Words for how a task ended, and for what to try next. */
#pragma once

#include "base/buffer.h"
#include "cli/output/library.h"

/* Appends its state and the first line of its message, with `joint` between them. */
void explain_state(const cgsched_record *task, const char *joint, Buffer *out);
/* Appends a line such as "to run it again with more: cgsched retry --mem 8G 12", or nothing. */
void explain_next_step(const cgsched_record *task, Buffer *out);
/* Says on stderr how a task that did not succeed ended. */
void explain_failure(const cgsched_record *task, bool with_next_step);
