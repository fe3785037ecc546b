#include "daemon/exec/local/helper-cgroup.h"

#include <inttypes.h>

#include "daemon/exec/local/user-cgroups.h"

#define HELPER_CPUS MILLI
#define HELPER_MEMORY ((uint64_t)512 << 20)
#define HELPER_PIDS 256

typedef struct HelperCgroup {
    Local *local;
    char *path; /* from the tasks' cgroup */
} HelperCgroup;

static int limit(const Local *local, Cgroup cgroup) {
    const CgroupLimits limits = {.cpus = HELPER_CPUS,
                                 .cpus_capped = true,
                                 .memory = HELPER_MEMORY,
                                 .oom_group = true,
                                 .pids = HELPER_PIDS};
    int r = cgroup_limit(cgroup, &limits, local->root->controllers);
    _cleanup_close_ int fd = r < 0 ? r : cgroup_open(cgroup);
    if (fd < 0)
        return fd;
    r = local->confining ? gpus_confine(local->config.gpus, fd, 0) : 0;
    return r < 0 ? r : TAKE_FD(fd);
}

/* Returns the new cgroup's descriptor. */
static int helper_cgroup_new(Local *local, uid_t uid, HelperCgroup **ret) {
    static uint64_t last_number;
    int r = user_cgroup_prepare(user_cgroup_get(local, uid, false));
    if (r < 0)
        return r;

    /* The clock keeps the name apart from those that an earlier daemon left. */
    last_number = MAX(last_number + 1, clock_now(CLOCK_MONOTONIC));
    _cleanup_free_ char *path =
        xasprintf("%s/helper-%" PRIu64, user_cgroup_name(uid, false).text, last_number);
    Cgroup cgroup = cgroup_at(local->root->proctrack.fd, path);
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
static void helper_cgroup_free(void *userdata) {
    HelperCgroup *helper = userdata;
    helper->local->advance(run_new(helper->local, helper->path, PHASE_DRAINING));
    free(helper->path);
    free(helper);
}

int helper_cgroup_start(Executor *executor, uid_t uid, ChildRequest request,
                        void (*done)(void *userdata, const ChildResult *result), void *userdata,
                        Child **ret) {
    Local *local = container_of(executor, Local, executor);
    HelperCgroup *helper = NULL;
    _cleanup_close_ int fd = helper_cgroup_new(local, uid, &helper);
    if (fd < 0)
        return fd;
    request.cgroup_fd = &fd;
    request.cleanup = helper_cgroup_free;
    request.cleanup_data = helper;
    return child_start(local->config.loop, &request, done, userdata, ret);
}
