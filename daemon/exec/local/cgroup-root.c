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
#include "cgroup/tree.h"
#include "protocol/keeper.h"

#define DAEMON_CGROUP_NAME "daemon"
#define ROOT_PREFIX "cgsched-"

void cgroup_root_free(CgroupRoot *root) {
    if (!root)
        return;
    safe_close(root->tasks_fd);
    free(root->root_folder);
    free(root->tasks_path);
    free(root->tasks_folder);
    free(root);
}

static int identify(const char *root_folder, uint64_t *ret) {
    _cleanup_free_ char *tasks = xasprintf("%s/" TASKS_CGROUP_NAME, root_folder);
    _cleanup_buffer_ Buffer boot = {0};
    uint64_t id;
    int r = cgroup_id(cgroup_at(AT_FDCWD, tasks), &id);
    if (r >= 0)
        r = file_read_at(AT_FDCWD, "/proc/sys/kernel/random/boot_id", 64, &boot);
    if (r >= 0)
        *ret = XXH64(boot.data, boot.size, id);
    return r;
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
static int remember(const Location *location, const CgroupRoot *root) {
    _cleanup_buffer_ Buffer known = {0};
    if (cgroup_root_recall(location, &known) && streq(buffer_string(&known), root->root_folder))
        return 0;

    _cleanup_free_ char *path = saved_root_path(location);
    _cleanup_free_ char *text = xasprintf("%" PRIx64 " %s", root->identity, root->root_folder);
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0644);
    return fd < 0 ? -errno : fd_write_all(fd, text, strlen(text));
}

/* Sets the attributes by which a task finds its scheduler. */
static int label(const Location *location, const CgroupRoot *root) {
    char kind = (char)('0' + location->kind);
    int r = cgroup_note(cgroup_root_tasks(root), LOCATION_KIND_ATTRIBUTE, &kind, 1);
    if (r < 0)
        return r;
    return cgroup_note(cgroup_root_tasks(root), LOCATION_FOLDER_ATTRIBUTE, location->state,
                       strlen(location->state));
}

int cgroup_root_open(const Location *location, const char *root_path, CgroupRoot **ret,
                     Error *error) {
    _cleanup_(cgroup_root_freep) CgroupRoot *root = xnew(CgroupRoot);
    _cleanup_buffer_ Buffer folder = {0};
    root->tasks_fd = -1;
    int r = cgroup_folder_of(root_path, &folder, &root->mount_size);
    if (r < 0)
        return error_set_errno(error, r, "cannot find the keeper's cgroup %s", root_path);

    root->root_folder = xstrdup(folder.data);
    root->tasks_folder = xasprintf("%s/" TASKS_CGROUP_NAME, folder.data);
    root->tasks_path = xasprintf("%s/" TASKS_CGROUP_NAME, root_path);
    r = root->tasks_fd = cgroup_open(cgroup_at(AT_FDCWD, root->tasks_folder));
    if (r < 0 || (r = identify(root->root_folder, &root->identity)) < 0 ||
        (r = label(location, root)) < 0)
        return error_set_errno(error, r, "cannot use cgroup %s", root->tasks_folder);

    cgroup_share_controllers(cgroup_at(AT_FDCWD, root->root_folder));
    root->controllers = cgroup_share_controllers(cgroup_root_tasks(root));
    /* A full disk must not keep the daemon from listing and cancelling. */
    r = remember(location, root);
    if (r < 0)
        log_warning("cannot write %s.cgroup: %s", location->keeper_socket, strerror(-r));
    *ret = TAKE_PTR(root);
    return 0;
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

int cgroup_root_find_caller(Buffer *folder, Error *error) {
    _cleanup_buffer_ Buffer path = {0};
    int r = cgroup_path_of(0, &path);
    if (r >= 0)
        r = cgroup_folder_of(buffer_string(&path), folder, NULL);
    if (r == -ENOMEDIUM || r == -ENOENT)
        return error_set(error, ERROR_FAILED,
                         "cgroup v2 is not mounted here: boot with "
                         "systemd.unified_cgroup_hierarchy=1, or mount a cgroup2 file system");
    return r < 0 ? error_set_errno(error, r, "cannot find this process's cgroup") : 0;
}

int cgroup_root_make(const char *folder, Error *error) {
    Cgroup cgroup = cgroup_at(AT_FDCWD, folder);
    int r = cgroup_ensure(cgroup);
    if (r == -EROFS)
        return error_set(error, ERROR_FAILED,
                         "cannot make cgroup %s, as the tree is read-only: give the container a "
                         "writable cgroup v2 mount",
                         folder);
    if (r == -EACCES || r == -EPERM)
        return error_set(
            error, ERROR_FAILED,
            "not allowed to make cgroup %s: log in so that systemd runs a manager for "
            "you (or 'loginctl enable-linger'), or run as root or in a cgroup of yours",
            folder);
    if (r < 0)
        return error_set_errno(error, r, "cannot make cgroup %s", folder);

    _cleanup_close_ int fd = cgroup_open_file(cgroup, "cgroup.kill", O_PATH);
    if (fd != -ENOENT)
        return 0;
    (void)cgroup_remove(cgroup);
    return error_set(error, ERROR_FAILED,
                     "this kernel has no cgroup.kill: use Linux 5.14 or later");
}

int cgroup_root_leave_task(const CgroupRoot *root) {
    _cleanup_buffer_ Buffer path = {0};
    int r = cgroup_path_of(0, &path);
    if (r < 0 || !cgroup_path_is_within(buffer_string(&path), root->tasks_path))
        return r;

    _cleanup_free_ char *folder = xasprintf("%s/" DAEMON_CGROUP_NAME, root->root_folder);
    r = cgroup_ensure(cgroup_at(AT_FDCWD, folder));
    return r < 0 ? r : cgroup_write(cgroup_at(AT_FDCWD, folder), "cgroup.procs", "0");
}

void cgroup_root_remove(const Location *location, const CgroupRoot *root) {
    static const char *const children[] = {TASKS_CGROUP_NAME, KEEPER_CGROUP_NAME,
                                           DAEMON_CGROUP_NAME};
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
