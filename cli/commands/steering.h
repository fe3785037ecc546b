/* What the commands that change existing tasks share: sending the request and printing the
 * reply. */
#pragma once

#include "cli/args/command.h"

/* Sends the request, with its changes if it has any, and prints the ids of the tasks that it
 * changed. `if_none` explains why nothing changed; `if_spared`, which may be NULL, why some tasks
 * were left as they are. Returns an exit code. */
int steer(Invocation *invocation, cgsched_operation *operation, const char *if_none,
          const char *if_spared);
/* Whether any flag of a group of changes was given. */
bool invocation_has_changes(const Invocation *invocation);
/* Calls an operation that replies like a cancel, and prints a row for each task. Returns an exit
 * code. */
int cancel_and_print(Invocation *invocation, cgsched_operation *operation);

/* Makes a flag that is a filter in other commands a change, unless nothing else selects the tasks.
 * Returns whether it did. */
bool filter_to_change(Invocation *invocation, const char *flag);
