/* The progress bar of `cgsched wait`. */
#pragma once

#include "cli/args/command.h"

/* Draws a progress bar on stderr until the wait in the request is over, and gives the future that
 * holds its outcome. Returns a negative errno from the invocation's client. */
int progress_wait(Invocation *invocation, cgsched_future **ret);
