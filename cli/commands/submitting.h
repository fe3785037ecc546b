/* What the commands that make tasks share: sending the request and printing the reply, also for
 * --dry-run. */
#pragma once

#include "cli/args/command.h"
#include "protocol/dict.h"

/* Submits the request and prints its ids. Returns an exit code. */
int submit_and_print(Invocation *invocation, cgsched_operation *operation);
/* Has the scheduler check the request, and prints the command of each task that it would make.
 * The command is the operands from `first` on; `sweep` has the sweep's options, or is NULL.
 * Returns an exit code. */
int dry_run(Invocation *invocation, cgsched_operation *operation, size_t first, const Dict *sweep);
