#include "daemon/gpu/environment.h"

typedef enum Naming {
    BY_UUID,
    BY_UUID_OR_NUMBER, /* ROCm has UUIDs only for cards with a serial number */
    BY_NUMBER,         /* its number among the GPUs that the task can open */
    BY_POSITION,       /* its position in the list that another variable gave */
} Naming;

#define VENDOR(vendor) (1U << (vendor))

static const struct Variable {
    const char *prefix;
    unsigned vendors;
    Naming naming;
    bool empty_hides_all;
} variables[] = {
    {"CGSCHED_GPUS=", ~0U, BY_UUID, true},
    {"CUDA_VISIBLE_DEVICES=", VENDOR(GPU_NVIDIA) | VENDOR(GPU_OTHER), BY_UUID, true},
    {"ROCR_VISIBLE_DEVICES=", VENDOR(GPU_AMD) | VENDOR(GPU_OTHER), BY_UUID_OR_NUMBER, true},
    /* Without this variable, HIP would obey CUDA_VISIBLE_DEVICES. */
    {"HIP_VISIBLE_DEVICES=", VENDOR(GPU_AMD), BY_POSITION, false},
    {"ZE_AFFINITY_MASK=", VENDOR(GPU_INTEL), BY_NUMBER, false},
    {"GPU_DEVICE_ORDINAL=", 0, BY_NUMBER, false},
};

bool environment_decides(const char *assignment) {
    for (size_t i = 0; i < ELEMENTSOF(variables); i++)
        if (startswith(assignment, variables[i].prefix))
            return true;
    return false;
}

/* The number that a runtime gives a GPU when it can open only those of the mask. */
static unsigned rank_in_mask(const GpuList *gpus, uint64_t mask, const GpuDevice *gpu) {
    unsigned rank = 0;
    for (size_t i = 0; i < gpus->n; i++)
        rank += in_mask(mask, i) && gpus->items[i].vendor == gpu->vendor &&
                gpus->items[i].ordinal < gpu->ordinal;
    return rank;
}

static void add_variable(const GpuList *gpus, const struct Variable *variable, uint64_t mask,
                         bool confined, Buffer *list) {
    size_t start = list->size;
    unsigned count = 0;
    buffer_puts(list, variable->prefix);
    for (size_t i = 0; i < gpus->n; i++) {
        const GpuDevice *gpu = &gpus->items[i];
        if (!in_mask(mask, i) || !(variable->vendors & VENDOR(gpu->vendor)))
            continue;
        if (count++ > 0)
            buffer_putc(list, ',');
        if (variable->naming == BY_UUID ||
            (variable->naming == BY_UUID_OR_NUMBER && !startswith(gpu->info.uuid, "PCI-")))
            buffer_puts(list, gpu->info.uuid);
        else if (variable->naming == BY_POSITION)
            buffer_printf(list, "%u", count - 1);
        else
            buffer_printf(list, "%u", confined ? rank_in_mask(gpus, mask, gpu) : gpu->ordinal);
    }
    if (count > 0 || variable->empty_hides_all)
        buffer_putc(list, '\0');
    else
        buffer_truncate(list, start);
}

void environment_add(const GpuList *gpus, uint64_t mask, bool confined, Buffer *list) {
    for (size_t i = 0; i < ELEMENTSOF(variables); i++)
        add_variable(gpus, &variables[i], mask, confined, list);
}
