#include "daemon/exec/local/cgroup-root.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/file-identity.h"
#include "base/file.h"
#include "base/log.h"
#include "cgroup/capacity.h"
#include "cgroup/tree.h"
#include "protocol/keeper.h"

#define DAEMON_CGROUP_NAME "daemon"
#define ROOT_PREFIX "cgsched-"
#define KEEPER_EXIT_WAIT (5 * USEC_PER_SEC)

static int identify(const char *root_folder, uint64_t *ret) {
    _cleanup_free_ char *tasks = xasprintf("%s/" TASKS_CGROUP_NAME, root_folder);
    uint64_t id;
    int r = cgroup_id(cgroup_at(AT_FDCWD, tasks), &id);
    return r < 0 ? r : task_root_identify(id, ret);
}

static char *saved_root_path(const Location *location) {
    return xasprintf("%s.cgroup", location->keeper_socket);
}

/* A copied state folder names the original's root, whose tasks it must not take over. It is
 * known by the root's attribute naming another folder, which has the same saved file. */
static bool is_copy(const Location *location, const char *root_folder, const char *text) {
    _cleanup_free_ char *tasks = xasprintf("%s/" TASKS_CGROUP_NAME, root_folder);
    _cleanup_free_ char *own = saved_root_path(location);
    char folder[PATH_MAX] = "";
    if (getxattr(tasks, LOCATION_FOLDER_ATTRIBUTE, folder, sizeof(folder) - 1) < 0)
        return false;

    _cleanup_free_ char *original = xasprintf("%s/%s", folder, basename(own));
    _cleanup_buffer_ Buffer other = {0};
    struct stat a, b;
    return stat(folder, &a) == 0 && stat(location->state, &b) == 0 && !is_same_file(&a, &b) &&
           file_read_at(AT_FDCWD, original, 2 * (size_t)PATH_MAX, &other) >= 0 &&
           streq(buffer_string(&other), text);
}

bool cgroup_root_recall(const Location *location, Buffer *root_folder) {
    _cleanup_free_ char *path = saved_root_path(location);
    _cleanup_buffer_ Buffer text = {0};
    if (file_read_at(AT_FDCWD, path, 2 * (size_t)PATH_MAX, &text) < 0)
        return false;

    char *rest;
    uint64_t remembered = strtoull(buffer_string(&text), &rest, 16), identity;
    if (*rest != ' ' || identify(rest + 1, &identity) < 0 || identity != remembered ||
        is_copy(location, rest + 1, text.data))
        return false;
    buffer_puts(root_folder, rest + 1);
    return true;
}

/* Saves the root's path. That only matters until the next boot, so the file is not synced. */
static int remember(const TaskRoot *root, const Location *location) {
    _cleanup_buffer_ Buffer known = {0};
    if (cgroup_root_recall(location, &known) && streq(buffer_string(&known), root->root_folder))
        return 0;

    _cleanup_free_ char *path = saved_root_path(location);
    _cleanup_free_ char *text = xasprintf("%" PRIx64 " %s", root->identity, root->root_folder);
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    return fd < 0 ? -errno : fd_write_all(fd, text, strlen(text));
}

/* Hashes the state folder's path and its inode. Another container's scheduler could have the
 * same path, and a later folder the same inode. */
void cgroup_root_name(const Location *location, Buffer *name) {
    _cleanup_free_ char *real = realpath(location->state, NULL);
    const char *path = real ? real : location->state;
    struct stat status = {0};
    (void)stat(path, &status);
    uint64_t hash = XXH64(path, strlen(path), (uint64_t)status.st_dev << 32 ^ status.st_ino);
    buffer_printf(name, ROOT_PREFIX "%012" PRIx64, hash >> 16);
}

/* The hash is not compared, as the state folder may have been renamed. A unit's name has a dot. */
bool cgroup_root_is_own(const char *root_folder) {
    const char *name = basename(root_folder);
    return startswith(name, ROOT_PREFIX) && !strchr(name, '.');
}

static bool lacks_kill(const char *folder) {
    Cgroup cgroup = cgroup_at(AT_FDCWD, folder);
    _cleanup_close_ int fd = cgroup_open_file(cgroup, "cgroup.kill", O_PATH);
    /* The top of the tree has neither file. */
    return fd == -ENOENT && cgroup_events(cgroup, &(CgroupEvents){0}) >= 0;
}

static int refuse_kernel(Error *error) {
    return error_set(error, ERROR_NOT_SUPPORTED,
                     "this kernel has no cgroup.kill\nuse Linux 5.14 or later");
}

int cgroup_root_find_caller(Buffer *folder, Error *error) {
    _cleanup_buffer_ Buffer path = {0};
    int r = cgroup_path_of(0, &path);
    if (r >= 0)
        r = cgroup_folder_of(buffer_string(&path), folder, NULL);
    if (r == -ENOMEDIUM || r == -ENOENT)
        return error_set(error, ERROR_NOT_SUPPORTED,
                         "cgroup v2 is not mounted here\nboot the host with "
                         "systemd.unified_cgroup_hierarchy=1, or mount a cgroup2 file system");
    if (r < 0)
        return error_set_errno(error, r, "cannot find this process's cgroup");
    return lacks_kill(folder->data) ? refuse_kernel(error) : 0;
}

int cgroup_root_refusal(int r, const char *folder, Error *error) {
    if (r == -EROFS || r == -ENOENT) /* the second if another mount hides the tree */
        return error_set(error, ERROR_NOT_SUPPORTED,
                         "the cgroup tree is read-only or hidden\ngive the container a writable "
                         "cgroup v2 mount, as with Docker's --security-opt writable-cgroups=true "
                         "or Podman's --systemd=always");
    if (r == -EACCES || r == -EPERM || r == -EOPNOTSUPP)
        return error_set(
            error, ERROR_NOT_SUPPORTED,
            "you may not use cgroup %s\nlog in so that systemd runs a manager for "
            "you (or 'loginctl enable-linger'), or run as root or in a cgroup of yours",
            folder);
    return error_set_errno(error, r, "cannot use cgroup %s", folder);
}

int cgroup_root_make(const char *folder, Error *error) {
    Cgroup cgroup = cgroup_at(AT_FDCWD, folder);
    int r = cgroup_ensure(cgroup);
    if (r < 0)
        return cgroup_root_refusal(r, folder, error);
    if (!lacks_kill(folder))
        return 0;
    (void)cgroup_remove(cgroup);
    return refuse_kernel(error);
}

static int leave_task(const TaskRoot *root) {
    _cleanup_buffer_ Buffer path = {0};
    int r = cgroup_path_of(0, &path);
    if (r < 0 || !cgroup_path_is_within(buffer_string(&path), root->proctrack.path))
        return r;

    _cleanup_free_ char *folder = xasprintf("%s/" DAEMON_CGROUP_NAME, root->root_folder);
    r = cgroup_ensure(cgroup_at(AT_FDCWD, folder));
    return r < 0 ? r : cgroup_write(cgroup_at(AT_FDCWD, folder), "cgroup.procs", "0");
}

static void narrow_capacity(const TaskRoot *root, uint64_t *cpus, uint64_t *memory) {
    cgroup_narrow_capacity(root->root_folder, cpus, memory);
}

static void kill_keeper(const TaskRoot *root) {
    _cleanup_free_ char *folder = xasprintf("%s/" KEEPER_CGROUP_NAME, root->root_folder);
    if (cgroup_kill(cgroup_at(AT_FDCWD, folder)) >= 0)
        (void)cgroup_wait_empty(cgroup_at(AT_FDCWD, folder), KEEPER_EXIT_WAIT);
}

/* Removes those of the cgroups that are empty, and then the file with the root's path. */
static void remove_root(const TaskRoot *root, const Location *location) {
    static const char *const children[] = {TASKS_CGROUP_NAME, KEEPER_CGROUP_NAME,
                                           DAEMON_CGROUP_NAME};
    _cleanup_free_ char *keeper = xasprintf("%s/" KEEPER_CGROUP_NAME, root->root_folder);
    (void)cgroup_wait_empty(cgroup_at(AT_FDCWD, keeper), KEEPER_EXIT_WAIT);
    for (size_t i = 0; i < ELEMENTSOF(children); i++) {
        _cleanup_free_ char *folder = xasprintf("%s/%s", root->root_folder, children[i]);
        if (cgroup_is_populated(cgroup_at(AT_FDCWD, folder)) == 0)
            (void)cgroup_remove(cgroup_at(AT_FDCWD, folder));
    }
    if (cgroup_root_is_own(root->root_folder))
        rmdir(root->root_folder);

    /* If the state folder was replaced, the file is another scheduler's. */
    _cleanup_free_ char *path = saved_root_path(location);
    _cleanup_buffer_ Buffer text = {0};
    if (access(root->tasks_folder, F_OK) < 0 &&
        file_read_at(AT_FDCWD, path, 2 * (size_t)PATH_MAX, &text) >= 0 &&
        strtoull(buffer_string(&text), NULL, 16) == root->identity)
        unlink(path);
}

static const TaskRootOps cgroup_root_ops = {
    .loss = "its cgroup is gone, as after a reboot or a logout",
    .publish = remember,
    .leave_task = leave_task,
    .narrow_capacity = narrow_capacity,
    .kill_keeper = kill_keeper,
    .remove = remove_root,
};

int cgroup_root_open(const Location *location, const char *root_path, TaskRoot **ret,
                     Error *error) {
    _cleanup_(task_root_freep) TaskRoot *root = task_root_new(&cgroup_root_ops, &proctrack_cgroups);
    _cleanup_buffer_ Buffer folder = {0};
    int r = cgroup_folder_of(root_path, &folder, &root->mount_size);
    if (r < 0)
        return error_set_errno(error, r, "cannot find the keeper's cgroup %s", root_path);

    root->root_folder = xstrdup(folder.data);
    root->tasks_folder = xasprintf("%s/" TASKS_CGROUP_NAME, folder.data);
    root->proctrack.path = xasprintf("%s/" TASKS_CGROUP_NAME, root_path);
    r = root->proctrack.fd = cgroup_open(cgroup_at(AT_FDCWD, root->tasks_folder));
    if (r < 0 || (r = identify(root->root_folder, &root->identity)) < 0 ||
        (r = task_root_label(root, location)) < 0 ||
        (r = tree_note(task_root_trees(root), LOCATION_FOLDER_ATTRIBUTE, location->state,
                       strlen(location->state))) < 0)
        return error_set_errno(error, r, "cannot use cgroup %s", root->tasks_folder);

    cgroup_share_controllers(cgroup_at(AT_FDCWD, root->root_folder));
    root->controllers = cgroup_share_controllers(tree_folder(task_root_trees(root)));
    /* A full disk must not keep the daemon from listing and cancelling. */
    r = remember(root, location);
    if (r < 0)
        log_warning("cannot write %s.cgroup: %s", location->keeper_socket, strerror(-r));
    *ret = TAKE_PTR(root);
    return 0;
}
