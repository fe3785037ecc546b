/* The bytes that a cgroup has read from storage and written to it. */
#pragma once

#include "cgroup/cgroup.h"

typedef struct CgroupIo {
    uint64_t read, written;
} CgroupIo;

/* From io.stat, which counts what reached a block device. -ENOENT without the io controller. */
int cgroup_io(Cgroup cgroup, CgroupIo *ret);
