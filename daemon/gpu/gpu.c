#include "daemon/gpu/gpu.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"

void gpu_list_clear(GpuList *list) {
    for (size_t i = 0; i < list->n; i++) {
        GpuDevice *gpu = &list->items[i];
        free((char *)gpu->info.uuid);
        free((char *)gpu->info.name);
        free((char *)gpu->info.model);
        free(gpu->nodes.items);
        for (size_t k = 0; k < gpu->regions.n; k++)
            free(gpu->regions.items[k].name);
        free(gpu->regions.items);
    }
    VECTOR_CLEAR(list);
}

const GpuDevice *gpu_list_find(const GpuList *list, const char *uuid) {
    for (size_t i = 0; i < list->n; i++)
        if (streq(list->items[i].info.uuid, uuid))
            return &list->items[i];
    return NULL;
}

bool gpu_list_has(const GpuList *list, GpuVendor vendor) {
    for (size_t i = 0; i < list->n; i++)
        if (list->items[i].vendor == vendor)
            return true;
    return false;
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

char *gpu_read_file(const char *format, ...) {
    _cleanup_buffer_ Buffer path = {0};
    va_list args;
    va_start(args, format);
    buffer_puts(&path, gpu_root());
    buffer_vprintf(&path, format, args);
    va_end(args);
    _cleanup_buffer_ Buffer text = {0};
    int r = file_read_at(AT_FDCWD, buffer_string(&path), 1 << 20, &text);
    return xstrdup(r < 0 ? "" : buffer_string(&text));
}

void gpu_glob(glob_t *ret, const char *format, ...) {
    _cleanup_buffer_ Buffer path = {0};
    va_list args;
    va_start(args, format);
    buffer_puts(&path, gpu_root());
    buffer_vprintf(&path, format, args);
    va_end(args);
    (void)glob(buffer_string(&path), 0, NULL, ret);
}
