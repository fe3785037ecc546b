#include "daemon/gpu/outside.h"

bool gpu_is_used_outside(const GpuReading *reading, const Settings *settings) {
    uint64_t memory = 0, load = 0;
    bool has_any = false, has_task = false, lacks_load = false;
    for (size_t i = 0; i < reading->processes.n; i++) {
        const GpuProcess *process = &reading->processes.items[i];
        has_task |= process->task > 0;
        if (!gpu_process_competes(process))
            continue;
        /* A card in exclusive mode takes one process, however small. */
        if (reading->is_exclusive)
            return true;
        if (process->memory == GPU_UNKNOWN && settings->gpu_outside_memory != UINT64_MAX)
            return true;
        has_any = true;
        lacks_load |= process->load == GPU_UNKNOWN;
        memory += (uint64_t)MAX(process->memory, 0);
        load += (uint64_t)MAX(process->load, 0);
    }
    if (lacks_load && !has_task)
        load = (uint64_t)MAX(reading->load, 0);
    return has_any &&
           (memory >= settings->gpu_outside_memory || MIN(load, 100U) > settings->gpu_outside_load);
}
