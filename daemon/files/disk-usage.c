#include "daemon/files/disk-usage.h"

#include <fcntl.h>

#include "daemon/files/data-private.h"
#include "daemon/loop/fd-reserve.h"

#define DEEPEST 64
/* An empty file counts too, so that the quota bounds a user's inodes. */
#define SMALLEST_FILE 4096

static int compare_id(const void *key, const void *item) {
    return CMP(((const FileKey *)key)->id, ((const AttemptUsage *)item)->key.id);
}

AttemptUsage *disk_usage_find(const DiskUsage *usage, FileKey key) {
    if (usage->attempts.n == 0)
        return NULL;
    AttemptUsage *found =
        bsearch(&key, usage->attempts.items, usage->attempts.n, sizeof(*found), compare_id);
    return found && found->key.attempt == key.attempt ? found : NULL;
}

/* Takes ownership of `fd`, which may be a negative errno. All that is in a folder belongs to
 * `attempt`, unless that is NULL.
 * NOLINTNEXTLINE(misc-no-recursion): `depth` bounds it */
static int add_folder(DiskUsage *usage, int fd, AttemptUsage *attempt, unsigned depth,
                      Interrupt interrupt) {
    if (fd < 0)
        return is_passing_shortage(fd) ? fd : 0;
    _cleanup_(closedirp) DIR *folder = fdopendir(fd);
    if (!folder) {
        close(fd);
        return -ENOMEM;
    }

    for (const struct dirent *entry; (entry = readdir(folder));) {
        const char *name = entry->d_name;
        struct stat status;
        if (atomic_load(interrupt))
            return -ECANCELED;
        if (streq(name, ".") || streq(name, "..") ||
            fstatat(fd, name, &status, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0)
            continue;

        AttemptUsage *writer = attempt ?: disk_usage_find(usage, file_key_of_name(name));
        uint64_t bytes = MAX((uint64_t)status.st_blocks * S_BLKSIZE, SMALLEST_FILE);
        if (writer)
            writer->bytes += bytes;
        if (!writer || !writer->is_left_out)
            usage->bytes += bytes;
        if (!S_ISDIR(status.st_mode) || depth == DEEPEST)
            continue;

        int inner = openat(fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
        int r = add_folder(usage, inner < 0 ? -errno : inner, writer, depth + 1, interrupt);
        if (r < 0)
            return r;
    }
    return 0;
}

int disk_usage_measure(DiskUsage *usage, const UserFolder *user_folder, Interrupt interrupt) {
    _cleanup_free_ char *top = xasprintf("%s/%u/", user_folder->root, user_folder->uid);
    USER_FOLDER_ENTER(user_folder);
    return add_folder(usage, user_folder_open_folder(user_folder, top, O_RDONLY), NULL, 0,
                      interrupt);
}
