/* Trees that are held by cgroups. A note is an extended attribute of the cgroup. */

#include <sys/xattr.h>

#include "cgroup/process.h"
#include "cgroup/tree.h"
#include "proctrack/tree.h"

static int make(Tree tree) {
    return cgroup_make(tree_folder(tree));
}

static int remove_tree(Tree tree) {
    return cgroup_remove(tree_folder(tree));
}

static pid_t spawn(int tree_fd, const Launch *launch) {
    return launch->start(tree_fd, launch->userdata);
}

static void enter(void) {
}

static int note(int tree_fd, const char *key, const void *data, size_t size) {
    return fsetxattr(tree_fd, key, data, size, 0) < 0 ? -errno : 0;
}

static int recall(int tree_fd, const char *key, void *data, size_t size) {
    return fgetxattr(tree_fd, key, data, size) < 0 ? -errno : 0;
}

static int watch(Tree tree, struct pollfd *ret) {
    _cleanup_close_ int fd = cgroup_open_file(tree_folder(tree), "cgroup.events", O_RDONLY);
    CgroupEvents events = {0};
    int r = fd < 0 ? fd : cgroup_events_from(fd, &events);
    if (ret && events.populated)
        *ret = (struct pollfd){.fd = TAKE_FD(fd), .events = POLLPRI};
    /* ENODEV: it was removed between the open and the read. */
    return r < 0 && r != -ENOENT && r != -ENODEV ? r : events.populated;
}

static int each_process(Tree tree, TreeVisit visit, void *userdata) {
    return cgroup_each_process(tree_folder(tree), visit, userdata);
}

static int each_thread(Tree tree, TreeVisit visit, void *userdata) {
    return cgroup_each_thread(tree_folder(tree), visit, userdata);
}

static int path_of(const Proctrack *proctrack, pid_t pid, Buffer *path) {
    _cleanup_buffer_ Buffer whole = {0};
    int r = proctrack->path ? cgroup_path_of(pid, &whole) : -ENOMEM;
    if (r < 0)
        return r == -ENOENT ? -ESRCH : r;
    const char *rest = startswith(buffer_string(&whole), proctrack->path);
    if (!rest || *rest != '/')
        return -ESRCH;
    buffer_puts(path, rest + 1);
    return buffer_status(path);
}

static int cpu(Tree tree, CgroupCpu *ret) {
    return cgroup_cpu(tree_folder(tree), ret);
}

static int main_exit(_unused_ Tree tree, int pidfd, MainExit *ret) {
    *ret = (MainExit){0};
    return process_exit_status(pidfd, &ret->status);
}

static int freeze(Tree tree, bool frozen) {
    return cgroup_freeze(tree_folder(tree), frozen);
}

static int quiesce(Tree tree) {
    CgroupEvents events = {0};
    int r = freeze(tree, true) ?: cgroup_events(tree_folder(tree), &events);
    return r < 0 ? r : events.frozen || !events.populated;
}

static int kill_tree(Tree tree) {
    return cgroup_kill(tree_folder(tree));
}

static void kill_strays(_unused_ const Proctrack *proctrack) {
}

const ProctrackOps proctrack_cgroups = {
    .name = "cgroup",
    .spawns_children = true,
    .make = make,
    .remove = remove_tree,
    .spawn = spawn,
    .enter = enter,
    .note = note,
    .recall = recall,
    .watch = watch,
    .each_process = each_process,
    .each_thread = each_thread,
    .path_of = path_of,
    .cpu = cpu,
    .main_exit = main_exit,
    .freeze = freeze,
    .quiesce = quiesce,
    .kill = kill_tree,
    .kill_strays = kill_strays,
};
