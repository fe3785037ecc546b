/* The processes in a cgroup and below it: list them, signal them. */
#pragma once

#include "base/process.h"
#include "cgroup/cgroup.h"

/* A visit that fails ends the walk with its result. Ids may be stale by the time of the visit. */
typedef int (*CgroupVisit)(pid_t id, void *userdata);
int cgroup_each_process(Cgroup cgroup, CgroupVisit visit, void *userdata);
int cgroup_each_thread(Cgroup cgroup, CgroupVisit visit, void *userdata);

/* A pidfd for a process that is within `path` (see tree.h); -ESRCH if it is gone or elsewhere. */
int cgroup_open_member(const char *path, pid_t pid);
/* Sends signals (bit N-1 for signal N), lowest first, to each process of the cgroup, whose path is
 * given. Unless the cgroup is frozen, a process that is forked meanwhile may be missed. */
int cgroup_signal(Cgroup cgroup, const char *path, uint64_t signals);
/* The same to one process, if it is within `path`. */
int cgroup_signal_member(const char *path, pid_t pid, uint64_t signals);

static inline uint64_t signal_bit(int number) {
    return UINT64_C(1) << (number - 1);
}

/* The wait status of a process that another process reaps. -EAGAIN until it has been reaped;
 * -EOPNOTSUPP before Linux 6.15. */
int process_exit_status(int pidfd, int *ret);
