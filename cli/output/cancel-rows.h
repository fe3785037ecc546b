#pragma once

#include "cli/args/command.h"

/* Calls an operation that replies like a cancel, and prints a row for each task in the order of
 * their ids. Returns an exit code. */
int cancel_and_print(Invocation *invocation, cgsched_operation *operation);
