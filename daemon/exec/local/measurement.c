#include "daemon/exec/local/measurement.h"

#define PEAK_ATTRIBUTE "user.cgsched.peak"
#define CACHE_ATTRIBUTE "user.cgsched.cache"

bool measurement_add_memory(Measurement *measurement, const CgroupMemory *memory) {
    bool rose =
        memory->needed > measurement->needed_memory || memory->cache > measurement->most_cache;
    measurement->needed_memory = MAX(measurement->needed_memory, memory->needed);
    measurement->most_cache = MAX(measurement->most_cache, memory->cache);
    return rose;
}

/* The peak less the most cache that there ever was must have been needed. But if the cache has
 * shrunk, as when a temporary file is deleted, it may have been larger than any sample saw. Then
 * the difference counts only as far as one process is known to have been that large. */
uint64_t measurement_need_from_peak(const Measurement *measurement, const CgroupMemory *now,
                                    uint64_t peak, uint64_t largest_rss) {
    uint64_t unexplained = saturating_sub(peak, MAX(measurement->most_cache, now->cache));
    if (now->cache < measurement->most_cache / 2)
        unexplained = MIN(unexplained, largest_rss);
    return MAX(MAX(measurement->needed_memory, now->needed), unexplained);
}

uint64_t measurement_need_from_rss(const Measurement *measurement, uint64_t largest_rss) {
    return MAX(measurement->needed_memory, saturating_sub(largest_rss, measurement->most_cache));
}

void measurement_save(const Measurement *measurement, Cgroup cgroup) {
    (void)cgroup_note(cgroup, PEAK_ATTRIBUTE, &measurement->needed_memory, sizeof(uint64_t));
    (void)cgroup_note(cgroup, CACHE_ATTRIBUTE, &measurement->most_cache, sizeof(uint64_t));
}

void measurement_load(Measurement *measurement, Cgroup cgroup) {
    (void)cgroup_recall(cgroup, PEAK_ATTRIBUTE, &measurement->needed_memory, sizeof(uint64_t));
    (void)cgroup_recall(cgroup, CACHE_ATTRIBUTE, &measurement->most_cache, sizeof(uint64_t));
}
