/* What the samples of one run add up to. A copy is kept in an attribute of its cgroup, so that it
 * outlives the daemon. */
#pragma once

#include "cgroup/usage.h"

typedef struct Measurement {
    uint64_t needed_memory; /* the most that a sample found */
    uint64_t most_cache;    /* the same for page cache; without the controller, what was mapped */
} Measurement;

/* Returns whether a peak rose. */
bool measurement_add_memory(Measurement *measurement, const CgroupMemory *memory);

/* Samples miss short peaks, and short tasks altogether. These two estimate the needed memory with
 * the help of a peak that the kernel counted, which includes page cache: that of the cgroup, or
 * that of its largest process, which is 0 if it is not known. */
uint64_t measurement_need_from_peak(const Measurement *measurement, const CgroupMemory *now,
                                    uint64_t peak, uint64_t largest_rss);
uint64_t measurement_need_from_rss(const Measurement *measurement, uint64_t largest_rss);

void measurement_save(const Measurement *measurement, Cgroup cgroup);
/* Changes nothing if none was saved. */
void measurement_load(Measurement *measurement, Cgroup cgroup);
