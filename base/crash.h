/* Named points between durable steps, at which a test can have the process die.
 *
 * With CGSCHED_CRASH=NAME or NAME:N in its environment, a process kills itself with SIGKILL when it
 * reaches that point for the first or the Nth time. Without it, a point costs one comparison. */
#pragma once

void crash_point(const char *name);
