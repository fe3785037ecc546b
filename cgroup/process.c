#include "cgroup/process.h"

#include <sys/ioctl.h>

#include "base/file.h"

#define MAX_ID_LIST (64 << 20)

/* The first version of struct pidfd_info, for PIDFD_GET_INFO. Older kernel headers lack it. */
typedef struct PidfdInfo {
    uint64_t mask, cgroup_id;
    uint32_t ids[11];
    int32_t status;
} PidfdInfo;

#define GET_INFO _IOWR(0xFF, 11, PidfdInfo)
#define INFO_HAS_EXIT (1U << 3)

typedef struct Walk {
    const char *file;
    CgroupVisit visit;
    void *userdata;
} Walk;

static int visit_members(Cgroup cgroup, const Walk *walk) {
    _cleanup_buffer_ Buffer list = {0};
    int fd = cgroup_open_file(cgroup, walk->file, O_RDONLY);
    int r = fd < 0 ? fd : fd_read_all(fd, MAX_ID_LIST, &list);
    safe_close(fd);
    /* A threaded cgroup's processes are listed by the one above it. */
    if (r == -EOPNOTSUPP)
        return 0;

    for (char *p = list.data, *end; r >= 0 && p; p = end) {
        pid_t id = (pid_t)strtol(p, &end, 10);
        if (end == p)
            break;
        if (id > 0) /* 0 is a process of another pid namespace */
            r = walk->visit(id, walk->userdata);
    }
    return r;
}

static int walk_below(Cgroup cgroup, void *userdata) {
    int r = visit_members(cgroup, userdata);
    if (r >= 0)
        r = cgroup_each_child(cgroup, walk_below, userdata);
    return r == -ENOENT || r == -ENODEV ? 0 : r;
}

int cgroup_each_process(Cgroup cgroup, CgroupVisit visit, void *userdata) {
    return walk_below(cgroup, &(Walk){"cgroup.procs", visit, userdata});
}

int cgroup_each_thread(Cgroup cgroup, CgroupVisit visit, void *userdata) {
    return walk_below(cgroup, &(Walk){"cgroup.threads", visit, userdata});
}

int process_exit_status(int pidfd, int *ret) {
    PidfdInfo info = {.mask = INFO_HAS_EXIT};
    if (ioctl(pidfd, GET_INFO, &info) < 0)
        return -EOPNOTSUPP;
    if (!(info.mask & INFO_HAS_EXIT))
        return -EAGAIN;
    *ret = info.status;
    return 0;
}
