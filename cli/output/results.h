#pragma once

#include "cli/args/command.h"

/* Waits for the selected tasks and prints each result in order; `as_lines` ends each with a newline
 * if it has none. Returns an exit code. */
int print_results(const Invocation *invocation, const cgsched_options *selection, bool as_lines);
