/* The machine's GPUs: which there are, and how a task is kept to its own.
 *
 * A set of GPUs is a mask whose bit N is gpus_get(gpus, N). */
#pragma once

#include <sched.h>

#include "daemon/config/settings.h"
#include "daemon/model/model.h"

typedef struct Gpus Gpus;

typedef struct GpuInfo {
    const char *uuid; /* never NULL; the same after a restart */
    const char *name;
    const char *model; /* its discovered name, if the settings gave it another; or NULL */
    uint64_t memory;   /* 0 if unknown */
    bool is_exclusive; /* it took only one process when it was discovered */
    uint8_t distances[LIMIT_GPUS]; /* to each GPU; the lower, the faster the link */
} GpuInfo;

/* May block, so it runs before the loop does. Finding none is no error. The settings must
 * outlast the result. */
int gpus_new(const Settings *settings, Gpus **ret, Error *error);
void gpus_free(Gpus *gpus);

size_t gpus_count(const Gpus *gpus);
const GpuInfo *gpus_get(const Gpus *gpus, size_t index);

/* Why NVIDIA cards are missing from the pool, with the remedy on a second line; or NULL. */
const char *gpus_fault(const Gpus *gpus);
/* Says whether a GPU of the pool has failed, which may change how CUDA numbers the others. */
void gpus_note_faulty(Gpus *gpus, bool any);
/* The cores on the same NUMA node as one of these GPUs, as far as that is known. */
void gpus_near_cores(const Gpus *gpus, uint64_t mask, cpu_set_t *ret);

/* The best way to hold a task to a share of this GPU's memory. `controllers` are those of tasks'
 * cgroups, or NULL if they have no cgroups. */
Enforcement gpus_memory_means(const Gpus *gpus, size_t index, const unsigned *controllers);
/* What it would take to get a better one. */
const char *gpus_memory_remedy(const Gpus *gpus, size_t index);
int gpus_limit_by_dmem(const Gpus *gpus, size_t index, int cgroup_fd, uint64_t bytes);

/* Whether gpus_confine() is allowed to work on cgroups like this one. */
bool gpus_can_confine(Gpus *gpus, int cgroup_fd);
/* Denies the cgroup every GPU outside the mask. */
int gpus_confine(Gpus *gpus, int cgroup_fd, uint64_t mask);

/* Whether gpus_add_environment() decides this NAME=VALUE, so that the submitter's is dropped. */
bool gpus_own_variable(const Gpus *gpus, const char *assignment);
/* Adds CUDA_VISIBLE_DEVICES and the like to a list. `confined` says whether the others are denied,
 * which changes how some runtimes number the rest. */
void gpus_add_environment(const Gpus *gpus, uint64_t mask, bool confined, Buffer *list);
/* The same, but the variables name only some of the task's GPUs: its Nth for bit N of `positions`.
 */
void gpus_add_environment_for_some(const Gpus *gpus, uint64_t mask, uint64_t positions,
                                   bool confined, Buffer *list);
