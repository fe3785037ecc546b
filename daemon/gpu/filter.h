/* The BPF program that keeps a cgroup from opening some character devices. */
#pragma once

#include "daemon/gpu/gpu.h"

/* Returns a descriptor for the program. It needs root, or CAP_BPF and CAP_NET_ADMIN. */
int device_filter_load(const DeviceList *denied);
/* The filter stays until the cgroup goes, and holds in the cgroups below it. */
int device_filter_attach(int filter_fd, int cgroup_fd);
/* Tries to load and attach a program that denies nothing, and leaves the cgroup as it was. */
bool device_filter_works(int cgroup_fd);
