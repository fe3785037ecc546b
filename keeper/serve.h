/* The keeper's loop. It serves one daemon at a time: the last one that connected. */
#pragma once

#include "keeper/children.h"

/* Returns when told to quit, or on SIGTERM, and the process must then end.
 * `root` is the path of the scheduler's root cgroup, or NULL if it has none. */
int serve(Children *children, const char *socket, const char *root);
