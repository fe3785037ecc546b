/* The processes in a cgroup and below it. */
#pragma once

#include "base/process.h"
#include "cgroup/cgroup.h"

/* A visit that fails ends the walk with its result. Ids may be stale by the time of the visit. */
typedef int (*CgroupVisit)(pid_t id, void *userdata);
int cgroup_each_process(Cgroup cgroup, CgroupVisit visit, void *userdata);
int cgroup_each_thread(Cgroup cgroup, CgroupVisit visit, void *userdata);

/* The wait status of a process that another process reaps. -EAGAIN until it has been reaped;
 * -EOPNOTSUPP before Linux 6.15. */
int process_exit_status(int pidfd, int *ret);
