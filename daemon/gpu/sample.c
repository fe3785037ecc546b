#include "daemon/gpu/sample.h"

#include "daemon/gpu/drm.h"
#include "daemon/gpu/nvml.h"
#include "daemon/gpu/processes.h"

/* How often NVML, while it is open, is asked whether there are other cards. */
#define REDISCOVER_INTERVAL (60 * USEC_PER_SEC)
#define LONGEST_LOAD_PERIOD (10 * USEC_PER_SEC)

struct GpuSampler {
    const Gpus *gpus;
    Nvml *nvml;
    GpuList found;    /* by this opening of NVML, with its handles */
    Buffer fault;     /* likewise */
    usec_t opened_at; /* monotonic */
    usec_t read_at;   /* Unix time */
    DrmClients clients;
};

void gpu_sample_clear(GpuSample *sample) {
    for (size_t i = 0; i < sample->readings.n; i++) {
        free(sample->readings.items[i].fault);
        free(sample->readings.items[i].processes.items);
    }
    free(sample->readings.items);
    free(sample->fault);
    *sample = (GpuSample){0};
}

GpuSampler *gpu_sampler_new(const Gpus *gpus) {
    GpuSampler *sampler = xnew(GpuSampler);
    sampler->gpus = gpus;
    return sampler;
}

void gpu_sampler_rest(GpuSampler *sampler) {
    nvml_close(TAKE_PTR(sampler->nvml));
    gpu_list_clear(&sampler->found);
    buffer_clear(&sampler->fault);
}

void gpu_sampler_free(GpuSampler *sampler) {
    if (!sampler)
        return;
    gpu_sampler_rest(sampler);
    free(sampler->clients.items);
    free(sampler);
}

/* NVML looks for cards only when it starts, so after a fault it is started anew. */
static void open_nvml(GpuSampler *sampler) {
    usec_t now = clock_now(CLOCK_MONOTONIC);
    if (!sampler->gpus->uses_nvml || (sampler->nvml && sampler->fault.size == 0 &&
                                      now < sampler->opened_at + REDISCOVER_INTERVAL))
        return;
    if (sampler->nvml && sampler->fault.size == 0)
        gpu_list_clear(&sampler->found);
    else {
        gpu_sampler_rest(sampler);
        sampler->nvml = nvml_open(&sampler->fault);
    }
    sampler->opened_at = now;
    if (sampler->nvml)
        nvml_discover(sampler->nvml, &sampler->found, &sampler->fault);
}

static bool has_new_gpus(const GpuSampler *sampler) {
    const Gpus *gpus = sampler->gpus;
    for (size_t i = 0; i < sampler->found.n; i++) {
        const char *uuid = sampler->found.items[i].info.uuid;
        if (!gpu_list_find(&gpus->pool, uuid) && !gpu_list_find(&gpus->withheld, uuid))
            return true;
    }
    return gpus->fault && sampler->nvml && sampler->fault.size == 0;
}

static void read_nvidia(GpuSampler *sampler, const GpuDevice *gpu, usec_t since,
                        GpuReading *reading) {
    const GpuDevice *found = gpu_list_find(&sampler->found, gpu->info.uuid);
    const char *fault = buffer_string(&sampler->fault);
    if (found)
        nvml_read(sampler->nvml, found->nvml_device, since, reading);
    else if (*fault)
        reading->fault = xasprintf("%.*s", (int)strcspn(fault, "\n"), fault);
    else
        reading->fault = xstrdup("NVML no longer lists it");
}

static void read_pool(GpuSampler *sampler, GpuSample *sample) {
    const GpuList *pool = &sampler->gpus->pool;
    usec_t now = clock_now(CLOCK_REALTIME), since = sampler->read_at;
    if (since > now || since + LONGEST_LOAD_PERIOD < now)
        since = now - USEC_PER_SEC;
    sampler->read_at = now;

    for (size_t i = 0; i < pool->n; i++) {
        GpuReading reading = {.memory = GPU_UNKNOWN, .load = GPU_UNKNOWN};
        if (pool->items[i].vendor == GPU_NVIDIA)
            read_nvidia(sampler, &pool->items[i], since, &reading);
        else
            drm_read(&pool->items[i], &reading);
        VECTOR_PUSH(&sample->readings, reading);
    }
}

/* A process that has just ended cannot be told from one in another pid namespace, except that it is
 * gone from a second answer. */
static void drop_ended(GpuSampler *sampler, const GpuDevice *gpu, GpuReading *reading) {
    GpuReading again = {0};
    read_nvidia(sampler, gpu, sampler->read_at, &again);
    size_t n = 0;
    for (size_t i = 0; i < reading->processes.n; i++) {
        const GpuProcess *process = &reading->processes.items[i];
        bool stays = process->task > 0 || *process->name;
        for (size_t k = 0; k < again.processes.n; k++)
            stays |= again.processes.items[k].pid == process->pid;
        if (stays)
            reading->processes.items[n++] = *process;
    }
    reading->processes.n = n;
    free(again.fault);
    free(again.processes.items);
}

void gpu_sampler_take(GpuSampler *sampler, const Proctrack *proctrack, GpuSample *ret) {
    const GpuList *pool = &sampler->gpus->pool;
    *ret = (GpuSample){0};
    open_nvml(sampler);
    ret->has_new_gpus = has_new_gpus(sampler);
    ret->fault = sampler->fault.size > 0 ? xstrdup(sampler->fault.data) : NULL;
    read_pool(sampler, ret);
    processes_find_holders(pool, &sampler->clients, ret->readings.items);

    bool has_fault = false;
    for (size_t i = 0; i < pool->n; i++) {
        GpuReading *reading = &ret->readings.items[i];
        bool is_nvidia = pool->items[i].vendor == GPU_NVIDIA, sees_all = true;
        for (size_t k = 0; k < reading->processes.n; k++)
            sees_all &= process_identify(&reading->processes.items[k], proctrack, !is_nvidia);
        if (!sees_all && is_nvidia)
            drop_ended(sampler, &pool->items[i], reading);
        has_fault |= is_nvidia && reading->fault;
    }
    if (has_fault)
        gpu_sampler_rest(sampler);
    ret->at = clock_now(CLOCK_MONOTONIC);
}

/* A soft limit would be a guarantee that the driver takes from other cgroups, so it stays 0. */
char *gpu_sampler_limit(GpuSampler *sampler, size_t index, const char *folder, uint64_t bytes) {
    open_nvml(sampler);
    const GpuDevice *gpu =
        gpu_list_find(&sampler->found, sampler->gpus->pool.items[index].info.uuid);
    if (!gpu)
        return xstrdup("NVML does not list the GPU");
    NvmlMemoryLimits limits = {.cgroup_folder = folder, .hard = bytes};
    NvmlStatus status = NVML_CALL(sampler->nvml, set_memory_limits, gpu->nvml_device, &limits);
    return status == NVML_SUCCESS ? NULL : xstrdup(sampler->nvml->error_string(status));
}
