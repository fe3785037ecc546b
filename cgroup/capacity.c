#include "cgroup/capacity.h"

#include "base/units.h"
#include "cgroup/cgroup.h"
#include "cgroup/tree.h"

/* Never below one CPU, which is what a task asks for by default. The kernel holds the quota. */
static void narrow_to_quota(uint64_t quota, uint64_t period, uint64_t *cpus) {
    if (quota > 0 && quota < UINT64_MAX / MILLI / 2 && period > 0)
        *cpus = MIN(*cpus, MAX(DIV_ROUND_UP(quota * MILLI, period), (uint64_t)MILLI));
}

static void narrow_to(Cgroup cgroup, uint64_t *cpus, uint64_t *memory) {
    uint64_t most;
    if (cgroup_read_number(cgroup, "memory.max", &most) >= 0)
        *memory = MIN(*memory, most);

    char text[64], *end;
    if (cgroup_read(cgroup, "cpu.max", text, sizeof(text)) < 0)
        return;
    uint64_t quota = strtoull(text, &end, 10), period = strtoull(end, NULL, 10);
    narrow_to_quota(quota, period, cpus);
}

void cgroup_narrow_capacity(const char *folder, uint64_t *cpus, uint64_t *memory) {
    _cleanup_free_ char *path = strdup(folder);
    CgroupEvents events;
    /* The root of the tree has no cgroup.events, and no limits either. */
    while (path && *path == '/' && cgroup_events(cgroup_at(AT_FDCWD, path), &events) >= 0) {
        narrow_to(cgroup_at(AT_FDCWD, path), cpus, memory);
        *strrchr(path, '/') = '\0';
    }
}

/* No quota is -1, which reads as a huge one. The walk ends above the mount point. */
static void narrow_to_v1_quotas(char *folder, uint64_t *cpus) {
    uint64_t quota, period;
    while (*folder == '/' &&
           cgroup_read_number(cgroup_at(AT_FDCWD, folder), "cpu.cfs_quota_us", &quota) >= 0 &&
           cgroup_read_number(cgroup_at(AT_FDCWD, folder), "cpu.cfs_period_us", &period) >= 0) {
        narrow_to_quota(quota, period, cpus);
        *strrchr(folder, '/') = '\0';
    }
}

void cgroup_v1_narrow_capacity(const char *process, uint64_t *cpus, uint64_t *memory) {
    _cleanup_buffer_ Buffer cpu_folder = {0}, memory_folder = {0};
    if (cgroup_v1_folder_of(process, "cpu", &cpu_folder) >= 0)
        narrow_to_v1_quotas(cpu_folder.data, cpus);

    /* This counts the ancestors too, even those that a container does not show. */
    char text[4096];
    if (cgroup_v1_folder_of(process, "memory", &memory_folder) >= 0 &&
        cgroup_read(cgroup_at(AT_FDCWD, memory_folder.data), "memory.stat", text, sizeof(text)) >=
            0)
        *memory = MIN(*memory, cgroup_text_value(text, "hierarchical_memory_limit") ?: UINT64_MAX);
}
