/* The steps that the commands which make tasks have in common. */
#pragma once

#include "cli/args/command.h"

/* Puts the operands from `first` on into the request as its command, and settles where it runs.
 * Returns an exit code. */
int request_add_program(Invocation *invocation, size_t first);
