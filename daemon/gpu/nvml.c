#include "daemon/gpu/nvml.h"

#include <dlfcn.h>
#include <stdio.h>
#include <sys/sysmacros.h>

#include "base/log.h"
#include "daemon/gpu/nvml-abi.h"

struct Nvml {
    void *library;
    typeof(nvmlInit_v2) *init;
    typeof(nvmlShutdown) *shutdown;
    typeof(nvmlErrorString) *error_string;
    typeof(nvmlDeviceGetCount_v2) *get_count;
    typeof(nvmlDeviceGetHandleByIndex_v2) *get_device;
    typeof(nvmlDeviceGetUUID) *get_uuid;
    typeof(nvmlDeviceGetName) *get_name;
    typeof(nvmlDeviceGetMinorNumber) *get_minor;
    typeof(nvmlDeviceGetMemoryInfo) *get_memory;
    typeof(nvmlDeviceGetPciInfo_v3) *get_pci;
    typeof(nvmlDeviceGetComputeRunningProcesses_v3) *get_processes;
};

#define BIND(nvml, member, symbol) ((nvml)->member = dlsym((nvml)->library, #symbol))

static bool bind_all(Nvml *nvml) {
    /* Drivers before 510 have only the second version, whose records are the same. */
    return BIND(nvml, init, nvmlInit_v2) && BIND(nvml, shutdown, nvmlShutdown) &&
           BIND(nvml, error_string, nvmlErrorString) &&
           BIND(nvml, get_count, nvmlDeviceGetCount_v2) &&
           BIND(nvml, get_device, nvmlDeviceGetHandleByIndex_v2) &&
           BIND(nvml, get_uuid, nvmlDeviceGetUUID) && BIND(nvml, get_name, nvmlDeviceGetName) &&
           BIND(nvml, get_minor, nvmlDeviceGetMinorNumber) &&
           BIND(nvml, get_memory, nvmlDeviceGetMemoryInfo) &&
           BIND(nvml, get_pci, nvmlDeviceGetPciInfo_v3) &&
           (BIND(nvml, get_processes, nvmlDeviceGetComputeRunningProcesses_v3) ||
            BIND(nvml, get_processes, nvmlDeviceGetComputeRunningProcesses_v2));
}

Nvml *nvml_open(void) {
    const char *named = secure_getenv("CGSCHED_NVML");
    _cleanup_free_ Nvml *nvml = xnew(Nvml);
    nvml->library = dlopen(named ?: "libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!nvml->library && !named)
        return NULL;

    NvmlStatus status = NVML_SUCCESS;
    if (!nvml->library || !bind_all(nvml))
        log_warning("cannot use NVIDIA GPUs: %s", dlerror());
    else if ((status = nvml->init()) != NVML_SUCCESS)
        log_warning("cannot use NVIDIA GPUs: %s", nvml->error_string(status));
    else
        return TAKE_PTR(nvml);
    if (nvml->library)
        dlclose(nvml->library);
    return NULL;
}

void nvml_close(Nvml *nvml) {
    if (!nvml)
        return;
    nvml->shutdown();
    dlclose(nvml->library);
    free(nvml);
}

/* The node is named by the minor number, which need not follow NVML's order or CUDA's. */
static void add_node(GpuDevice *gpu, unsigned minor_number) {
    _cleanup_free_ char *path = xasprintf("%s/dev/nvidia%u", gpu_root(), minor_number);
    /* The driver's helper makes nodes on first use, so one that is missing must be denied too. */
    if (device_list_add_path(&gpu->nodes, path) < 0)
        device_list_add(&gpu->nodes, makedev(NVIDIA_MAJOR, minor_number));
}

static NvmlStatus add_device(Nvml *nvml, unsigned index, GpuList *list) {
    GpuDevice gpu = {.vendor = GPU_NVIDIA, .ordinal = index};
    char uuid[NVML_TEXT_SIZE], name[NVML_TEXT_SIZE];
    NvmlStatus status = nvml->get_device(index, &gpu.nvml_device);
    if (status == NVML_SUCCESS)
        status = nvml->get_uuid(gpu.nvml_device, uuid, sizeof(uuid));
    if (status != NVML_SUCCESS)
        return status;
    gpu.info.uuid = xstrdup(uuid);

    /* The rest is not supported everywhere: WSL has no nodes, and some boards share the host's
     * memory. */
    unsigned minor_number;
    NvmlMemory memory;
    NvmlPci pci;
    bool named = nvml->get_name(gpu.nvml_device, name, sizeof(name)) == NVML_SUCCESS;
    gpu.info.name = xstrdup(named ? name : "NVIDIA GPU");
    if (nvml->get_minor(gpu.nvml_device, &minor_number) == NVML_SUCCESS)
        add_node(&gpu, minor_number);
    if (nvml->get_memory(gpu.nvml_device, &memory) == NVML_SUCCESS)
        gpu.info.memory = memory.total;
    if (nvml->get_pci(gpu.nvml_device, &pci) == NVML_SUCCESS)
        snprintf(gpu.pci_address, sizeof(gpu.pci_address), "%04x:%02x:%02x.0", pci.domain, pci.bus,
                 pci.device);
    VECTOR_PUSH(list, gpu);
    return NVML_SUCCESS;
}

void nvml_discover(Nvml *nvml, GpuList *list) {
    unsigned count = 0;
    NvmlStatus status = nvml->get_count(&count);
    if (status != NVML_SUCCESS) {
        log_warning("cannot count the NVIDIA GPUs: %s", nvml->error_string(status));
        return;
    }
    for (unsigned i = 0; i < count; i++) {
        status = add_device(nvml, i, list);
        if (status != NVML_SUCCESS)
            log_warning("leaving out NVIDIA GPU %u: %s", i, nvml->error_string(status));
    }
}

int nvml_list_users(Nvml *nvml, const GpuDevice *gpu, PidList *pids) {
    /* More can start between the call that tells how many there are and the one that gets them. */
    for (unsigned room = 64, tries = 0; tries < 4; tries++) {
        _cleanup_free_ NvmlProcess *processes = xcalloc(room, sizeof(*processes));
        unsigned count = room;
        NvmlStatus status = nvml->get_processes(gpu->nvml_device, &count, processes);
        if (status == NVML_ERROR_INSUFFICIENT_SIZE) {
            room = 2 * MAX(room, count);
            continue;
        }
        if (status != NVML_SUCCESS)
            return status == NVML_ERROR_GPU_IS_LOST ? -ENODEV : -EIO;
        for (unsigned i = 0; i < count; i++)
            VECTOR_PUSH(pids, (pid_t)processes[i].pid);
        return 0;
    }
    return -EAGAIN;
}
