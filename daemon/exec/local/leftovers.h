/* Processes that outlive a task's main process. Many are still at work, like the gzip of
 * `tee >(gzip)`, so they get the task's linger time before they are killed. */
#pragma once

#include "daemon/exec/local/state.h"

/* Lets them linger or kills them, and arranges for run_advance() to be called again. */
void leftovers_handle(Run *run);
/* Adds the names of those that were killed to the record's detail and message. */
void leftovers_describe(const Run *run, const Outcome *outcome, Dict *detail, Buffer *message);
