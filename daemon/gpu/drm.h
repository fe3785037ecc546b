/* GPUs as the kernel's DRM layer shows them in sysfs, and its dmem cgroup controller. */
#pragma once

#include "daemon/gpu/gpu.h"

/* Adds the AMD and Intel GPUs that have a render node, in the order of their PCI addresses. */
void drm_discover(GpuList *list);
/* Adds to a GPU with a PCI address its nodes in /dev/dri, and its regions of dmem. */
void drm_complete(GpuDevice *gpu);

void drm_add_nodes(const char *pci_address, DeviceList *nodes);

/* Fills in what sysfs tells of its health, memory and load. */
void drm_read(const GpuDevice *gpu, GpuReading *ret);

/* Holds a cgroup to so many bytes, divided among the regions by their sizes. */
int drm_limit_memory(const GpuDevice *gpu, int cgroup_fd, uint64_t bytes);
