/* The part of NVML's binary interface that is used, so that the build needs no NVIDIA software. */
#pragma once

#define NVML_TEXT_SIZE 96

typedef enum NvmlStatus {
    NVML_SUCCESS = 0,
    NVML_ERROR_NOT_SUPPORTED = 3,
    NVML_ERROR_INSUFFICIENT_SIZE = 7,
    NVML_ERROR_DRIVER_NOT_LOADED = 9,
    NVML_ERROR_GPU_IS_LOST = 15,
} NvmlStatus;

typedef struct NvmlMemory {
    unsigned long long total, free, used;
} NvmlMemory;

typedef struct NvmlPci {
    char short_address[16];
    unsigned domain, bus, device, device_id, subsystem_id;
    char address[32];
} NvmlPci;

typedef struct NvmlProcess {
    unsigned pid;
    unsigned long long memory;
    unsigned gpu_instance, compute_instance;
} NvmlProcess;

NvmlStatus nvmlInit_v2(void);
NvmlStatus nvmlShutdown(void);
const char *nvmlErrorString(NvmlStatus status);
NvmlStatus nvmlDeviceGetCount_v2(unsigned *ret);
NvmlStatus nvmlDeviceGetHandleByIndex_v2(unsigned index, void **ret);
NvmlStatus nvmlDeviceGetUUID(void *device, char *text, unsigned size);
NvmlStatus nvmlDeviceGetName(void *device, char *text, unsigned size);
NvmlStatus nvmlDeviceGetMinorNumber(void *device, unsigned *ret);
NvmlStatus nvmlDeviceGetMemoryInfo(void *device, NvmlMemory *ret);
NvmlStatus nvmlDeviceGetPciInfo_v3(void *device, NvmlPci *ret);
NvmlStatus nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count,
                                                   NvmlProcess *processes);
