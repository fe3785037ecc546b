/* A cgroup for a program that a shared scheduler runs for a user and that is not a task, such as
 * sbatch. The user chooses that program through their environment, so it gets small limits, no GPU,
 * and a place under the user's caps. */
#pragma once

#include "daemon/exec/executor.h"

/* ExecutorOps.start_helper. When the child is freed or abandoned, which must be before the executor
 * is freed, its cgroup is emptied and removed. */
int helper_cgroup_start(Executor *executor, uid_t uid, ChildRequest request,
                        void (*done)(void *userdata, const ChildResult *result), void *userdata,
                        Child **ret);
