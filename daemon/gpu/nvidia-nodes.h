/* The device nodes of NVIDIA's driver, as far as they can be known without NVML. */
#pragma once

#include "daemon/gpu/gpu.h"

#define NVIDIA_MAJOR 195

bool nvidia_has_nodes(void);
/* Whether the PCI bus has an NVIDIA card that no other driver, such as nouveau or vfio, has. */
bool nvidia_is_on_bus(void);

void nvidia_add_card_node(DeviceList *nodes, unsigned minor_number);
/* Adds the two nodes in /dev/nvidia-caps that admit to a MIG instance. */
int nvidia_add_instance_nodes(DeviceList *nodes, unsigned minor_number, unsigned gpu_instance,
                              unsigned compute_instance);
/* Adds the node of every card that there is or could be, and those that they have in /dev/dri. */
void nvidia_add_all_nodes(DeviceList *nodes);
