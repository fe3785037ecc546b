/* A cgroup for a program that a shared scheduler runs for a user and that is not a task, such as
 * sbatch. The user chooses that program through their environment, so it gets small limits, no GPU,
 * and a place under the user's caps. */
#pragma once

#include "daemon/exec/executor.h"

typedef struct HelperCgroup HelperCgroup;

/* `executor` is the local one. Returns the new cgroup's descriptor, which the caller closes. */
int helper_cgroup_new(Executor *executor, uid_t uid, HelperCgroup **ret);
/* Kills whatever is in the cgroup, and removes it. Call it before the executor is freed. */
void helper_cgroup_free(HelperCgroup *helper);
