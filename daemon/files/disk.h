/* Checks whether a folder's disk has room, and describes why not. The checks may block. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* With less free than this, a disk counts as full: file systems refuse writes before they reach 0.
 */
#define DISK_MARGIN ((uint64_t)1 << 20)

typedef enum DiskFault {
    DISK_FINE,
    DISK_FULL,
    DISK_NO_INODES,
    DISK_OVER_QUOTA,
    DISK_READ_ONLY,
} DiskFault;

/* The fault that a negative errno shows, if any. */
DiskFault disk_fault_of(int r);

/* Checks the free blocks and inodes that `uid` may use. `fd` is of any file on the disk. */
DiskFault disk_count_room(int fd, uid_t uid, uint64_t margin);
/* Like disk_count_room(), and then writes a test file in the folder, which detects a quota too. */
DiskFault disk_probe(int folder_fd, uid_t uid, uint64_t margin);

/* Follows "the disk of FOLDER", as in "is full". */
const char *disk_fault_text(DiskFault fault);
const char *disk_fault_remedy(DiskFault fault);
