/* NVIDIA's management library, loaded if the machine has it. Every call can block for seconds. */
#pragma once

#include "daemon/gpu/gpu.h"

#define NVIDIA_MAJOR 195

typedef struct Nvml Nvml;
typedef VECTOR(pid_t) PidList;

/* NULL without the library or its driver. $CGSCHED_NVML names another library. */
Nvml *nvml_open(void);
void nvml_close(Nvml *nvml);

void nvml_discover(Nvml *nvml, GpuList *list);
/* Adds the processes that compute on it; those that only draw are not among them. */
int nvml_list_users(Nvml *nvml, const GpuDevice *gpu, PidList *pids);
