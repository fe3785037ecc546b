/* Hints for the user of a task whose stdout is empty or does not show why it failed. */
#pragma once

#include "base/buffer.h"
#include "cli/output/library.h"

/* Appends advice to use --unbuffered, if the task runs or was killed with nothing on its stdout. */
void hint_unbuffered(cgsched_client *client, const cgsched_record *task, Buffer *out);
/* Says on stderr that the task failed, that its stderr has output (unless `stderr_was_shown`), or
 * that its output may be buffered. Returns whether there was anything to say. */
bool hint_about_logs(cgsched_client *client, uint64_t id, bool stderr_was_shown);
