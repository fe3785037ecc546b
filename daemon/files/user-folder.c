#include "daemon/files/user-folder.h"

#include <fcntl.h>
#include <linux/capability.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/file.h"
#include "daemon/files/remove-tree.h"

#define IDS_IN_BUCKET 1000
#define BUCKETS 1000

static const struct {
    const char *folder, *suffix;
    bool in_buckets;
} kinds[] = {
    [FILE_STDOUT] = {"logs", ".out", true},        [FILE_STDERR] = {"logs", ".err", true},
    [FILE_REJECTED] = {"logs", ".rejected", true}, [FILE_RESULT] = {"results", "", true},
    [FILE_DRAFT] = {"work", ".result", false},     [FILE_INPUTS] = {"work", ".inputs", false},
    [FILE_TMP] = {"work", ".tmp", false},          [FILE_EMPTY] = {"results", "", false},
    [FILE_SCRIPT] = {"work", ".script", false},
};

unsigned user_folder_bucket(TaskId id) {
    return (unsigned)(id / IDS_IN_BUCKET % BUCKETS);
}

char *user_folder_path(const UserFolder *user_folder, FileKind kind, FileKey key) {
    if (kind == FILE_EMPTY)
        return xasprintf("%s/%u/%s/empty", user_folder->root, user_folder->uid, kinds[kind].folder);
    char bucket[8] = "";
    if (kinds[kind].in_buckets)
        snprintf(bucket, sizeof(bucket), "%03u/", user_folder_bucket(key.id));
    return xasprintf("%s/%u/%s/%s%" PRIu64 ".%" PRIu32 "%s%s", user_folder->root, user_folder->uid,
                     kinds[kind].folder, bucket, key.id, key.attempt,
                     kinds[kind].in_buckets ? "" : user_folder->tag, kinds[kind].suffix);
}

char *user_folder_stamps(const UserFolder *user_folder) {
    return xasprintf("%s/%u/stamps", user_folder->root, user_folder->uid);
}

FileKey file_key_of_name(const char *name) {
    char *rest;
    TaskId id = strtoull(name, &rest, 10);
    return (FileKey){id, *rest == '.' ? (uint32_t)strtoul(rest + 1, NULL, 10) : 0};
}

/* Unlike setuid(), these change the calling thread alone. */
const UserFolder *user_folder_enter(const UserFolder *user_folder) {
    if (user_folder->shared) {
        setfsgid(user_folder->gid);
        setfsuid(user_folder->uid);
    }
    return user_folder;
}

void user_folder_leave(const UserFolder **user_folder) {
    if (!(*user_folder)->shared)
        return;
    setfsuid(0);
    setfsgid(0);
}

/* Unlike the capabilities that override permissions, setfsuid() leaves this one in effect. */
void user_folder_obey_quotas(const UserFolder *user_folder) {
    static _Thread_local bool obeys;
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    if (!user_folder->shared || obeys || syscall(SYS_capget, &header, sets) < 0)
        return;
    sets[CAP_TO_INDEX(CAP_SYS_RESOURCE)].effective &= ~CAP_TO_MASK(CAP_SYS_RESOURCE);
    obeys = syscall(SYS_capset, &header, sets) == 0;
}

static int open_path(const UserFolder *user_folder, const char *path, int flags) {
    if (atomic_load(user_folder->disowned))
        return -ESTALE;
    struct open_how how = {
        .flags = (unsigned)(flags | O_CLOEXEC),
        .mode = flags & O_CREAT ? 0600 : 0,
        .resolve = user_folder->shared ? RESOLVE_NO_SYMLINKS : 0,
    };
    /* Only a shared scheduler may need Linux 5.6. */
    int fd = how.resolve ? (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how))
                         : open(path, (int)how.flags, (mode_t)how.mode);
    return fd < 0 ? -errno : fd;
}

int user_folder_open(const UserFolder *user_folder, const char *path, int flags) {
    return open_path(user_folder, path,
                     flags | O_NOFOLLOW | (flags & O_PATH ? 0 : O_NONBLOCK | O_NOCTTY));
}

int user_folder_find(const UserFolder *user_folder, const char *path) {
    USER_FOLDER_ENTER(user_folder);
    return user_folder_open(user_folder, path, O_PATH);
}

static const char *last_name(const char *path) {
    return strrchr(path, '/') + 1;
}

int user_folder_open_folder(const UserFolder *user_folder, const char *path, int flags) {
    _cleanup_free_ char *folder = xasprintf("%.*s", (int)(last_name(path) - path), path);
    return open_path(user_folder, folder, flags | O_DIRECTORY);
}

/* Makes the user's folder. Only the daemon can write to the data folder itself, so nobody else can
 * have put something at this name. */
static int make_top(const UserFolder *user_folder, const char *top) {
    if (atomic_load(user_folder->disowned))
        return -ESTALE;
    int r = make_folders(user_folder->root, user_folder->shared ? 0711 : 0700);
    if (r < 0)
        return r;
    if (mkdir(top, 0700) < 0 && errno != EEXIST)
        return -errno;
    struct stat status;
    if (user_folder->shared &&
        (lstat(top, &status) < 0 || (status.st_uid != user_folder->uid &&
                                     lchown(top, user_folder->uid, user_folder->gid) < 0)))
        return -errno;
    return 0;
}

/* A result is only as safe from a power cut as the folders above it. */
static int make_folder(const UserFolder *user_folder, const char *path, bool durable) {
    _cleanup_close_ int fd = user_folder_open_folder(user_folder, path, O_RDONLY);
    if (fd < 0)
        return fd;
    if (mkdirat(fd, last_name(path), 0700) < 0)
        return errno == EEXIST ? 0 : -errno;
    return durable && fsync(fd) < 0 ? -errno : 0;
}

int user_folder_make_folders(const UserFolder *user_folder, FileKind kind, TaskId id) {
    _cleanup_free_ char *top = xasprintf("%s/%u", user_folder->root, user_folder->uid);
    _cleanup_free_ char *folder = xasprintf("%s/%s", top, kinds[kind].folder);
    _cleanup_free_ char *bucket = xasprintf("%s/%03u", folder, user_folder_bucket(id));
    int r = make_top(user_folder, top);
    if (r < 0)
        return r;

    USER_FOLDER_ENTER(user_folder);
    r = make_folder(user_folder, folder, kind == FILE_RESULT);
    return r < 0 || !kinds[kind].in_buckets ? r
                                            : make_folder(user_folder, bucket, kind == FILE_RESULT);
}

int user_folder_rename(const UserFolder *user_folder, const char *from, const char *to) {
    _cleanup_close_ int from_fd = user_folder_open_folder(user_folder, from, O_PATH);
    _cleanup_close_ int to_fd = user_folder_open_folder(user_folder, to, O_PATH);
    if (from_fd < 0 || to_fd < 0)
        return MIN(from_fd, to_fd);
    return renameat(from_fd, last_name(from), to_fd, last_name(to)) < 0 ? -errno : 0;
}

int user_folder_remove(const UserFolder *user_folder, const char *path) {
    if (!user_folder->shared && !atomic_load(user_folder->disowned)) {
        if (unlink(path) == 0)
            return 0;
        if (errno != EISDIR)
            return -errno;
    }
    _cleanup_close_ int fd = user_folder_open_folder(user_folder, path, O_PATH);
    return fd < 0 ? fd : remove_tree_at(fd, last_name(path));
}

int user_folder_make_empty(const UserFolder *user_folder, const char *path) {
    USER_FOLDER_ENTER(user_folder);
    int r = user_folder_remove(user_folder, path);
    return r < 0 && r != -ENOENT ? r : make_folder(user_folder, path, false);
}
