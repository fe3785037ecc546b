#include "daemon/gpu/drm.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/file.h"
#include "base/units.h"

#define AMD_VENDOR_ID "0x1002"
#define INTEL_VENDOR_ID "0x8086"
/* An integrated AMD GPU reports a little of the host's memory as its own. One with no more than
 * this counts as integrated. */
#define LARGEST_BORROWED_MEMORY ((uint64_t)2 << 30)

/* The first line of a file of the device, or an empty string. */
static char *read_attribute(const GpuDevice *gpu, const char *name) {
    char *text = gpu_read_file(PCI_DEVICES "/%s/%s", gpu->pci_address, name);
    *strchrnul(text, '\n') = '\0';
    return text;
}

/* Finds the device's entries in /dev/dri that match; a container may have been given only some. */
static void find_nodes(const char *address, const char *names, DeviceList *nodes) {
    _cleanup_(globfree) glob_t found = {0};
    gpu_glob(&found, PCI_DEVICES "/%s/drm/%s", address, names);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        _cleanup_free_ char *path =
            xasprintf("%s/dev/dri/%s", gpu_root(), basename(found.gl_pathv[i]));
        (void)device_list_add_path(nodes, path);
    }
}

static void describe_amd(GpuDevice *gpu) {
    _cleanup_free_ char *id = read_attribute(gpu, "unique_id");
    _cleanup_free_ char *name = read_attribute(gpu, "product_name");
    _cleanup_free_ char *memory = read_attribute(gpu, "mem_info_vram_total");
    /* The first form is ROCm's own, which ROCR_VISIBLE_DEVICES takes. */
    uint64_t unique = strtoull(id, NULL, 16);
    gpu->info.uuid =
        unique ? xasprintf("GPU-%016" PRIx64, unique) : xasprintf("PCI-%s", gpu->pci_address);
    gpu->info.name = xstrdup(*name ? name : "AMD GPU");
    gpu->info.memory = strtoull(memory, NULL, 10);
    gpu->integrated = gpu->info.memory <= LARGEST_BORROWED_MEMORY;
}

static void describe_intel(GpuDevice *gpu) {
    gpu->info.uuid = xasprintf("PCI-%s", gpu->pci_address);
    gpu->info.name = xstrdup("Intel GPU");
    gpu->integrated = startswith(gpu->pci_address, "0000:00:") != NULL;
}

static void add_device(GpuList *list, const char *address) {
    GpuDevice gpu = {0};
    snprintf(gpu.pci_address, sizeof(gpu.pci_address), "%s", address);
    _cleanup_free_ char *vendor = read_attribute(&gpu, "vendor");
    if (!streq(vendor, AMD_VENDOR_ID) && !streq(vendor, INTEL_VENDOR_ID))
        return;
    find_nodes(address, "renderD*", &gpu.nodes);
    if (gpu.nodes.n == 0)
        return;

    gpu.vendor = streq(vendor, AMD_VENDOR_ID) ? GPU_AMD : GPU_INTEL;
    for (size_t i = 0; i < list->n; i++)
        gpu.ordinal += list->items[i].vendor == gpu.vendor;
    if (gpu.vendor == GPU_AMD)
        describe_amd(&gpu);
    else
        describe_intel(&gpu);
    VECTOR_PUSH(list, gpu);
}

void drm_discover(GpuList *list) {
    _cleanup_(globfree) glob_t found = {0};
    gpu_glob(&found, PCI_DEVICES "/*/drm");
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *path = found.gl_pathv[i];
        path[strlen(path) - strlen("/drm")] = '\0';
        add_device(list, basename(path));
    }
}

/* Each line of dmem.capacity is like "drm/0000:03:00.0/vram0 8514437120". */
static void find_regions(GpuDevice *gpu) {
    _cleanup_free_ char *path = xasprintf("%s/sys/fs/cgroup/dmem.capacity", gpu_root());
    _cleanup_free_ char *prefix = xasprintf("drm/%s/vram", gpu->pci_address);
    _cleanup_buffer_ Buffer text = {0};
    if (file_read_at(AT_FDCWD, path, 1 << 20, &text) < 0)
        return;

    uint64_t total = 0;
    for (char *rest = text.data; rest;) {
        char *size = strsep(&rest, "\n");
        const char *name = strsep(&size, " ");
        if (!size || !startswith(name, prefix))
            continue;
        GpuRegion region = {xstrdup(name), strtoull(size, NULL, 10)};
        VECTOR_PUSH(&gpu->regions, region);
        total += region.size;
    }
    gpu->info.memory = gpu->info.memory ?: total;
}

void drm_add_nodes(const char *address, DeviceList *nodes) {
    find_nodes(address, "renderD*", nodes);
    find_nodes(address, "card*", nodes);
}

/* A MIG instance has neither: they are its card's. */
void drm_complete(GpuDevice *gpu) {
    if (!*gpu->pci_address || gpu->is_instance)
        return;
    drm_add_nodes(gpu->pci_address, &gpu->nodes);
    find_regions(gpu);
}

/* Only amdgpu has the last two files. */
void drm_read(const GpuDevice *gpu, GpuReading *ret) {
    if (!*gpu->pci_address)
        return;
    _cleanup_free_ char *vendor = read_attribute(gpu, "vendor");
    _cleanup_free_ char *memory = read_attribute(gpu, "mem_info_vram_used");
    _cleanup_free_ char *load = read_attribute(gpu, "gpu_busy_percent");
    if (!*vendor)
        ret->fault = xstrdup("it has fallen off the bus");
    if (*memory)
        ret->memory = strtoll(memory, NULL, 10);
    if (*load)
        ret->load = (int)MIN(strtoul(load, NULL, 10), 100UL);
}

int drm_limit_memory(const GpuDevice *gpu, int cgroup_fd, uint64_t bytes) {
    _cleanup_close_ int fd = openat(cgroup_fd, "dmem.max", O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return -errno;

    uint64_t total = 0;
    for (size_t i = 0; i < gpu->regions.n; i++)
        total += gpu->regions.items[i].size;
    for (size_t i = 0; total > 0 && i < gpu->regions.n; i++) {
        const GpuRegion *region = &gpu->regions.items[i];
        uint64_t part = (uint64_t)((double)bytes * ((double)region->size / (double)total));
        _cleanup_free_ char *line = xasprintf("%s %" PRIu64 "\n", region->name, part);
        int r = fd_write_all(fd, line, strlen(line));
        if (r < 0)
            return r;
    }
    return 0;
}
