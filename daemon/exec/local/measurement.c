#include "daemon/exec/local/measurement.h"

#include <math.h>

/* The first release kept only the peak. */
#define PEAK_ATTRIBUTE "user.cgsched.peak"
#define ATTRIBUTE "user.cgsched.measurement"

bool measurement_add_memory(Measurement *measurement, usec_t age, const CgroupMemory *memory) {
    series_add(&measurement->series, METRIC_MEMORY, age, memory->needed);
    series_add(&measurement->series, METRIC_CACHE, age, memory->cache);
    bool rose =
        memory->needed > measurement->needed_memory || memory->cache > measurement->most_cache;
    measurement->needed_memory = MAX(measurement->needed_memory, memory->needed);
    measurement->most_cache = MAX(measurement->most_cache, memory->cache);
    return rose;
}

int measurement_read_counters(Measurement *measurement, usec_t age, Tree tree, CgroupIo least_io) {
    Series *series = &measurement->series;
    CgroupCpu cpu;
    int r = tree_cpu(tree, &cpu);
    if (r < 0)
        return r;
    series_add(series, METRIC_CPUS, age, cpu.used);
    series_add(series, METRIC_THROTTLED, age, cpu.throttled);

    CgroupIo io;
    (void)tree_io(tree, &io);
    series_add(series, METRIC_READ, age, MAX(io.read, least_io.read));
    series_add(series, METRIC_WRITE, age, MAX(io.written, least_io.written));

    Cgroup cgroup = tree_folder(tree);
    series_add(series, METRIC_CPU_PRESSURE, age, cgroup_stall_time(cgroup, "cpu.pressure"));
    series_add(series, METRIC_MEMORY_PRESSURE, age, cgroup_stall_time(cgroup, "memory.pressure"));
    series_add(series, METRIC_IO_PRESSURE, age, cgroup_stall_time(cgroup, "io.pressure"));
    return 0;
}

void measurement_describe(const Measurement *measurement, bool is_running, Dict *detail) {
    const Series *series = &measurement->series;
    const Track *tracks = series->tracks;
    if (tracks[METRIC_CPUS].until == 0)
        return;
    dict_add_double(detail, "busy_cpus", round(series_busy_rate(series, METRIC_CPUS) * 100) / 100);
    dict_add_uint(detail, "read_bytes", tracks[METRIC_READ].last);
    dict_add_uint(detail, "written_bytes", tracks[METRIC_WRITE].last);
    if (tracks[METRIC_THROTTLED].last > 0)
        dict_add_double(detail, "throttled_seconds",
                        usec_to_seconds(tracks[METRIC_THROTTLED].last));
    if (is_running) {
        dict_add_double(detail, "read_rate", roundf(tracks[METRIC_READ].rate));
        dict_add_double(detail, "write_rate", roundf(tracks[METRIC_WRITE].rate));
    }
    _cleanup_dict_ Dict packed = {0};
    series_pack(series, &packed);
    dict_add_dict(detail, "series", &packed);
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

/* The size stands for the layout, which changes when a release adds a metric. */
typedef struct Saved {
    uint64_t size;
    Measurement measurement;
} Saved;

void measurement_save(const Measurement *measurement, Tree tree) {
    const Saved saved = {sizeof(saved), *measurement};
    (void)tree_note(tree, ATTRIBUTE, &saved, sizeof(saved));
}

void measurement_load(Measurement *measurement, Tree tree) {
    Saved saved = {0};
    if (tree_recall(tree, ATTRIBUTE, &saved, sizeof(saved)) < 0) {
        (void)tree_recall(tree, PEAK_ATTRIBUTE, &measurement->needed_memory, sizeof(uint64_t));
        return;
    }
    if (saved.size != sizeof(saved) || !series_is_valid(&saved.measurement.series))
        saved.measurement.series = (Series){0};
    *measurement = saved.measurement;
}
