/* The machine's resources, and the arithmetic of fitting needs into them. */
#pragma once

#include "daemon/model/state.h"

typedef struct GpuChoice {
    uint64_t mask;
    uint32_t share;
} GpuChoice;

void amounts_add(Amounts *amounts, const Amounts *more);
void amounts_subtract(Amounts *amounts, const Amounts *less);

void load_add(Load *load, const Attempt *attempt);
void load_subtract(Load *load, const Attempt *attempt);

static inline bool need_wants_gpu(const Need *need) {
    return need->amounts.of[RESOURCE_GPUS] > 0 || need->gpu_memory > 0;
}

static inline bool need_uses(const Need *need, Resource resource) {
    return resource == RESOURCE_GPUS ? need_wants_gpu(need) : need->amounts.of[resource] > 0;
}

/* Picks GPUs for a need. A share goes where it leaves the least over, so whole GPUs stay free. */
bool pool_choose_gpus(const Machine *machine, const Load *load, const Need *need,
                      bool avoid_foreign, GpuChoice *ret);

/* The first resource that the need cannot have beside the load, or RESOURCE_COUNT if it fits. */
Resource pool_shortage(const Machine *machine, const Load *load, const Need *need,
                       bool avoid_foreign);
/* The same for an owner's cap. */
Resource cap_shortage(const Amounts *cap, const Amounts *used, const Need *need);

/* Adds the UUIDs of the GPUs in a mask to a list. */
void pool_list_gpus(const Machine *machine, uint64_t mask, Buffer *list);

/* Appends "2 CPUs", "4G of memory" or "1 'licence'". */
void pool_describe(const Machine *machine, Resource resource, uint64_t amount, Buffer *out);
/* Appends what a need asks of a resource, in the same manner. */
void pool_describe_need(const Machine *machine, const Need *need, Resource resource, Buffer *out);
