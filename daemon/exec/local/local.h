/* Runs attempts on this machine: each in a fresh cgroup, or else under a subreaper. */
#pragma once

#include "daemon/exec/executor.h"
#include "daemon/gpu/watch.h"
#include "daemon/loop/loop.h"
#include "proctrack/tree.h"
#include "protocol/location.h"

typedef struct LocalConfig {
    Loop *loop;
    Runner *runner;
    const Location *location;
    const Settings *settings;
    Gpus *gpus;
    bool shared;         /* tasks run as their submitters */
    Core *core;          /* only a shared scheduler needs it, and one with GPUs */
    GpuWatch *gpu_watch; /* only a scheduler with GPUs needs it */
} LocalConfig;

/* Connects to the keeper, starting one if there is none. May block, so it runs before the loop
 * does. Everything in the config must outlast the executor. */
int local_new(const LocalConfig *config, Executor **ret, Error *error);

/* What tasks could use here at most: the CPUs (in thousandths) and the memory of the machine, or of
 * the cgroups above, if those allow less. */
void local_capacity(Executor *executor, uint64_t *ret_cpus, uint64_t *ret_memory);
/* Has the kernel cap the memory of all tasks together, and each user's tasks at their owner's
 * `cap`. Call it whenever the pool or any owner's cap has changed. */
void local_cap_pool(Executor *executor, uint64_t memory);

void local_apply_gpu_sample(Executor *executor, const GpuSample *sample);

/* For Policy.can_prefetch. */
bool local_can_prefetch(Executor *executor, const Spec *spec);

/* The tasks' trees. It is replaced if the keeper comes back elsewhere. */
const Proctrack *local_proctrack(Executor *executor);
/* Adds to a list a warning for each of the limits that nothing will enforce here. */
void local_list_gaps(Executor *executor, const Spec *spec, Buffer *gaps);
/* Whether the keeper is of an older release than the daemon. */
bool local_keeper_is_outdated(Executor *executor);
/* Adds "keeper_pid", "cgroup", "tracking", "enforced" (how each limit would be enforced) and, if
 * tasks get no cgroups or logging out would end them, "warning". */
void local_describe(Executor *executor, Dict *info);
/* That warning, for the command that started the daemon; or NULL. The one about cgroups is given
 * only once in the life of a state folder. The caller frees it. */
char *local_take_notice(Executor *executor);

/* With no attempt left: ends the keeper and removes its cgroups. May block briefly. */
void local_halt(Executor *executor);
