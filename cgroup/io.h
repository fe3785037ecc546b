/* The io controller, whose limits are set for each disk. */
#pragma once

#include "cgroup/cgroup.h"

#define IO_WEIGHT_DEFAULT 100

/* Holds reading and writing, each, to `rate` bytes a second on each disk that is there now. 0 lifts
 * the limit. */
int cgroup_limit_io(Cgroup cgroup, uint64_t rate);
/* Sets its weight against its siblings, from 1 to 10,000. 0 is the default. */
int cgroup_weigh_io(Cgroup cgroup, unsigned weight);

/* A weight counts only on a disk that has the BFQ scheduler or the iocost policy. Returns how many
 * physical disks have either, and appends the names of the others, with commas between them. */
unsigned io_count_weighing_disks(Buffer *others);

#define IO_WEIGHT_REMEDY "root can switch to BFQ: echo bfq >/sys/block/DISK/queue/scheduler"
