#include "daemon/store/reserved-space.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/alloc.h"

/* Must be free beyond the reserved space, so that a nearly full disk does not reserve and release
 * it over and over. */
#define MARGIN ((uint64_t)1 << 20)

static uint64_t free_bytes(int fd) {
    struct statvfs fs;
    if (fstatvfs(fd, &fs) < 0 || fs.f_blocks == 0) /* the file system does not say */
        return UINT64_MAX;
    return (uint64_t)(geteuid() == 0 ? fs.f_bfree : fs.f_bavail) * fs.f_frsize;
}

bool reserved_space_has_room(ReservedSpace *space, uint64_t size) {
    if (!space->held) {
        bool there = lseek(space->fd, 0, SEEK_END) == RESERVED_SPACE_SIZE;
        if (!there && free_bytes(space->fd) < RESERVED_SPACE_SIZE + MARGIN)
            return false;
        space->held = there || posix_fallocate(space->fd, 0, RESERVED_SPACE_SIZE) == 0;
    }
    if (!space->held) { /* the disk has room, but a quota does not */
        reserved_space_release(space);
        return false;
    }
    return free_bytes(space->fd) >= saturating_add(size, MARGIN);
}

bool reserved_space_release(ReservedSpace *space) {
    space->held = false;
    return lseek(space->fd, 0, SEEK_END) > 0 && ftruncate(space->fd, 0) == 0;
}

uint64_t reserved_space_spent_in(const char *folder) {
    _cleanup_free_ char *path = xasprintf("%s/" RESERVED_SPACE_FILE, folder);
    struct stat status;
    return stat(path, &status) == 0 && status.st_size == 0 ? RESERVED_SPACE_SIZE : 0;
}
