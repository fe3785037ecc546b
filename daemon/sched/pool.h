/* The machine's resources, and the arithmetic of fitting needs into them. */
#pragma once

#include "daemon/model/state.h"

/* What one attempt holds, or one task would. */
typedef struct Grant {
    Amounts amounts;
    GpuChoice gpus;
    bool is_running;   /* it counts against its queue's `running` */
    unsigned borrowed; /* a bit for each Resource that its owner's caps do not count */
} Grant;

Grant attempt_grant(const Attempt *attempt);
Grant spec_grant(const Spec *spec, GpuChoice gpus);
/* The part of a grant that is given back by yielding in this way. */
Grant grant_yielded(Grant grant, PreemptMode mode);
/* For Grant.borrowed. One that is frozen keeps all but its CPUs, so it can borrow only those. */
static inline unsigned borrowable(PreemptMode mode) {
    return mode == PREEMPT_FREEZE ? 1U << RESOURCE_CPUS : ~0U;
}

void amounts_add(Amounts *amounts, const Amounts *more);
void amounts_subtract(Amounts *amounts, const Amounts *less);

/* `sign` is 1 to add, and -1 to subtract. */
void load_change(Load *load, const Grant *grant, int sign);
void load_add(Load *load, const Attempt *attempt);

static inline bool need_wants_gpu(const Need *need) {
    return need->amounts.of[RESOURCE_GPUS] > 0 || need->gpu_memory > 0;
}

static inline bool need_uses(const Need *need, Resource resource) {
    return resource == RESOURCE_GPUS ? need_wants_gpu(need) : need->amounts.of[resource] > 0;
}

/* Picks GPUs that are not drained. A share goes where it leaves the least over, so whole GPUs stay
 * free. Several are chosen close to one another. */
bool pool_choose_gpus(const Machine *machine, const Load *load, const Need *need,
                      bool avoid_foreign, GpuChoice *ret);

/* The first resource that the need cannot have beside the load, or RESOURCE_COUNT if it fits. */
Resource pool_shortage(const Machine *machine, const Load *load, const Need *need,
                       bool avoid_foreign);
/* The thousandths of a GPU that the need takes, on the card where that is least. */
uint64_t pool_least_gpus(const Machine *machine, const Need *need);

/* The memory of the largest GPU outside a mask; 0 if none is known. */
uint64_t pool_largest_gpu(const Machine *machine, uint64_t unfit);

/* Adds the UUIDs of the GPUs in a mask to a list. */
void pool_list_gpus(const Machine *machine, uint64_t mask, Buffer *list);

/* Appends "2 CPUs", "4G of memory" or "1 'licence'". */
void pool_describe(const Machine *machine, Resource resource, uint64_t amount, Buffer *out);
/* Appends what a need asks of a resource, in the same manner. */
void pool_describe_need(const Machine *machine, const Need *need, Resource resource, Buffer *out);
