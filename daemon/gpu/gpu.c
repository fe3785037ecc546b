#include "daemon/gpu/gpu.h"

#include <sys/stat.h>

void gpu_list_clear(GpuList *list) {
    for (size_t i = 0; i < list->n; i++) {
        GpuDevice *gpu = &list->items[i];
        free((char *)gpu->info.uuid);
        free((char *)gpu->info.name);
        free(gpu->nodes.items);
        for (size_t k = 0; k < gpu->regions.n; k++)
            free(gpu->regions.items[k].name);
        free(gpu->regions.items);
    }
    VECTOR_CLEAR(list);
}

bool device_list_has(const DeviceList *list, dev_t device) {
    for (size_t i = 0; i < list->n; i++)
        if (list->items[i] == device)
            return true;
    return false;
}

void device_list_add(DeviceList *list, dev_t device) {
    if (!device_list_has(list, device))
        VECTOR_PUSH(list, device);
}

int device_list_add_path(DeviceList *list, const char *path) {
    struct stat status;
    if (stat(path, &status) < 0)
        return -errno;
    if (!S_ISCHR(status.st_mode))
        return -ENODEV;
    device_list_add(list, status.st_rdev);
    return 0;
}

const char *gpu_root(void) {
    return secure_getenv("CGSCHED_GPU_ROOT") ?: "";
}
