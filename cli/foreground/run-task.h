/* Runs one task in the foreground, passing on the terminal, signals and exit code. */
#pragma once

#include "cli/args/command.h"

/* Submits the invocation's request. Returns the exit code that `cgsched run` describes. */
int run_task(Invocation *invocation);
