/* Stands in for NVIDIA's management library. The folder $CGSCHED_GPU_ROOT/nvml describes the
 * machine: GPU number N is the file N, with the line "UUID MINOR MEBIBYTES BUS", and the pids that
 * compute on it are in N.pids. With N.lost it has fallen off the bus. */
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/macro.h"
#include "daemon/gpu/nvml-abi.h"

DEFINE_CLEANUP(FILE *, fclose)

typedef struct Device {
    unsigned index;
    char uuid[NVML_TEXT_SIZE];
    unsigned long minor, mebibytes, bus;
} Device;

static Device devices[128];
static unsigned n_devices;

static FILE *open_file(unsigned index, const char *suffix) {
    char path[PATH_MAX];
    snprintf(path, sizeof(path), "%s/nvml/%u%s", getenv("CGSCHED_GPU_ROOT") ?: "", index, suffix);
    return fopen(path, "re");
}

NvmlStatus nvmlInit_v2(void) {
    for (n_devices = 0; n_devices < ELEMENTSOF(devices); n_devices++) {
        _cleanup_(fclosep) FILE *file = open_file(n_devices, "");
        char line[NVML_TEXT_SIZE], *rest = line;
        if (!file || !fgets(line, sizeof(line), file))
            break;
        Device *device = &devices[n_devices];
        device->index = n_devices;
        snprintf(device->uuid, sizeof(device->uuid), "%s", strsep(&rest, " "));
        assert(rest);
        device->minor = strtoul(rest, &rest, 10);
        device->mebibytes = strtoul(rest, &rest, 10);
        device->bus = strtoul(rest, &rest, 16);
    }
    return n_devices > 0 ? NVML_SUCCESS : NVML_ERROR_DRIVER_NOT_LOADED;
}

NvmlStatus nvmlShutdown(void) {
    return NVML_SUCCESS;
}

const char *nvmlErrorString(NvmlStatus status) {
    return status == NVML_ERROR_DRIVER_NOT_LOADED ? "Driver Not Loaded" : "Unknown Error";
}

NvmlStatus nvmlDeviceGetCount_v2(unsigned *ret) {
    *ret = n_devices;
    return NVML_SUCCESS;
}

static bool is_lost(unsigned index) {
    _cleanup_(fclosep) FILE *file = open_file(index, ".lost");
    return file != NULL;
}

NvmlStatus nvmlDeviceGetHandleByIndex_v2(unsigned index, void **ret) {
    *ret = &devices[index];
    return is_lost(index) ? NVML_ERROR_GPU_IS_LOST : NVML_SUCCESS;
}

NvmlStatus nvmlDeviceGetUUID(void *device, char *text, unsigned size) {
    snprintf(text, size, "%s", ((Device *)device)->uuid);
    return NVML_SUCCESS;
}

NvmlStatus nvmlDeviceGetName(_unused_ void *device, char *text, unsigned size) {
    snprintf(text, size, "Stand-in GPU");
    return NVML_SUCCESS;
}

NvmlStatus nvmlDeviceGetMinorNumber(void *device, unsigned *ret) {
    *ret = (unsigned)((Device *)device)->minor;
    return NVML_SUCCESS;
}

NvmlStatus nvmlDeviceGetMemoryInfo(void *device, NvmlMemory *ret) {
    *ret = (NvmlMemory){.total = (uint64_t)((Device *)device)->mebibytes << 20};
    return ret->total > 0 ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

NvmlStatus nvmlDeviceGetPciInfo_v3(void *device, NvmlPci *ret) {
    *ret = (NvmlPci){.bus = (unsigned)((Device *)device)->bus};
    return NVML_SUCCESS;
}

NvmlStatus nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count,
                                                   NvmlProcess *processes) {
    unsigned index = ((Device *)device)->index, room = *count;
    if (is_lost(index))
        return NVML_ERROR_GPU_IS_LOST;
    _cleanup_(fclosep) FILE *file = open_file(index, ".pids");
    char line[32];
    for (*count = 0; file && fgets(line, sizeof(line), file); ++*count)
        if (*count < room)
            processes[*count] = (NvmlProcess){.pid = (unsigned)strtoul(line, NULL, 10)};
    return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}
