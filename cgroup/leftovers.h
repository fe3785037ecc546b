/* The processes that a task's main process left behind. Whoever kills them, the daemon or the
 * keeper, notes their names on the cgroup, where the daemon finds them for the task's record. */
#pragma once

#include "base/buffer.h"
#include "cgroup/cgroup.h"

/* Kills the cgroup. The program called `own_name` is left out of the note. */
int cgroup_kill_leftovers(Cgroup cgroup, const char *own_name);
/* Appends the names that were noted, as a list: the first few, each once. */
void cgroup_killed_leftovers(Cgroup cgroup, Buffer *names);
