#include "daemon/exec/enforcement.h"

static bool is_wanted(const Spec *spec, Limit limit) {
    switch (limit) {
    case LIMIT_ON_IO:
        return spec->io_max > 0;
    case LIMIT_ON_IO_WEIGHT:
        return spec->io_weight > 0;
    case LIMIT_ON_GPU_MEMORY:
        return spec->gpus > 0 || spec->gpu_mem > 0;
    default:
        return true;
    }
}

void enforcement_describe(const uint8_t enforced[LIMIT_ON_COUNT], const Spec *spec, Dict *out) {
    static const char *const limits[LIMIT_ON_COUNT] = {"cpu", "memory",    "pids",      "gpu",
                                                       "io",  "io_weight", "gpu_memory"};
    static const char *const ways[ENFORCED_COUNT] = {"none",    "cgroup", "bpf",    "affinity",
                                                     "sampled", "env",    "driver", "dmem"};
    for (Limit limit = 0; limit < LIMIT_ON_COUNT; limit++)
        if (!spec || is_wanted(spec, limit))
            dict_add_text(out, limits[limit], ways[enforced[limit]]);
}
