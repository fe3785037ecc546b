/* NVIDIA's management library, loaded if the machine has it. Every call can block for seconds, and
 * while it is open nobody can reset a card or change its MIG layout. */
#pragma once

#include "daemon/gpu/gpu.h"
#include "daemon/gpu/nvml-abi.h"

#define NVML_MEMBER(member, symbol, ...) typeof(symbol) *member;

typedef struct Nvml {
    void *library;
    typeof(nvmlErrorString) *error_string;
    NVML_FUNCTIONS(NVML_MEMBER) /* NULL for those that the driver is too old for */
} Nvml;

#define NVML_CALL(nvml, member, ...)                                                               \
    ((nvml)->member ? (nvml)->member(__VA_ARGS__) : NVML_ERROR_NOT_SUPPORTED)

/* Returns NULL if it does not start, and then appends the cause to `fault`, unless the machine has
 * no NVIDIA card. $CGSCHED_NVML names another library. */
Nvml *nvml_open(Buffer *fault);
void nvml_close(Nvml *nvml);
DEFINE_CLEANUP(Nvml *, nvml_close)

/* nvml-discover.c: adds the cards, or for one in MIG mode its instances. Their handles last until
 * nvml_close(). Appends to `fault` which were left out, and why. */
void nvml_discover(Nvml *nvml, GpuList *list, Buffer *fault);
/* As GpuInfo.distances, or 0 if NVML cannot tell. */
uint8_t nvml_distance(Nvml *nvml, const GpuDevice *a, const GpuDevice *b);

/* nvml-read.c: fills in a card's state and its processes, without their owners. Their loads are
 * those since the Unix time `since`. */
void nvml_read(Nvml *nvml, void *device, usec_t since, GpuReading *ret);
