#include "cli/output/bottlenecks.h"

#include "base/text.h"
#include "cli/output/facts.h"
#include "cli/output/format.h"

#define LEAST_SHARE 0.1
#define LEAST_SHARE_OF_CPU 0.25 /* any pipeline or thread pool waits a little for a CPU */
#define CORES_ARE_FULL 0.8
#define MOSTLY_UNUSED 0.6

const char *const bottleneck_names[BOTTLENECK_COUNT] = {"cpu_cap", "cpu", "memory", "disk"};

double task_busy_cpus(const cgsched_record *task) {
    double used = cgsched_record_double(task, "cpu_seconds", -1), elapsed = task_elapsed(task);
    return cgsched_record_double(task, "busy_cpus", used >= 0 && elapsed > 0 ? used / elapsed : -1);
}

/* A cap that is held by affinity throttles nothing. It shows as processes that wait while all of
 * the task's cores are busy with its own work. */
static bool fills_its_cores(const cgsched_record *task) {
    const cgsched_record *limits = cgsched_record_child(task, "limits");
    const char *way = cgsched_record_string(cgsched_record_child(task, "enforced"), "cpu");
    return (streq_or_null(way, "affinity") || cgsched_record_flag(limits, "pin")) &&
           task_busy_cpus(task) >=
               CORES_ARE_FULL * MAX(cgsched_record_double(limits, "cpus", 0), 1);
}

Bottlenecks task_bottlenecks(const cgsched_record *task) {
    Bottlenecks found = {0};
    double elapsed = task_elapsed(task);
    if (elapsed < 1)
        return found;

    const cgsched_record *pressure = cgsched_record_child(task, "pressure");
    double throttled = cgsched_record_double(task, "throttled_seconds", 0) / elapsed;
    /* Time that is spent throttled counts as pressure too. */
    double waited = cgsched_record_double(pressure, "cpu", 0) / elapsed - throttled;
    found.of[BOTTLENECK_CAP] = throttled;
    if (waited >= LEAST_SHARE_OF_CPU)
        found.of[fills_its_cores(task) ? BOTTLENECK_CAP : BOTTLENECK_CPU] += waited;
    found.of[BOTTLENECK_MEMORY] = cgsched_record_double(pressure, "memory", 0) / elapsed;
    found.of[BOTTLENECK_DISK] = cgsched_record_double(pressure, "io", 0) / elapsed;
    for (Bottleneck each = 0; each < BOTTLENECK_COUNT; each++)
        found.of[each] = found.of[each] < LEAST_SHARE ? 0 : MIN(found.of[each], 1);
    return found;
}

void bottleneck_describe(Bottleneck bottleneck, double share, Buffer *out) {
    static const char *const phrases[BOTTLENECK_COUNT] = {
        [BOTTLENECK_CAP] = "throttled by its CPU cap",
        [BOTTLENECK_CPU] = "waiting for a free CPU",
        [BOTTLENECK_MEMORY] = "reclaiming memory",
        [BOTTLENECK_DISK] = "waiting for the disk",
    };
    buffer_printf(out, "%s for %.0f%% of the time", phrases[bottleneck], 100 * share);
}

void bottlenecks_print(const cgsched_record *task) {
    const char *label = "held back";
    Bottlenecks found = task_bottlenecks(task);
    for (Bottleneck each = 0; each < BOTTLENECK_COUNT; each++) {
        _cleanup_buffer_ Buffer line = {0};
        if (found.of[each] == 0)
            continue;
        bottleneck_describe(each, found.of[each], &line);
        fact_take(TAKE(label, ""), &line);
    }

    double cpus = cgsched_record_double(cgsched_record_child(task, "limits"), "cpus", 0);
    double busy = cgsched_record_double(task, "busy_cpus", -1);
    if (cpus >= 2 && busy >= 0 && busy <= MOSTLY_UNUSED * cpus)
        factf(label, "using %g of its %g CPUs", (double)(int64_t)(busy * 10 + 0.5) / 10, cpus);
}
