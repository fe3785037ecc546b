#include "daemon/files/disk.h"

#include <fcntl.h>
#include <sys/statvfs.h>

#include "base/alloc.h"
#include "base/file.h"

#define INODES_FOR_LOGS 2 /* of one task */

static const struct {
    const char *text, *remedy;
} faults[] = {
    [DISK_FULL] = {"is full", "make room there, for example with 'cgsched clean'"},
    [DISK_NO_INODES] = {"has no inodes left",
                        "remove files there, for example with 'cgsched clean'"},
    [DISK_OVER_QUOTA] =
        {"has no quota left",
         "remove files there, for example with 'cgsched clean', or raise the quota"},
    [DISK_READ_ONLY] = {"is read-only",
                        "mount it for writing; the kernel's log may say why it is not"},
};

const char *disk_fault_text(DiskFault fault) {
    return faults[fault].text;
}

const char *disk_fault_remedy(DiskFault fault) {
    return faults[fault].remedy;
}

DiskFault disk_fault_of(int r) {
    return r == -ENOSPC   ? DISK_FULL
           : r == -EDQUOT ? DISK_OVER_QUOTA
           : r == -EROFS  ? DISK_READ_ONLY
                          : DISK_FINE;
}

/* A total of 0 means that the file system keeps no such count. */
DiskFault disk_count_room(int fd, uid_t uid, uint64_t margin) {
    struct statvfs fs;
    if (fstatvfs(fd, &fs) < 0)
        return DISK_FINE;
    if (fs.f_flag & ST_RDONLY)
        return DISK_READ_ONLY;
    if (fs.f_blocks > 0 && (uint64_t)(uid == 0 ? fs.f_bfree : fs.f_bavail) * fs.f_frsize < margin)
        return DISK_FULL;
    return fs.f_files > 0 && fs.f_favail < INODES_FOR_LOGS ? DISK_NO_INODES : DISK_FINE;
}

DiskFault disk_probe(int folder_fd, uid_t uid, uint64_t margin) {
    DiskFault fault = disk_count_room(folder_fd, uid, margin);
    if (fault != DISK_FINE)
        return fault;

    /* The name begins with a digit, so that the garbage scan removes the file after a crash. */
    _cleanup_free_ char *name = xasprintf("0.probe-%d", gettid());
    static const char block[4096];
    int fd = openat(folder_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return disk_fault_of(-errno);
    int r = fd_write_all(fd, block, sizeof(block));
    if (close(fd) < 0) /* where NFS reports a quota */
        r = -errno;
    unlinkat(folder_fd, name, 0);
    return disk_fault_of(r);
}
