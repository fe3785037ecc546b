/* Controllers, and the limits that they enforce. A set of controllers has bit N for Controller
 * N. */
#pragma once

#include <sched.h>

#include "cgroup/cgroup.h"

typedef enum Controller {
    CONTROLLER_CPU,
    CONTROLLER_CPUSET,
    CONTROLLER_MEMORY,
    CONTROLLER_PIDS,
    CONTROLLER_DMEM,
    CONTROLLER_IO,
    CONTROLLER_COUNT,
} Controller;

extern const char *const controller_names[CONTROLLER_COUNT];

static inline bool controllers_have(unsigned set, Controller controller) {
    return set & 1U << controller;
}

/* The controllers that the cgroup could enable for its children. */
unsigned cgroup_controllers(Cgroup cgroup);
/* Enables them all for its children, and returns those that are now enabled. The cgroup must hold
 * no process. */
unsigned cgroup_share_controllers(Cgroup cgroup);

/* A zeroed member sets no limit. */
typedef struct CgroupLimits {
    uint64_t cpus; /* in thousandths; sets cpu.weight, and cpu.max if `cpus_capped` */
    bool cpus_capped;
    bool idle;              /* the least weight, whatever `cpus` is */
    const cpu_set_t *cores; /* NULL leaves them as they are */
    uint64_t memory;        /* in bytes; setting it also forbids swap */
    bool oom_group;         /* an OOM kill takes all of its processes */
    bool protects_memory;   /* memory.low follows `memory`, so others' use evicts none of it */
    uint64_t pids;
    uint64_t memory_high; /* past this it is slowed, and only this is protected; 0 for `memory` */
} CgroupLimits;

/* One write to one of a controller's files. */
typedef struct CgroupSetting {
    Controller controller;
    const char *file, *value;
    bool is_default; /* a new cgroup has this value */
    bool optional;   /* some kernels lack the file */
} CgroupSetting;

/* Visits the writes that give a cgroup with these controllers these limits. */
int cgroup_each_setting(const CgroupLimits *limits, unsigned controllers,
                        int (*visit)(const CgroupSetting *setting, void *userdata), void *userdata);

/* Sets the limits of a cgroup that was just made. See modify.h for one that is in use. */
int cgroup_limit(Cgroup cgroup, const CgroupLimits *limits, unsigned controllers);

/* The next two are for a cgroup above tasks, new or in use. CPUs are in thousandths. */

/* Sets cpu.max and memory.max; 0 is no cap. Lowering the second waits for reclaim. */
int cgroup_cap(Cgroup cgroup, uint64_t cpus, uint64_t memory, unsigned controllers);
/* Sets cpu.weight and memory.low, so that it gets this much when its siblings compete for more.
 * `all_cpus` is what they have between them. Does not block. */
int cgroup_protect(Cgroup cgroup, uint64_t cpus, uint64_t all_cpus, uint64_t memory,
                   unsigned controllers);
