#pragma once

#include "cli/args/command.h"

/* Draws a bar on stderr until the request's wait is over, and gives the future that has its
 * outcome. Returns a negative errno from the invocation's client. */
int progress_wait(Invocation *invocation, cgsched_future **ret);
