#include "cgroup/process.h"

#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include "base/file.h"
#include "cgroup/tree.h"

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

typedef struct Delivery {
    const char *path;
    uint64_t signals;
} Delivery;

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

/* Opens the pidfd before checking the cgroup. If the pid is reused in between, the check is of
 * another process, but the pidfd is of one that is gone, so no stranger gets a signal. */
int cgroup_open_member(const char *path, pid_t pid) {
    _cleanup_close_ int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (pidfd < 0)
        return errno == EINVAL || errno == ENOENT ? -ESRCH : -errno; /* reused by a thread */

    _cleanup_buffer_ Buffer actual = {0};
    int r = cgroup_path_of(pid, &actual);
    if (r < 0)
        return r == -ENOENT ? -ESRCH : r;
    return cgroup_path_is_within(buffer_string(&actual), path) ? TAKE_FD(pidfd) : -ESRCH;
}

static int deliver(pid_t pid, void *userdata) {
    const Delivery *delivery = userdata;
    _cleanup_close_ int pidfd = cgroup_open_member(delivery->path, pid);
    if (pidfd < 0)
        return pidfd == -ESRCH || pidfd == -EPERM || pidfd == -EACCES ? 0 : pidfd;

    /* Failures are ignored: a process that has ended or changed its user must not stop the walk. */
    for (uint64_t rest = delivery->signals; rest != 0; rest &= rest - 1)
        syscall(SYS_pidfd_send_signal, pidfd, __builtin_ctzll(rest) + 1, NULL, 0);
    return 0;
}

int cgroup_signal_member(const char *path, pid_t pid, uint64_t signals) {
    return deliver(pid, &(Delivery){path, signals});
}

int cgroup_signal(Cgroup cgroup, const char *path, uint64_t signals) {
    return cgroup_each_process(cgroup, deliver, &(Delivery){path, signals});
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
