#include "cgroup/usage.h"

int cgroup_cpu(Cgroup cgroup, CgroupCpu *ret) {
    char text[512];
    int r = cgroup_read(cgroup, "cpu.stat", text, sizeof(text));
    ret->used = cgroup_text_value(text, "usage_usec");
    /* The kernel adds up the time of each CPU, which can be far more than has passed. */
    ret->throttled = MIN(cgroup_text_value(text, "throttled_usec"),
                         cgroup_text_value(text, "nr_throttled") * CGROUP_CPU_PERIOD);
    return r;
}

usec_t cgroup_stall_time(Cgroup cgroup, const char *file) {
    char text[256]; /* its first line is "some" */
    (void)cgroup_read(cgroup, file, text, sizeof(text));
    return cgroup_text_value(text, "total");
}

CgroupOom cgroup_oom(Cgroup cgroup) {
    char text[256];
    (void)cgroup_read(cgroup, "memory.events", text, sizeof(text));
    return (CgroupOom){.hit_own_limit = cgroup_text_value(text, "oom") > 0,
                       .lost_process = cgroup_text_value(text, "oom_kill") > 0,
                       .lost_all = cgroup_text_value(text, "oom_group_kill") > 0};
}

/* All but swap comes from one reading of memory.stat. memory.current less the cache would be two
 * readings, between which a task can write hundreds of megabytes. */
int cgroup_memory(Cgroup cgroup, CgroupMemory *ret) {
    char text[4096];
    *ret = (CgroupMemory){0};
    int r = cgroup_read(cgroup, "memory.stat", text, sizeof(text));
    if (r < 0)
        return r;

    uint64_t anonymous = cgroup_text_value(text, "anon");
    uint64_t slab_cache = cgroup_text_value(text, "slab_reclaimable");
    uint64_t kernel = saturating_sub(cgroup_text_value(text, "kernel"), slab_cache);
    if (kernel == 0) /* before Linux 5.18 */
        kernel = cgroup_text_value(text, "kernel_stack") + cgroup_text_value(text, "pagetables") +
                 cgroup_text_value(text, "slab_unreclaimable");
    /* "file" includes shared memory, and "unevictable" is part of "anon" and "file". */
    uint64_t pinned =
        MAX(anonymous + cgroup_text_value(text, "shmem"), cgroup_text_value(text, "unevictable"));
    uint64_t swap = 0;
    (void)cgroup_read_number(cgroup, "memory.swap.current", &swap);

    ret->needed = pinned + kernel + cgroup_text_value(text, "sock") +
                  saturating_sub(swap, cgroup_text_value(text, "swapcached"));
    ret->cache = saturating_sub(anonymous + cgroup_text_value(text, "file"), pinned) + slab_cache;
    return 0;
}
