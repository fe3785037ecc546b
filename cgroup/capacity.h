/* How much of the machine the cgroups above allow, as in a container. CPUs are in thousandths. */
#pragma once

#include <stdint.h>

/* Lowers *cpus and *memory to the limits of the v2 cgroup at `folder` and its ancestors. */
void cgroup_narrow_capacity(const char *folder, uint64_t *cpus, uint64_t *memory);
/* The same for a process's cgroups of the v1 controllers cpu and memory, if it has any. `process`
 * is such as "/proc/self". */
void cgroup_v1_narrow_capacity(const char *process, uint64_t *cpus, uint64_t *memory);
