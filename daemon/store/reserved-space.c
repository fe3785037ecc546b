#include "daemon/store/reserved-space.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/alloc.h"

/* Left free beside it, so that a nearly full disk does not take and release it by turns. */
#define MARGIN ((uint64_t)1 << 20)

static uint64_t free_bytes(int fd) {
    struct statvfs fs;
    if (fstatvfs(fd, &fs) < 0 || fs.f_blocks == 0) /* it does not say */
        return UINT64_MAX;
    return (uint64_t)(geteuid() == 0 ? fs.f_bfree : fs.f_bavail) * fs.f_frsize;
}

bool ballast_has_room(Ballast *ballast, uint64_t size) {
    if (!ballast->held) {
        bool there = lseek(ballast->fd, 0, SEEK_END) == BALLAST_SIZE;
        if (!there && free_bytes(ballast->fd) < BALLAST_SIZE + MARGIN)
            return false;
        ballast->held = there || posix_fallocate(ballast->fd, 0, BALLAST_SIZE) == 0;
    }
    if (!ballast->held) { /* a quota */
        ballast_release(ballast);
        return false;
    }
    return free_bytes(ballast->fd) >= saturating_add(size, MARGIN);
}

bool ballast_release(Ballast *ballast) {
    ballast->held = false;
    return lseek(ballast->fd, 0, SEEK_END) > 0 && ftruncate(ballast->fd, 0) == 0;
}

uint64_t ballast_spent_in(const char *folder) {
    _cleanup_free_ char *path = xasprintf("%s/" BALLAST_FILE, folder);
    struct stat status;
    return stat(path, &status) == 0 && status.st_size == 0 ? BALLAST_SIZE : 0;
}
