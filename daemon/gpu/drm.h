/* GPUs as the kernel's DRM layer shows them in sysfs, and its dmem cgroup controller. */
#pragma once

#include "daemon/gpu/gpu.h"

/* Adds the AMD and Intel GPUs that have a render node, in the order of their PCI addresses. */
void drm_discover(GpuList *list);
/* Adds to a GPU with a PCI address its nodes in /dev/dri, and its regions of dmem. */
void drm_complete(GpuDevice *gpu);

/* Holds a cgroup to `share` thousandths of each region. Does nothing if it lacks the controller. */
int drm_limit_memory(const GpuDevice *gpu, int cgroup_fd, unsigned share);
