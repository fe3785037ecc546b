/* Finds the GPUs that processes outside the scheduler compute on. */
#pragma once

#include "daemon/gpu/nvml.h"

/* Implements gpus_probe_foreign(). `nvml` is NULL if no GPU was found through NVML. */
uint64_t foreign_probe(const GpuList *gpus, Nvml *nvml, const char *tasks_path);
