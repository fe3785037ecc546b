#include "cgroup/limits.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/units.h"

#define DEFAULT_WEIGHT 100 /* the weight of one CPU */
#define MAX_WEIGHT 10000
#define MIN_QUOTA USEC_PER_MSEC

const char *const controller_names[CONTROLLER_COUNT] = {
    [CONTROLLER_CPU] = "cpu",   [CONTROLLER_CPUSET] = "cpuset", [CONTROLLER_MEMORY] = "memory",
    [CONTROLLER_PIDS] = "pids", [CONTROLLER_DMEM] = "dmem",     [CONTROLLER_IO] = "io",
};

static unsigned read_controllers(Cgroup cgroup, const char *file) {
    char text[256], *rest = text;
    unsigned set = 0;
    if (cgroup_read(cgroup, file, text, sizeof(text)) < 0)
        return 0;
    for (const char *word; (word = strsep(&rest, " "));)
        for (Controller controller = 0; controller < CONTROLLER_COUNT; controller++)
            if (streq(word, controller_names[controller]))
                set |= 1U << controller;
    return set;
}

unsigned cgroup_controllers(Cgroup cgroup) {
    return read_controllers(cgroup, "cgroup.controllers");
}

unsigned cgroup_share_controllers(Cgroup cgroup) {
    unsigned available = cgroup_controllers(cgroup);
    /* One at a time, so that one which is refused does not take the others with it. */
    for (Controller controller = 0; controller < CONTROLLER_COUNT; controller++) {
        char change[16];
        snprintf(change, sizeof(change), "+%s", controller_names[controller]);
        if (controllers_have(available, controller))
            (void)cgroup_write(cgroup, "cgroup.subtree_control", change);
    }
    return read_controllers(cgroup, "cgroup.subtree_control");
}

static Formatted format_limit(uint64_t value) {
    Formatted result = {"max"};
    if (value > 0)
        snprintf(result.text, sizeof(result.text), "%" PRIu64, value);
    return result;
}

static uint64_t weight_of(const CgroupLimits *limits) {
    if (limits->idle)
        return 1;
    if (limits->cpus == 0)
        return DEFAULT_WEIGHT;
    return MIN(DIV_ROUND_UP(limits->cpus * DEFAULT_WEIGHT, MILLI), MAX_WEIGHT);
}

/* The kernel refuses a quota under a millisecond, so a tiny share gets a long period. */
static Formatted format_quota(uint64_t cpus) {
    Formatted result = {"max"};
    usec_t period = cpus * CGROUP_CPU_PERIOD / MILLI < MIN_QUOTA ? USEC_PER_SEC : CGROUP_CPU_PERIOD;
    if (cpus > 0)
        snprintf(result.text, sizeof(result.text), "%" PRIu64 " %" PRIu64, cpus * period / MILLI,
                 period);
    return result;
}

static void append_cores(Buffer *list, const cpu_set_t *cores) {
    for (int first = 0; cores && first < CPU_SETSIZE; first++) {
        if (!CPU_ISSET(first, cores))
            continue;
        int last = first;
        while (last + 1 < CPU_SETSIZE && CPU_ISSET(last + 1, cores))
            last++;
        buffer_printf(list, "%s%d-%d", list->size > 0 ? "," : "", first, last);
        first = last;
    }
}

int cgroup_each_setting(const CgroupLimits *limits, unsigned controllers,
                        int (*visit)(const CgroupSetting *setting, void *userdata),
                        void *userdata) {
    uint64_t cap = limits->cpus_capped ? limits->cpus : 0, weight = weight_of(limits);
    Formatted quota = format_quota(cap), share = format_limit(weight),
              memory = format_limit(limits->memory), pids = format_limit(limits->pids);
    Formatted high = format_limit(limits->memory_high);
    const char *low = limits->memory_high ? high.text : limits->memory ? memory.text : "0";
    _cleanup_buffer_ Buffer cores = {0};
    append_cores(&cores, limits->cores);

    /* Memory comes last, as lowering it may wait for reclaim. */
    const CgroupSetting settings[] = {
        {CONTROLLER_CPU, "cpu.weight", share.text, weight == DEFAULT_WEIGHT, false},
        {CONTROLLER_CPU, "cpu.max", quota.text, cap == 0, false},
        {CONTROLLER_CPUSET, "cpuset.cpus", cores.data, false, false},
        {CONTROLLER_PIDS, "pids.max", pids.text, limits->pids == 0, false},
        {CONTROLLER_MEMORY, "memory.oom.group", limits->oom_group ? "1" : "0", !limits->oom_group,
         false},
        {CONTROLLER_MEMORY, "memory.low", limits->protects_memory ? low : NULL, !limits->memory,
         false},
        {CONTROLLER_MEMORY, "memory.swap.max", limits->memory ? "0" : "max", !limits->memory, true},
        {CONTROLLER_MEMORY, "memory.high", high.text, !limits->memory_high, false},
        {CONTROLLER_MEMORY, "memory.max", memory.text, !limits->memory, false},
    };
    int r = buffer_status(&cores);
    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(settings); i++)
        if (settings[i].value && controllers_have(controllers, settings[i].controller))
            r = visit(&settings[i], userdata);
    return r;
}

static int write_setting(const CgroupSetting *setting, void *userdata) {
    const Cgroup *cgroup = userdata;
    int r = setting->is_default ? 0 : cgroup_write(*cgroup, setting->file, setting->value);
    return r == -ENOENT && setting->optional ? 0 : r;
}

int cgroup_limit(Cgroup cgroup, const CgroupLimits *limits, unsigned controllers) {
    return controllers ? cgroup_each_setting(limits, controllers, write_setting, &cgroup) : 0;
}

static int write_settings(Cgroup cgroup, const CgroupSetting *settings, size_t n,
                          unsigned controllers) {
    int r = 0;
    for (size_t i = 0; r >= 0 && i < n; i++)
        if (controllers_have(controllers, settings[i].controller))
            r = write_setting(&settings[i], &cgroup);
    return r;
}

int cgroup_cap(Cgroup cgroup, uint64_t cpus, uint64_t memory, unsigned controllers) {
    Formatted quota = format_quota(cpus), most = format_limit(memory);
    const CgroupSetting settings[] = {
        {CONTROLLER_CPU, "cpu.max", quota.text, false, false},
        {CONTROLLER_MEMORY, "memory.swap.max", memory ? "0" : "max", false, true},
        {CONTROLLER_MEMORY, "memory.max", most.text, false, false},
    };
    return write_settings(cgroup, settings, ELEMENTSOF(settings), controllers);
}

/* memory.min would be a stronger promise, but with all memory promised, a few pages that belong to
 * no task would then call the OOM killer while there is page cache to drop. */
int cgroup_protect(Cgroup cgroup, uint64_t cpus, uint64_t all_cpus, uint64_t memory,
                   unsigned controllers) {
    /* On a large machine a CPU weighs less, so that the weight of all of them still fits. */
    uint64_t scale = MAX(all_cpus, (uint64_t)MAX_WEIGHT / DEFAULT_WEIGHT * MILLI);
    Formatted weight = format_limit(MAX(MIN(cpus, scale) * MAX_WEIGHT / scale, 1)),
              low = format_limit(memory);
    const CgroupSetting settings[] = {
        {CONTROLLER_CPU, "cpu.weight", weight.text, false, false},
        {CONTROLLER_MEMORY, "memory.low", memory ? low.text : "0", false, false},
    };
    return write_settings(cgroup, settings, ELEMENTSOF(settings), controllers);
}
