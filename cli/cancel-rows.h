#pragma once

#include "cli/command.h"

/* Prints a row for each task in the reply to a cancel, in the order of ids. Returns an exit code.
 */
int print_cancelled(const Invocation *invocation, const cgsched_record *reply);
/* Calls an operation that replies like a cancel, and prints that. */
int cancel_and_print(Invocation *invocation, cgsched_operation *operation);
