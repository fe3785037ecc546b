#include "daemon/files/user-folder.h"

#include <dirent.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/fsuid.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/alloc.h"
#include "base/file.h"

#define IDS_IN_BUCKET 1000
#define BUCKETS 1000
#define DEEPEST_REMOVED 64

static const struct {
    const char *folder, *suffix;
    bool in_buckets;
} kinds[] = {
    [FILE_STDOUT] = {"logs", ".out", true},        [FILE_STDERR] = {"logs", ".err", true},
    [FILE_REJECTED] = {"logs", ".rejected", true}, [FILE_RESULT] = {"results", "", true},
    [FILE_DRAFT] = {"work", ".result", false},     [FILE_INPUTS] = {"work", ".inputs", false},
    [FILE_EMPTY] = {"results", "", false},
};

unsigned area_bucket(TaskId id) {
    return (unsigned)(id / IDS_IN_BUCKET % BUCKETS);
}

char *area_path(const Area *area, FileKind kind, FileKey key) {
    if (kind == FILE_EMPTY)
        return xasprintf("%s/%u/%s/empty", area->root, area->uid, kinds[kind].folder);
    char bucket[8] = "";
    if (kinds[kind].in_buckets)
        snprintf(bucket, sizeof(bucket), "%03u/", area_bucket(key.id));
    return xasprintf("%s/%u/%s/%s%" PRIu64 ".%" PRIu32 "%s%s", area->root, area->uid,
                     kinds[kind].folder, bucket, key.id, key.attempt,
                     kinds[kind].in_buckets ? "" : area->tag, kinds[kind].suffix);
}

/* Unlike setuid(), these change the calling thread alone. */
const Area *area_enter(const Area *area) {
    if (area->shared) {
        setfsgid(area->gid);
        setfsuid(area->uid);
    }
    return area;
}

void area_leave(const Area **area) {
    if (!(*area)->shared)
        return;
    setfsuid(0);
    setfsgid(0);
}

static int open_path(const Area *area, const char *path, int flags) {
    if (atomic_load(area->disowned))
        return -ESTALE;
    struct open_how how = {
        .flags = (unsigned)(flags | O_CLOEXEC),
        .mode = flags & O_CREAT ? 0600 : 0,
        .resolve = area->shared ? RESOLVE_NO_SYMLINKS : 0,
    };
    int fd = (int)syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
    return fd < 0 ? -errno : fd;
}

int area_open(const Area *area, const char *path, int flags) {
    return open_path(area, path, flags | O_NOFOLLOW | (flags & O_PATH ? 0 : O_NONBLOCK | O_NOCTTY));
}

int area_find(const Area *area, const char *path) {
    AREA_ENTER(area);
    return area_open(area, path, O_PATH);
}

static const char *last_name(const char *path) {
    return strrchr(path, '/') + 1;
}

int area_open_folder(const Area *area, const char *path, int flags) {
    _cleanup_free_ char *folder = xasprintf("%.*s", (int)(last_name(path) - path), path);
    return open_path(area, folder, flags | O_DIRECTORY);
}

/* The root is the daemon's, so nobody else can have put something at this name. */
static int make_top(const Area *area, const char *top) {
    if (atomic_load(area->disowned))
        return -ESTALE;
    int r = make_folders(area->root, area->shared ? 0711 : 0700);
    if (r < 0)
        return r;
    if (mkdir(top, 0700) < 0 && errno != EEXIST)
        return -errno;
    struct stat status;
    if (area->shared && (lstat(top, &status) < 0 ||
                         (status.st_uid != area->uid && lchown(top, area->uid, area->gid) < 0)))
        return -errno;
    return 0;
}

/* A result is only as safe from a power cut as the folders above it. */
static int make_folder(const Area *area, const char *path, bool durable) {
    _cleanup_close_ int fd = area_open_folder(area, path, O_RDONLY);
    if (fd < 0)
        return fd;
    if (mkdirat(fd, last_name(path), 0700) < 0)
        return errno == EEXIST ? 0 : -errno;
    return durable && fsync(fd) < 0 ? -errno : 0;
}

int area_make_folders(const Area *area, FileKind kind, TaskId id) {
    _cleanup_free_ char *top = xasprintf("%s/%u", area->root, area->uid);
    _cleanup_free_ char *folder = xasprintf("%s/%s", top, kinds[kind].folder);
    _cleanup_free_ char *bucket = xasprintf("%s/%03u", folder, area_bucket(id));
    int r = make_top(area, top);
    if (r < 0)
        return r;

    AREA_ENTER(area);
    r = make_folder(area, folder, kind == FILE_RESULT);
    return r < 0 || !kinds[kind].in_buckets ? r : make_folder(area, bucket, kind == FILE_RESULT);
}

int area_rename(const Area *area, const char *from, const char *to) {
    _cleanup_close_ int from_fd = area_open_folder(area, from, O_PATH);
    _cleanup_close_ int to_fd = area_open_folder(area, to, O_PATH);
    if (from_fd < 0 || to_fd < 0)
        return MIN(from_fd, to_fd);
    return renameat(from_fd, last_name(from), to_fd, last_name(to)) < 0 ? -errno : 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it */
static int remove_at(int folder_fd, const char *name, unsigned depth) {
    if (unlinkat(folder_fd, name, 0) == 0)
        return 0;
    if (errno != EISDIR || depth == DEEPEST_REMOVED)
        return -errno;

    int fd = openat(folder_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    DIR *folder = fd < 0 ? NULL : fdopendir(fd);
    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (!streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            (void)remove_at(fd, entry->d_name, depth + 1);
    if (folder)
        closedir(folder);
    else
        safe_close(fd);
    return unlinkat(folder_fd, name, AT_REMOVEDIR) < 0 ? -errno : 0;
}

int area_remove(const Area *area, const char *path) {
    if (!area->shared && !atomic_load(area->disowned))
        return remove_at(AT_FDCWD, path, 0);
    _cleanup_close_ int fd = area_open_folder(area, path, O_PATH);
    return fd < 0 ? fd : remove_at(fd, last_name(path), 0);
}
