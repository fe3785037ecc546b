/* What the files of this folder know about the GPUs. */
#pragma once

#include <glob.h>

#include "daemon/gpu/sample.h"

#define PCI_DEVICES "/sys/bus/pci/devices"
#define CACHED_FILTERS 32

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
    bool is_instance;    /* of MIG */
    bool has_given_uuid; /* from the settings */
    cpu_set_t near_cores;
    char pci_address[32]; /* as in sysfs; or empty */
    DeviceList nodes;
    VECTOR(GpuRegion) regions;
    void *nvml_device; /* only until NVML is closed */
} GpuDevice;

typedef VECTOR(GpuDevice) GpuList;

typedef struct CachedFilter {
    uint64_t mask;
    int fd;
} CachedFilter;

/* The sampler's thread reads the members up to `fault`, which do not change after gpus_new(). */
struct Gpus {
    GpuList pool, withheld;
    bool uses_nvml; /* there are NVIDIA cards, or may be */
    char *fault;

    const Settings *settings;
    bool has_faulty_gpu;
    bool has_driver_limits;   /* NVML has the call for them */
    DeviceList always_denied; /* unless a GPU of the task has them */
    /* Loading a program takes far longer than starting a task; attaching one does not. */
    CachedFilter filters[CACHED_FILTERS];
    size_t n_loaded;
};

static inline bool in_mask(uint64_t mask, size_t index) {
    return (mask >> index) & 1;
}

void gpu_list_clear(GpuList *list);
const GpuDevice *gpu_list_find(const GpuList *list, const char *uuid);
bool gpu_list_has(const GpuList *list, GpuVendor vendor);

bool device_list_has(const DeviceList *list, dev_t device);
void device_list_add(DeviceList *list, dev_t device);
/* -ENODEV if the path is not a character device. */
int device_list_add_path(DeviceList *list, const char *path);

/* A prefix for /dev, /sys and the driver's part of /proc. It is empty, unless a test sets
 * $CGSCHED_GPU_ROOT. */
const char *gpu_root(void);
/* These two put gpu_root() in front. A file that cannot be read is an empty string. */
_printf_(1, 2) char *gpu_read_file(const char *format, ...);
_printf_(2, 3) void gpu_glob(glob_t *ret, const char *format, ...);
