/* What the samples of one run add up to. A copy is kept in a note on its tree, so that it
 * outlives the daemon. */
#pragma once

#include "daemon/model/series.h"
#include "proctrack/usage.h"

typedef struct Measurement {
    uint64_t needed_memory; /* the most that a sample found */
    uint64_t most_cache;    /* the same for page cache; without the controller, what was mapped */
    Series series;
} Measurement;

/* `age` is the time since the run's start. Returns whether a peak rose. */
bool measurement_add_memory(Measurement *measurement, usec_t age, const CgroupMemory *memory);
/* Reads CPU time, I/O and pressure of the tree. I/O counts as at least `least_io`. */
int measurement_read_counters(Measurement *measurement, usec_t age, Tree tree, CgroupIo least_io);

/* Adds the keys of a task's record that come from the series. "series" itself is in its stored
 * form. */
void measurement_describe(const Measurement *measurement, bool is_running, Dict *detail);

/* Samples miss short peaks, and short tasks altogether. These two estimate the needed memory with
 * the help of a peak that the kernel counted, which includes page cache: that of the cgroup, or
 * that of its largest process, which is 0 if it is not known. */
uint64_t measurement_need_from_peak(const Measurement *measurement, const CgroupMemory *now,
                                    uint64_t peak, uint64_t largest_rss);
uint64_t measurement_need_from_rss(const Measurement *measurement, uint64_t largest_rss);

void measurement_save(const Measurement *measurement, Tree tree);
/* Changes nothing if none was saved. */
void measurement_load(Measurement *measurement, Tree tree);
