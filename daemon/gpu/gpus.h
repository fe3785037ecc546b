/* The machine's GPUs: which there are, who else uses them, and how a task is kept to its own.
 *
 * A set of GPUs is a mask whose bit N is gpus_get(gpus, N). */
#pragma once

#include "daemon/config/settings.h"

typedef struct Gpus Gpus;

typedef struct GpuInfo {
    const char *uuid; /* never NULL; the same after a restart */
    const char *name;
    uint64_t memory; /* 0 if unknown */
} GpuInfo;

/* May block, so it runs before the loop does. Finding none is no error. */
int gpus_new(const Settings *settings, Gpus **ret, Error *error);
void gpus_free(Gpus *gpus);

size_t gpus_count(const Gpus *gpus);
const GpuInfo *gpus_get(const Gpus *gpus, size_t index);

/* The GPUs that a process outside `tasks_path` (a cgroup, as /proc/PID/cgroup spells it) uses.
 * May block: call it from one worker thread at a time. */
uint64_t gpus_probe_foreign(Gpus *gpus, const char *tasks_path);

/* Whether gpus_confine() is allowed to work on cgroups like this one. */
bool gpus_can_confine(Gpus *gpus, int cgroup_fd);
/* Denies the cgroup every GPU outside the mask. Where the dmem controller is there, it also holds
 * the cgroup to `share` thousandths of the memory of each GPU in the mask. */
int gpus_confine(Gpus *gpus, int cgroup_fd, uint64_t mask, unsigned share);

/* Whether gpus_add_environment() decides this NAME=VALUE, so that the submitter's is dropped. */
bool gpus_own_variable(const Gpus *gpus, const char *assignment);
/* Adds CUDA_VISIBLE_DEVICES and the like to a list. `confined` says whether the others are denied,
 * which changes how some runtimes number the rest. */
void gpus_add_environment(const Gpus *gpus, uint64_t mask, bool confined, Buffer *list);
