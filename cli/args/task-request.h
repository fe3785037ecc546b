/* Completes the request of `submit`, `run` or `actor start` with the task's command and stdin. */
#pragma once

#include "cli/args/command.h"

/* Puts the operands from `first` on into the request as its command, adds --stdin, and warns of
 * likely mistakes. Returns an exit code. */
int request_add_program(Invocation *invocation, size_t first);
