/* What a cgroup and those below it have used. What cannot be read counts as 0. */
#pragma once

#include "cgroup/cgroup.h"

typedef struct CgroupCpu {
    usec_t used;
    usec_t throttled; /* how long its own cpu.max held it back */
} CgroupCpu;

int cgroup_cpu(Cgroup cgroup, CgroupCpu *ret);
/* How long some of its processes were stalled, from a pressure file such as "io.pressure". */
usec_t cgroup_stall_time(Cgroup cgroup, const char *file);

typedef struct CgroupOom {
    bool hit_own_limit; /* rather than one above it, or the end of the machine's memory */
    bool lost_process;
    bool lost_all; /* the kernel killed the whole cgroup; Linux 5.17 and later tell */
} CgroupOom;

CgroupOom cgroup_oom(Cgroup cgroup);

typedef struct CgroupMemory {
    uint64_t needed; /* what cannot be dropped: anonymous, shared, locked, the kernel's, and swap */
    uint64_t cache;  /* the rest: page cache, and the kernel's caches of files */
} CgroupMemory;

/* The memory that it holds now. It takes the memory controller. */
int cgroup_memory(Cgroup cgroup, CgroupMemory *ret);
