/* What the files of this folder know about one GPU. */
#pragma once

#include <sys/types.h>

#include "daemon/gpu/gpus.h"

typedef enum GpuVendor {
    GPU_OTHER, /* known from the settings alone */
    GPU_NVIDIA,
    GPU_AMD,
    GPU_INTEL,
} GpuVendor;

typedef VECTOR(dev_t) DeviceList;

/* Memory that the dmem controller counts. */
typedef struct GpuRegion {
    char *name;
    uint64_t size;
} GpuRegion;

typedef struct GpuDevice {
    GpuInfo info; /* owns its strings */
    GpuVendor vendor;
    unsigned ordinal; /* its number among its vendor's GPUs, when all can be opened */
    bool integrated;
    char pci_address[32]; /* as in sysfs; or empty */
    DeviceList nodes;
    VECTOR(GpuRegion) regions;
    void *nvml_device; /* or NULL */
} GpuDevice;

typedef VECTOR(GpuDevice) GpuList;

static inline bool in_mask(uint64_t mask, size_t index) {
    return (mask >> index) & 1;
}

void gpu_list_clear(GpuList *list);

bool device_list_has(const DeviceList *list, dev_t device);
void device_list_add(DeviceList *list, dev_t device);
/* -ENODEV if the path is not a character device. */
int device_list_add_path(DeviceList *list, const char *path);

/* A prefix for /dev and /sys. It is empty, unless a test sets $CGSCHED_GPU_ROOT. */
const char *gpu_root(void);
