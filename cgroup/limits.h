/* Controllers, and the limits that they hold. A set of controllers has bit N for Controller N. */
#pragma once

#include <sched.h>

#include "cgroup/cgroup.h"

typedef enum Controller {
    CONTROLLER_CPU,
    CONTROLLER_CPUSET,
    CONTROLLER_MEMORY,
    CONTROLLER_PIDS,
    CONTROLLER_DMEM,
    CONTROLLER_COUNT,
} Controller;

extern const char *const controller_names[CONTROLLER_COUNT];

static inline bool controllers_have(unsigned set, Controller controller) {
    return set & 1U << controller;
}

/* Those that the cgroup could hand to its children. */
unsigned cgroup_controllers(Cgroup cgroup);
/* Hands them all on, and returns those that its children now have. It must hold no process. */
unsigned cgroup_share_controllers(Cgroup cgroup);

/* A zeroed member sets no limit. */
typedef struct CgroupLimits {
    uint64_t cpus; /* thousandths; its weight against the others */
    bool cpus_capped;
    bool idle;              /* the least weight, whatever `cpus` is */
    const cpu_set_t *cores; /* NULL leaves them as they are */
    uint64_t memory;        /* with no swap */
    bool oom_group;         /* an OOM kill takes all of its processes */
    uint64_t pids;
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

/* Lowers *cpus (thousandths) and *memory to what the folder and those above it allow. */
void cgroup_narrow_capacity(const char *folder, uint64_t *cpus, uint64_t *memory);
