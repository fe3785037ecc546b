/* What is the same however a tree is held. */

#include "proctrack/tree.h"

#include <limits.h>
#include <sys/syscall.h>

#include "cgroup/process.h"
#include "cgroup/tree.h"
#include "protocol/location.h"

#define LOOK_AGAIN_MSEC 10

typedef struct Delivery {
    Tree tree;
    uint64_t signals;
    const char *parent_name; /* or NULL */
} Delivery;

Proctrack proctrack_copy(const Proctrack *proctrack) {
    Proctrack copy = *proctrack;
    copy.path = proctrack->path ? strdup(proctrack->path) : NULL;
    copy.fd = fcntl(proctrack->fd, F_DUPFD_CLOEXEC, 3);
    return copy;
}

void proctrack_clear(Proctrack *proctrack) {
    closep(&proctrack->fd);
    free(TAKE_PTR(proctrack->path));
}

int proctrack_find_attempt(const Proctrack *proctrack, pid_t pid, uint64_t *ret_id,
                           unsigned *ret_number) {
    _cleanup_buffer_ Buffer path = {0};
    int r = proctrack_path_of(proctrack, pid, &path);
    if (r < 0)
        return r;
    return location_parse_attempt(buffer_string(&path), ret_id, ret_number) ? 0 : -ESRCH;
}

int tree_note(Tree tree, const char *key, const void *data, size_t size) {
    _cleanup_close_ int fd = cgroup_open(tree_folder(tree));
    return fd < 0 ? fd : tree.proctrack->ops->note(fd, key, data, size);
}

int tree_recall(Tree tree, const char *key, void *data, size_t size) {
    _cleanup_close_ int fd = cgroup_open(tree_folder(tree));
    return fd < 0 ? fd : tree.proctrack->ops->recall(fd, key, data, size);
}

int tree_wait_empty(Tree tree, usec_t timeout) {
    for (usec_t deadline = clock_now(CLOCK_MONOTONIC) + timeout;;) {
        struct pollfd change;
        int r = tree_watch(tree, &change);
        if (r <= 0)
            return r;
        _cleanup_close_ int fd = change.fd;
        usec_t left = saturating_sub(deadline, clock_now(CLOCK_MONOTONIC));
        if (left == 0)
            return -ETIMEDOUT;
        poll(&change, 1, fd < 0 ? LOOK_AGAIN_MSEC : (int)DIV_ROUND_UP(left, USEC_PER_MSEC));
    }
}

int tree_each_process_beside(pid_t pid, TreeVisit visit, void *userdata) {
    _cleanup_buffer_ Buffer path = {0}, folder = {0};
    _cleanup_(proctrack_clear) Proctrack proctrack = {.ops = &proctrack_cgroups, .fd = -1};
    ProcessStat process;
    int r = process_read_stat(pid, &process);
    if (r >= 0 && location_of_subreaper(process.parent, &folder))
        proctrack.ops = &proctrack_subreapers;
    else if (r < 0 || (r = cgroup_path_of(pid, &path)) < 0 ||
             (r = cgroup_folder_of(buffer_string(&path), &folder, NULL)) < 0)
        return r;

    char *name = strrchr(folder.data, '/');
    *name++ = '\0';
    proctrack.fd = cgroup_open(cgroup_at(AT_FDCWD, folder.data));
    return proctrack.fd < 0 ? proctrack.fd
                            : tree_each_process(tree_at(&proctrack, name), visit, userdata);
}

/* Opens the pidfd before checking the tree. If the pid is reused in between, the check is of
 * another process, but the pidfd is of one that is gone, so no stranger gets a signal. */
int tree_open_member(Tree tree, pid_t pid) {
    _cleanup_close_ int pidfd = process_open(pid);
    _cleanup_buffer_ Buffer path = {0};
    int r = pidfd < 0 ? pidfd : proctrack_path_of(tree.proctrack, pid, &path);
    if (r < 0)
        return r;
    return streq(tree.name, ".") || cgroup_path_is_within(buffer_string(&path), tree.name)
               ? TAKE_FD(pidfd)
               : -ESRCH;
}

static bool is_out_of_reach(int r) {
    return r == -ESRCH || r == -EPERM || r == -EACCES;
}

static int deliver(pid_t pid, void *userdata) {
    const Delivery *delivery = userdata;
    _cleanup_close_ int pidfd = tree_open_member(delivery->tree, pid);
    if (pidfd < 0)
        return is_out_of_reach(pidfd) ? 0 : pidfd;

    /* Failures are ignored: a process that has ended or changed its user must not stop the walk. */
    for (uint64_t rest = delivery->signals; rest != 0; rest &= rest - 1)
        syscall(SYS_pidfd_send_signal, pidfd, __builtin_ctzll(rest) + 1, NULL, 0);
    return 0;
}

int tree_signal_member(Tree tree, pid_t pid, uint64_t signals) {
    return deliver(pid, &(Delivery){tree, signals, NULL});
}

int tree_signal(Tree tree, uint64_t signals) {
    return tree_each_process(tree, deliver, &(Delivery){tree, signals, NULL});
}

static int deliver_if_child(pid_t pid, void *userdata) {
    const Delivery *delivery = userdata;
    ProcessStat process, parent;
    int r = process_read_stat(pid, &process) ?: process_read_stat(process.parent, &parent);
    if (r < 0)
        return is_out_of_reach(r) ? 0 : r;
    return streq(parent.name, delivery->parent_name) ? deliver(pid, userdata) : 0;
}

int tree_signal_children_of(Tree tree, const char *parent_name, uint64_t signals) {
    return tree_each_process(tree, deliver_if_child, &(Delivery){tree, signals, parent_name});
}
