/* The part of CUDA's driver API that cuda-probe.c uses. Each function returns 0 for success. */
#pragma once

#include <stddef.h>

#define CUDA_ERROR_OUT_OF_MEMORY 2
#define CUDA_ERROR_NO_DEVICE 100
#define CUDA_UUID_SIZE 16

int cuInit(unsigned flags);
int cuDeviceGetCount(int *ret);
int cuDeviceGetUuid_v2(unsigned char ret[CUDA_UUID_SIZE], int device);
int cuDevicePrimaryCtxRetain(void **ret, int device);
int cuCtxSetCurrent(void *context);
int cuCtxSynchronize(void);
int cuMemAlloc_v2(unsigned long long *ret, size_t size);
int cuModuleLoadData(void **ret, const void *text);
int cuModuleGetFunction(void **ret, void *module, const char *name);
/* Its eleven parameters are CUDA's. NOLINTNEXTLINE(readability-function-size) */
int cuLaunchKernel(void *function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                   unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared_bytes,
                   void *stream, void **parameters, void **extra);
