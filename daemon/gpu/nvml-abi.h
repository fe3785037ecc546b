/* The part of NVML's binary interface that is used, so that the build needs no NVIDIA software.
 * `make test-nvml-header` compares it with NVIDIA's nvml.h. */
#pragma once

#define NVML_TEXT_SIZE 96
#define NVML_MEMORY_UNKNOWN (~0ULL)

typedef enum NvmlStatus {
    NVML_SUCCESS = 0,
    NVML_ERROR_UNINITIALIZED = 1,
    NVML_ERROR_INVALID_ARGUMENT = 2,
    NVML_ERROR_NOT_SUPPORTED = 3,
    NVML_ERROR_NO_PERMISSION = 4,
    NVML_ERROR_NOT_FOUND = 6,
    NVML_ERROR_INSUFFICIENT_SIZE = 7,
    NVML_ERROR_INSUFFICIENT_POWER = 8,
    NVML_ERROR_DRIVER_NOT_LOADED = 9,
    NVML_ERROR_IRQ_ISSUE = 11,
    NVML_ERROR_GPU_IS_LOST = 15,
    NVML_ERROR_RESET_REQUIRED = 16,
    NVML_ERROR_LIB_RM_VERSION_MISMATCH = 18,
    NVML_ERROR_UNKNOWN = 999,
} NvmlStatus;

/* Values of several of NVML's enumerations, which are passed as unsigned. */
enum {
    NVML_COMPUTEMODE_DEFAULT = 0,
    NVML_COMPUTEMODE_PROHIBITED = 2,
    NVML_COMPUTEMODE_EXCLUSIVE_PROCESS = 3,
    NVML_DEVICE_MIG_ENABLE = 1,
    NVML_P2P_CAPS_INDEX_NVLINK = 2,
    NVML_P2P_STATUS_OK = 0,
    NVML_P2P_STATUS_NOT_SUPPORTED = 5,
    NVML_TOPOLOGY_SINGLE = 10,
    NVML_TOPOLOGY_SYSTEM = 50,
};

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

/* Loads are percentages. */
typedef struct NvmlLoad {
    unsigned gpu, memory;
} NvmlLoad;

typedef struct NvmlProcessLoad {
    unsigned pid;
    unsigned long long at; /* Unix time, in microseconds */
    unsigned compute, memory, encoder, decoder;
} NvmlProcessLoad;

typedef struct NvmlMemoryLimits {
    const char *cgroup_folder;
    unsigned long long soft, hard;
} NvmlMemoryLimits;

/* Each returns an NvmlStatus. A row has a short name, the symbol and its parameters. */
// clang-format off
#define NVML_FUNCTIONS(X)                                                                          \
    X(init, nvmlInit_v2, void)                                                                     \
    X(shutdown, nvmlShutdown, void)                                                                \
    X(get_count, nvmlDeviceGetCount_v2, unsigned *ret)                                             \
    X(get_device, nvmlDeviceGetHandleByIndex_v2, unsigned index, void **ret)                       \
    X(get_uuid, nvmlDeviceGetUUID, void *device, char *text, unsigned size)                        \
    X(get_name, nvmlDeviceGetName, void *device, char *text, unsigned size)                        \
    X(get_minor, nvmlDeviceGetMinorNumber, void *device, unsigned *ret)                            \
    X(get_memory, nvmlDeviceGetMemoryInfo, void *device, NvmlMemory *ret)                          \
    X(get_pci, nvmlDeviceGetPciInfo_v3, void *device, NvmlPci *ret)                                \
    X(get_processes_v2, nvmlDeviceGetComputeRunningProcesses_v2, void *device, unsigned *count,    \
      NvmlProcess *processes)                                                                      \
    X(get_processes_v3, nvmlDeviceGetComputeRunningProcesses_v3, void *device, unsigned *count,    \
      NvmlProcess *processes)                                                                      \
    X(get_load, nvmlDeviceGetUtilizationRates, void *device, NvmlLoad *ret)                        \
    X(get_process_loads, nvmlDeviceGetProcessUtilization, void *device, NvmlProcessLoad *loads,    \
      unsigned *count, unsigned long long since)                                                   \
    X(get_compute_mode, nvmlDeviceGetComputeMode, void *device, unsigned *ret)                     \
    X(get_remapped_rows, nvmlDeviceGetRemappedRows, void *device, unsigned *ret_correctable,       \
      unsigned *ret_uncorrectable, unsigned *ret_pending, unsigned *ret_failed)                    \
    X(get_retirement_pending, nvmlDeviceGetRetiredPagesPendingStatus, void *device, unsigned *ret) \
    X(get_mig_mode, nvmlDeviceGetMigMode, void *device, unsigned *ret, unsigned *ret_pending)      \
    X(get_most_instances, nvmlDeviceGetMaxMigDeviceCount, void *device, unsigned *ret)             \
    X(get_instance, nvmlDeviceGetMigDeviceHandleByIndex, void *device, unsigned index, void **ret) \
    X(get_gpu_instance_id, nvmlDeviceGetGpuInstanceId, void *device, unsigned *ret)                \
    X(get_compute_instance_id, nvmlDeviceGetComputeInstanceId, void *device, unsigned *ret)        \
    X(get_ancestor, nvmlDeviceGetTopologyCommonAncestor, void *device, void *other, unsigned *ret) \
    X(get_p2p, nvmlDeviceGetP2PStatus, void *device, void *other, unsigned kind, unsigned *ret)    \
    X(set_memory_limits, nvmlDeviceSetMemoryLimits_v1, void *device, NvmlMemoryLimits *limits)
// clang-format on

#define NVML_DECLARE(member, symbol, ...) NvmlStatus symbol(__VA_ARGS__);
NVML_FUNCTIONS(NVML_DECLARE)
const char *nvmlErrorString(NvmlStatus status);
