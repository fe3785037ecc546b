#include "daemon/exec/enforcement.h"

void enforcement_describe(const uint8_t enforced[LIMIT_ON_COUNT], Dict *out) {
    static const char *const limits[LIMIT_ON_COUNT] = {"cpu", "memory", "pids", "gpu"};
    static const char *const ways[ENFORCED_COUNT] = {"none",     "cgroup",  "bpf",
                                                     "affinity", "sampled", "env"};
    for (Limit limit = 0; limit < LIMIT_ON_COUNT; limit++)
        dict_add_text(out, limits[limit], ways[enforced[limit]]);
}
