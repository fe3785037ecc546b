#include "daemon/exec/local/helper-cgroup.h"

#include <inttypes.h>

#include "daemon/exec/local/user-cgroups.h"

#define HELPER_CPUS MILLI
#define HELPER_MEMORY ((uint64_t)512 << 20)
#define HELPER_PIDS 256

struct HelperCgroup {
    Local *local;
    char *path; /* from the tasks' cgroup */
};

static int limit(const Local *local, Cgroup cgroup) {
    const CgroupLimits limits = {.cpus = HELPER_CPUS,
                                 .cpus_capped = true,
                                 .memory = HELPER_MEMORY,
                                 .oom_group = true,
                                 .pids = HELPER_PIDS};
    int r = cgroup_limit(cgroup, &limits, local->cgroup_root->controllers);
    _cleanup_close_ int fd = r < 0 ? r : cgroup_open(cgroup);
    if (fd < 0)
        return fd;
    r = local->confining ? gpus_confine(local->config.gpus, fd, 0) : 0;
    return r < 0 ? r : TAKE_FD(fd);
}

int helper_cgroup_new(Executor *executor, uid_t uid, HelperCgroup **ret) {
    static uint64_t last_number;
    Local *local = container_of(executor, Local, executor);
    int r = user_cgroup_prepare(user_cgroup_get(local, uid, false));
    if (r < 0)
        return r;

    /* The clock keeps the name apart from those that an earlier daemon left. */
    last_number = MAX(last_number + 1, clock_now(CLOCK_MONOTONIC));
    _cleanup_free_ char *path =
        xasprintf("%s/helper-%" PRIu64, user_cgroup_name(uid, false).text, last_number);
    Cgroup cgroup = cgroup_at(local->cgroup_root->tasks_fd, path);
    if ((r = cgroup_make(cgroup)) < 0)
        return r;
    int fd = limit(local, cgroup);
    if (fd < 0) {
        (void)cgroup_remove(cgroup);
        return fd;
    }
    *ret = xnew(HelperCgroup);
    **ret = (HelperCgroup){local, TAKE_PTR(path)};
    return fd;
}

/* A run without an attempt is a stray, which is killed and removed. */
void helper_cgroup_free(HelperCgroup *helper) {
    helper->local->advance(run_new(helper->local, helper->path, PHASE_DRAINING));
    free(helper->path);
    free(helper);
}
