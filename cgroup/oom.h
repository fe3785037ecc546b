/* Which processes the OOM killer takes first.
 *
 * When a cgroup is out of memory, the kernel kills its largest process, and pays no heed to
 * memory.min or memory.low. Only oom_score_adj changes that choice: at its highest, it adds the
 * cgroup's whole limit to a process's size. A score that root has set is also the lowest that the
 * process and its children can give themselves. */
#pragma once

#include "cgroup/cgroup.h"

#define OOM_SCORE_FILE "/proc/self/oom_score_adj"

/* Gives the caller the highest score, or without `first` the usual one. It makes only system calls,
 * so it is safe in the child of a clone(). */
int oom_set_own_score(bool first);
/* The same for each process of the cgroup, whose path (see tree.h) is given. */
int oom_set_scores(Cgroup cgroup, const char *path, bool first);

/* How often the cgroup's own memory.max has called the OOM killer; 0 if that cannot be read. */
uint64_t oom_count(Cgroup cgroup);
