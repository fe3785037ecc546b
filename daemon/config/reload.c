#include "daemon/config/reload.h"

static bool gpus_are_equal(const Settings *a, const Settings *b) {
    if (a->discover_gpus != b->discover_gpus || a->gpus.n != b->gpus.n)
        return false;
    for (size_t i = 0; i < a->gpus.n; i++) {
        const GpuSettings *x = &a->gpus.items[i], *y = &b->gpus.items[i];
        if (!streq(x->name, y->name) || !streq_or_null(x->uuid, y->uuid) ||
            x->memory != y->memory || x->devices.size != y->devices.size ||
            memcmp(x->devices.data, y->devices.data, x->devices.size) != 0)
            return false;
    }
    return true;
}

static void warn(Settings *settings, const char *what) {
    buffer_printf(&settings->warnings,
                  "%s only when the daemon starts\nrestart it; running tasks are not disturbed%c",
                  what, 0);
}

void settings_keep_fixed(Settings *in_use, Settings *fresh) {
    if (!streq_or_null(in_use->data, fresh->data))
        warn(fresh, "data-dir changes");
    if (!gpus_are_equal(in_use, fresh))
        warn(fresh, "discover-gpus and [gpu.NAME] change");
    fresh->data = TAKE(in_use->data, fresh->data);
    fresh->gpus = TAKE(in_use->gpus, fresh->gpus);
    fresh->discover_gpus = in_use->discover_gpus;
}
