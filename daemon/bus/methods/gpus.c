#include "daemon/bus/methods/gpus.h"

#include "daemon/bus/names.h"
#include "daemon/core/drains.h"
#include "daemon/gpu/outside.h"

#define MOST_LISTED 32

static void add_use(int64_t memory, const char *memory_key, int load, Dict *out) {
    if (memory != GPU_UNKNOWN)
        dict_add_int(out, memory_key, memory);
    if (load != GPU_UNKNOWN)
        dict_add_double(out, "load", load / 100.0);
}

static int compare_memory(const void *a, const void *b) {
    return CMP(((const GpuProcess *)b)->memory, ((const GpuProcess *)a)->memory);
}

/* The largest first. */
static void add_outside(Server *server, const GpuReading *reading, Dict *out) {
    _cleanup_vector_ VECTOR(GpuProcess) found = {0};
    for (size_t i = 0; i < reading->processes.n; i++)
        if (gpu_process_competes(&reading->processes.items[i]))
            VECTOR_PUSH(&found, reading->processes.items[i]);
    if (found.n > 1)
        qsort(found.items, found.n, sizeof(GpuProcess), compare_memory);

    _cleanup_dict_ Dict list = {0};
    for (size_t i = 0; i < MIN(found.n, MOST_LISTED); i++) {
        const GpuProcess *process = &found.items[i];
        _cleanup_dict_ Dict item = {0};
        dict_add_int(&item, "pid", process->pid);
        if (*process->name) {
            dict_add_string(&item, "name", process->name);
            dict_add_uint(&item, "uid", process->uid);
            dict_add_string(&item, "user", names_get(server, process->uid));
        }
        add_use(process->memory, "memory", process->load, &item);
        dict_push(&list, &item);
    }
    dict_add_array(out, "outside", &list);
}

static void add_fault(const char *fault, Dict *reply) {
    if (!fault)
        return;
    const char *end = strchrnul(fault, '\n');
    _cleanup_free_ char *cause = xasprintf("%.*s", (int)(end - fault), fault);
    dict_add_text(reply, "gpu_fault", cause);
    dict_add_text(reply, "gpu_fix", *end ? end + 1 : NULL);
}

void gpus_describe(const Call *call, Dict *reply) {
    const Core *core = call->core;
    const ServerConfig *with = &call->server->with;
    const GpuSample *sample = with->gpu_watch ? gpu_watch_latest(with->gpu_watch) : &(GpuSample){0};
    _cleanup_dict_ Dict gpus = {0};
    for (size_t i = 0; i < core->machine.n_gpus; i++) {
        const Gpu *gpu = &core->machine.gpus[i];
        _cleanup_dict_ Dict item = {0};
        dict_add_text(&item, "uuid", gpu->uuid);
        dict_add_text(&item, "name", gpus_get(with->gpus, i)->name);
        dict_add_double(&item, "total", 1);
        dict_add_double(&item, "used", (double)core->load.gpus[i] / MILLI);
        if (gpu->memory > 0)
            dict_add_uint(&item, "memory", gpu->memory);
        dict_add_bool(&item, "foreign", gpu->foreign);
        dict_add_bool(&item, "exclusive", gpu->exclusive);
        dict_add_bool(&item, "drained", gpu->drained);
        dict_add_text(&item, "drain_reason", gpu_drain_reason(core, gpu->uuid));
        if (i < sample->readings.n) {
            const GpuReading *reading = &sample->readings.items[i];
            dict_add_text(&item, "fault", reading->fault);
            add_use(reading->memory, "memory_used", reading->load, &item);
            add_outside(call->server, reading, &item);
            dict_add_double(&item, "sample_age",
                            usec_to_seconds(saturating_sub(core->now.monotonic, sample->at)));
        }
        dict_push(&gpus, &item);
    }
    dict_add_array(reply, "gpus", &gpus);
    add_fault(sample->at > 0 ? sample->fault : gpus_fault(with->gpus), reply);
}
