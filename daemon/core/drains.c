#include "daemon/core/drains.h"

static void set_text(char **field, const char *text) {
    free(*field);
    *field = text ? xstrdup(text) : NULL;
}

static void changed(Core *core) {
    core->dirty.settings = true;
    core->nothing_fits = false;
}

void core_drain(Core *core, const char *reason) {
    core->drained = reason != NULL;
    set_text(&core->drain_reason, reason);
    changed(core);
}

void core_drain_queue(Core *core, Queue *queue, const char *reason) {
    set_text(&queue->drain_reason, reason);
    changed(core);
}

const char *gpu_drain_reason(const Core *core, const char *uuid) {
    for (size_t i = 0; i < core->drained_gpus.n; i++)
        if (streq(core->drained_gpus.items[i].uuid, uuid))
            return core->drained_gpus.items[i].reason;
    return NULL;
}

void core_drain_gpu(Core *core, const char *uuid, const char *reason) {
    __auto_type drained = &core->drained_gpus;
    const DrainedGpu new = {xstrdup(uuid), reason ? xstrdup(reason) : NULL};
    for (size_t i = drained->n; i-- > 0;)
        if (streq(drained->items[i].uuid, new.uuid)) {
            free(drained->items[i].uuid);
            free(drained->items[i].reason);
            drained->items[i] = drained->items[--drained->n];
        }
    for (size_t i = 0; i < core->machine.n_gpus; i++)
        if (streq(core->machine.gpus[i].uuid, new.uuid))
            core->machine.gpus[i].drained = reason != NULL;
    if (reason)
        VECTOR_PUSH(drained, new);
    else
        free(new.uuid);
    changed(core);
}

void drains_clear(Core *core) {
    for (size_t i = 0; i < core->drained_gpus.n; i++) {
        free(core->drained_gpus.items[i].uuid);
        free(core->drained_gpus.items[i].reason);
    }
    VECTOR_CLEAR(&core->drained_gpus);
    for (size_t i = 0; i < core->machine.n_gpus; i++)
        core->machine.gpus[i].drained = false;
    for (size_t i = 0; i < core->queues.n; i++)
        set_text(&core->queues.items[i]->drain_reason, NULL);
    set_text(&core->drain_reason, NULL);
}
