/* How near GPUs are to one another, and to the cores. */
#pragma once

#include "daemon/gpu/nvml.h"

/* Fills in each one's `distances` and `near_cores`. `nvml` may be NULL. */
void topology_measure(GpuList *gpus, Nvml *nvml);
