/* Reads one NVIDIA card's or MIG instance's health, memory, load and processes. */

#include "daemon/gpu/nvml.h"

#define TRIES 4

static void note_status(Nvml *nvml, NvmlStatus status, GpuReading *reading) {
    if (reading->fault)
        return;
    if (status == NVML_ERROR_GPU_IS_LOST)
        reading->fault = xstrdup("it has fallen off the bus");
    else if (status == NVML_ERROR_RESET_REQUIRED)
        reading->fault = xstrdup("it needs a reset");
    else if (status != NVML_SUCCESS && status != NVML_ERROR_NOT_SUPPORTED &&
             status != NVML_ERROR_NO_PERMISSION && status != NVML_ERROR_INSUFFICIENT_SIZE)
        reading->fault = xasprintf("NVML cannot read it: %s", nvml->error_string(status));
}

/* A pending remapping is not a fault, as the driver keeps programs off that row meanwhile. */
static void read_health(Nvml *nvml, void *device, GpuReading *reading) {
    unsigned mode = NVML_COMPUTEMODE_DEFAULT, count, pending, failed;
    const char *fault = NULL;
    if (NVML_CALL(nvml, get_compute_mode, device, &mode) == NVML_SUCCESS)
        reading->is_exclusive = mode == NVML_COMPUTEMODE_EXCLUSIVE_PROCESS;
    if (mode == NVML_COMPUTEMODE_PROHIBITED)
        fault = "its compute mode is PROHIBITED";
    else if (NVML_CALL(nvml, get_remapped_rows, device, &count, &count, &pending, &failed) ==
                 NVML_SUCCESS &&
             failed)
        fault = "a faulty row of its memory could not be remapped";
    else if (NVML_CALL(nvml, get_retirement_pending, device, &pending) == NVML_SUCCESS && pending)
        fault = "it needs a reset to retire faulty memory";
    if (fault && !reading->fault)
        reading->fault = xstrdup(fault);
}

/* Drivers 535.43 to 535.86 write larger records from the third version of this call than all others
 * do. The second version is the same everywhere, so the third is only for a driver without it. */
static NvmlStatus list_processes(Nvml *nvml, void *device, GpuReading *reading) {
    NvmlStatus status = NVML_ERROR_INSUFFICIENT_SIZE;
    /* More can start between the call that tells how many there are and the one that gets them. */
    for (unsigned room = 64, i = 0; status == NVML_ERROR_INSUFFICIENT_SIZE && i < TRIES; i++) {
        _cleanup_free_ NvmlProcess *found = xcalloc(room, sizeof(*found));
        unsigned count = room;
        status = nvml->get_processes_v2 ? nvml->get_processes_v2(device, &count, found)
                                        : NVML_CALL(nvml, get_processes_v3, device, &count, found);
        for (unsigned k = 0; status == NVML_SUCCESS && k < MIN(count, room); k++)
            VECTOR_PUSH(&reading->processes,
                        (GpuProcess){.pid = (pid_t)found[k].pid,
                                     .memory = found[k].memory == NVML_MEMORY_UNKNOWN
                                                   ? GPU_UNKNOWN
                                                   : (int64_t)found[k].memory,
                                     .load = GPU_UNKNOWN});
        room = 2 * MAX(room, count);
    }
    return status;
}

/* NVML keeps several samples of each process that was busy, and none of the others. */
static void average_loads(const NvmlProcessLoad *loads, unsigned count, GpuReading *reading) {
    for (size_t i = 0; i < reading->processes.n; i++) {
        GpuProcess *process = &reading->processes.items[i];
        unsigned sum = 0, n = 0;
        for (const NvmlProcessLoad *load = loads; load < loads + count; load++)
            if ((pid_t)load->pid == process->pid) {
                sum += MIN(MAX(load->compute, MAX(load->encoder, load->decoder)), 100U);
                n++;
            }
        process->load = n > 0 ? (int)DIV_ROUND_UP(sum, n) : 0;
    }
}

static void read_process_loads(Nvml *nvml, void *device, usec_t since, GpuReading *reading) {
    NvmlStatus status = NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned room = 256, i = 0; status == NVML_ERROR_INSUFFICIENT_SIZE && i < TRIES; i++) {
        _cleanup_free_ NvmlProcessLoad *loads = xcalloc(room, sizeof(*loads));
        unsigned count = room;
        status = NVML_CALL(nvml, get_process_loads, device, loads, &count, since);
        /* Some drivers find no samples although the card is busy: then nothing is known. */
        if (status == NVML_SUCCESS || (status == NVML_ERROR_NOT_FOUND && reading->load <= 0))
            average_loads(loads, status == NVML_SUCCESS ? MIN(count, room) : 0, reading);
        room = 2 * MAX(room, count);
    }
}

void nvml_read(Nvml *nvml, void *device, usec_t since, GpuReading *ret) {
    NvmlMemory memory;
    NvmlLoad load;
    NvmlStatus status = NVML_CALL(nvml, get_memory, device, &memory);
    note_status(nvml, status, ret);
    if (status == NVML_SUCCESS)
        ret->memory = (int64_t)memory.used;
    if (NVML_CALL(nvml, get_load, device, &load) == NVML_SUCCESS)
        ret->load = (int)MIN(load.gpu, 100U);

    status = list_processes(nvml, device, ret);
    note_status(nvml, status, ret);
    ret->lists_processes = status == NVML_SUCCESS;
    if (ret->processes.n > 0)
        read_process_loads(nvml, device, since, ret);
    read_health(nvml, device, ret);
}
