/* The processes that a task's main process left behind. Whoever kills them, the daemon or the
 * keeper, saves their names in an attribute of the cgroup. The daemon reads that for the task's
 * record. */
#pragma once

#include "base/buffer.h"
#include "cgroup/cgroup.h"

/* Saves the names, except `own_name`, and kills the cgroup. */
int cgroup_kill_leftovers(Cgroup cgroup, const char *own_name);
/* Appends the saved names as a string list: the first few, each once. */
void cgroup_killed_leftovers(Cgroup cgroup, Buffer *names);
