#include "daemon/exec/local/subreaper-root.h"

#include <grp.h>
#include <stdio.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "base/file.h"
#include "cgroup/capacity.h"
#include "cgroup/tree.h"
#include "proctrack/process-table.h"
#include "proctrack/subreaper.h"

/* Notes on the folder. */
#define CAUSE_NOTE "cause"
#define IDENTITY_NOTE "identity"

#define KEEPER_EXIT_WAIT_MSEC 5000

static int leave_task(const TaskRoot *root) {
    _cleanup_buffer_ Buffer name = {0};
    int r = proctrack_path_of(&root->proctrack, getpid(), &name);
    if (r < 0)
        return r == -ESRCH ? 0 : r;
    /* No process can leave its subreaper, but one that works from this folder does not count. */
    if (fchdir(root->proctrack.fd) < 0)
        return -errno;
    return process_table_signal(tree_at(&root->proctrack, name.data), SELECT_SUBREAPERS,
                                SUBREAPER_LEAVE);
}

/* The tasks are in the daemon's own cgroup, such as the container's. */
static void narrow_capacity(_unused_ const TaskRoot *root, uint64_t *cpus, uint64_t *memory) {
    _cleanup_buffer_ Buffer path = {0}, folder = {0};
    if (cgroup_path_of(0, &path) >= 0 && cgroup_folder_of(buffer_string(&path), &folder, NULL) >= 0)
        cgroup_narrow_capacity(folder.data, cpus, memory);
}

static void kill_keeper(const TaskRoot *root) {
    _cleanup_vector_ ProcessList keepers = {0};
    process_table_expire();
    (void)process_table_select(task_root_trees(root), SELECT_KEEPERS, &keepers);
    for (size_t i = 0; i < keepers.n; i++) {
        _cleanup_close_ int pidfd = listed_process_open(&keepers.items[i]);
        if (pidfd >= 0 && listed_process_signal(&keepers.items[i], SIGKILL) >= 0)
            poll(&(struct pollfd){.fd = pidfd, .events = POLLIN}, 1, KEEPER_EXIT_WAIT_MSEC);
    }
}

static int remove_if_empty(Cgroup folder, void *proctrack) {
    (void)tree_remove(tree_at(proctrack, folder.name));
    return 0;
}

/* The folder itself stays, with its notes. */
static void remove_trees(const TaskRoot *root, _unused_ const Location *location) {
    Proctrack proctrack = root->proctrack;
    (void)cgroup_each_child(tree_folder(task_root_trees(root)), remove_if_empty, &proctrack);
}

static const TaskRootOps subreaper_root_ops = {
    .loss = "its processes are gone, as after a restart of the container or the machine",
    .publish = task_root_label,
    .leave_task = leave_task,
    .narrow_capacity = narrow_capacity,
    .kill_keeper = kill_keeper,
    .remove = remove_trees,
};

/* The root's descriptor is a negative errno if the folder cannot be opened. */
static TaskRoot *open_folder(const Location *location) {
    TaskRoot *root = task_root_new(&subreaper_root_ops, &proctrack_subreapers);
    root->tasks_folder = xasprintf("%s/" TREES_FOLDER_NAME, location->runtime);
    root->proctrack.fd = cgroup_open(cgroup_at(AT_FDCWD, root->tasks_folder));
    return root;
}

int subreaper_root_check(Error *error) {
    char self[16] = "";
    if (readlink("/proc/self", self, sizeof(self) - 1) < 0 || strtol(self, NULL, 10) != getpid())
        return error_set(error, ERROR_FAILED,
                         "/proc is not that of this pid namespace\nmount one that is");
    _cleanup_close_ int pidfd = process_open(getpid());
    if (pidfd == -ENOSYS || pidfd == -EPERM)
        return error_set(
            error, ERROR_FAILED,
            "pidfd_open is not available here\nuse Linux 5.4 or later, and in a "
            "container a seccomp profile that allows it, as Docker's does since 20.10");
    return 0;
}

/* Subreapers are forks of the keeper, and are found by their current folder. The kernel shows that
 * only to a process that has the same user and primary group, and no fewer capabilities. */
int subreaper_root_check_keeper(const struct ucred *keeper, Error *error) {
    char path[32];
    struct stat folder;
    snprintf(path, sizeof(path), "/proc/%d/cwd", (int)keeper->pid);
    if (stat(path, &folder) == 0 || errno != EACCES)
        return 0;
    if (keeper->gid == getegid())
        return error_set(error, ERROR_ACCESS_DENIED,
                         "the scheduler could not see or stop its tasks, as it may not read %s\n"
                         "start it with the privileges that its keeper (pid %d) has",
                         path, (int)keeper->pid);
    const struct group *group = getgrgid(keeper->gid);
    return error_set(error, ERROR_ACCESS_DENIED,
                     "the scheduler could not see or stop its running tasks, as their primary "
                     "group is %u and yours is %u\nstart it with theirs: sg %s -c 'cgsched start'",
                     (unsigned)keeper->gid, (unsigned)getegid(), group ? group->gr_name : "GROUP");
}

bool subreaper_root_is_in_use(const Location *location) {
    _cleanup_(task_root_freep) TaskRoot *root = open_folder(location);
    return root->proctrack.fd >= 0 && tree_is_populated(task_root_trees(root)) > 0;
}

int subreaper_root_prepare(const Location *location, const char *cause, Error *error) {
    int r = subreaper_root_check(error);
    if (r < 0)
        return r;
    _cleanup_free_ char *folder = xasprintf("%s/" TREES_FOLDER_NAME, location->runtime);
    if (mkdir(folder, 0700) < 0 && errno != EEXIST)
        return error_set_errno(error, errno, "cannot make the folder %s", folder);
    _cleanup_(task_root_freep) TaskRoot *root = open_folder(location);
    if (cause)
        (void)tree_note(task_root_trees(root), CAUSE_NOTE, cause, strlen(cause) + 1);
    kill_keeper(root);
    return 0;
}

/* A container's restart keeps the boot id, but not its first process. And unlike a cgroup's id, an
 * inode number is used again. */
static int identify(const TaskRoot *root, uint64_t *ret) {
    struct statx folder = {0};
    struct stat namespace = {0};
    ProcessStat init = {0};
    if (statx(root->proctrack.fd, "", AT_EMPTY_PATH, STATX_INO | STATX_BTIME, &folder) < 0)
        return -errno;
    (void)stat("/proc/self/ns/pid", &namespace);
    (void)process_read_stat(1, &init);
    const uint64_t parts[] = {folder.stx_ino, (uint64_t)folder.stx_btime.tv_sec,
                              folder.stx_btime.tv_nsec, namespace.st_ino, init.start_ticks};
    return task_root_identify(XXH64(parts, sizeof(parts), 0), ret);
}

/* Cgroups go with a reboot, and these folders must too. After a power cut one could tell of a
 * success whose output never reached the disk. */
static void remove_outdated_trees(const TaskRoot *root, const Location *location) {
    uint64_t noted = 0;
    int r = tree_recall(task_root_trees(root), IDENTITY_NOTE, &noted, sizeof(noted));
    if ((r < 0 && r != -ENODATA) || noted == root->identity)
        return;
    remove_trees(root, location);
    (void)tree_note(task_root_trees(root), IDENTITY_NOTE, &root->identity, sizeof(root->identity));
}

int subreaper_root_open(const Location *location, TaskRoot **ret, Error *error) {
    _cleanup_(task_root_freep) TaskRoot *root = open_folder(location);
    int r = root->proctrack.fd;
    if (r < 0 || (r = identify(root, &root->identity)) < 0)
        return error_set_errno(error, r, "cannot use the folder %s", root->tasks_folder);
    remove_outdated_trees(root, location);

    /* A full disk must not keep the daemon from listing and cancelling. */
    char cause[sizeof(error->message)] = "no cgroup could be made\n'cgsched doctor' tells why";
    (void)tree_recall(task_root_trees(root), CAUSE_NOTE, cause, sizeof(cause) - 1);
    (void)task_root_label(root, location);
    root->no_cgroups = xstrdup(cause);
    *ret = TAKE_PTR(root);
    return 0;
}
