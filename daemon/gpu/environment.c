#include "daemon/gpu/environment.h"

#define VENDOR(vendor) (1U << (vendor))

typedef enum Naming {
    BY_UUID,
    BY_UUID_OR_NUMBER, /* ROCm has UUIDs only for cards with a serial number */
    BY_NUMBER,         /* its number among the GPUs that the task can open */
    BY_POSITION,       /* its position in the list that another variable gave */
} Naming;

typedef struct View {
    const Gpus *gpus;
    uint64_t mask, named; /* the GPUs that the task has, and those that the variables name */
    bool confined;
    Buffer *list;
} View;

bool environment_decides(const char *assignment) {
    static const char *const prefixes[] = {
        "CGSCHED_GPUS=",        "CUDA_VISIBLE_DEVICES=", "CUDA_DEVICE_ORDER=", "ZE_AFFINITY_MASK=",
        "HIP_VISIBLE_DEVICES=", "ROCR_VISIBLE_DEVICES=", "GPU_DEVICE_ORDINAL="};
    for (size_t i = 0; i < ELEMENTSOF(prefixes); i++)
        if (startswith(assignment, prefixes[i]))
            return true;
    return false;
}

static bool is_given(const View *view, size_t index, unsigned vendors) {
    return in_mask(view->named, index) && (vendors & VENDOR(view->gpus->pool.items[index].vendor));
}

static bool task_has(const View *view, unsigned vendors) {
    for (size_t i = 0; i < view->gpus->pool.n; i++)
        if (is_given(view, i, vendors))
            return true;
    return false;
}

static bool comes_before(const GpuDevice *a, const GpuDevice *b) {
    int order = *a->pci_address && *b->pci_address ? strcmp(a->pci_address, b->pci_address) : 0;
    return a->vendor == b->vendor && (order ?: CMP(a->ordinal, b->ordinal)) < 0;
}

/* Runtimes number the GPUs that they can open, in the order of their PCI addresses. */
static unsigned number_of(const View *view, const GpuDevice *gpu) {
    const GpuList *pool = &view->gpus->pool, *withheld = &view->gpus->withheld;
    unsigned number = 0;
    for (size_t i = 0; i < pool->n; i++)
        number += (!view->confined || in_mask(view->mask, i)) && comes_before(&pool->items[i], gpu);
    for (size_t i = 0; i < withheld->n && !view->confined; i++)
        number += comes_before(&withheld->items[i], gpu);
    return number;
}

static void add_variable(const View *view, const char *name, unsigned vendors, Naming naming) {
    const GpuList *pool = &view->gpus->pool;
    unsigned count = 0;
    buffer_printf(view->list, "%s=", name);
    for (size_t i = 0; i < pool->n; i++) {
        const GpuDevice *gpu = &pool->items[i];
        if (!is_given(view, i, vendors))
            continue;
        if (count++ > 0)
            buffer_putc(view->list, ',');
        if (naming == BY_UUID ||
            (naming == BY_UUID_OR_NUMBER && !startswith(gpu->info.uuid, "PCI-")))
            buffer_puts(view->list, gpu->info.uuid);
        else
            buffer_printf(view->list, "%u",
                          naming == BY_POSITION ? count - 1 : number_of(view, gpu));
    }
    buffer_putc(view->list, '\0');
}

static bool has_instances(const GpuList *list) {
    for (size_t i = 0; i < list->n; i++)
        if (list->items[i].is_instance)
            return true;
    return false;
}

/* vLLM and DeepSpeed need numbers. But only a UUID names a MIG instance, and without the filter a
 * number is safe only while it is certain which other cards CUDA counts. */
static bool cuda_needs_uuids(const View *view) {
    const Gpus *gpus = view->gpus;
    for (size_t i = 0; i < gpus->pool.n; i++) {
        const GpuDevice *gpu = &gpus->pool.items[i];
        if (is_given(view, i, VENDOR(GPU_NVIDIA) | VENDOR(GPU_OTHER)) &&
            (gpu->vendor == GPU_OTHER || gpu->has_given_uuid || gpu->is_instance))
            return true;
    }
    return gpus->settings->gpu_uuids ||
           (!view->confined && (gpus->fault || gpus->has_faulty_gpu || has_instances(&gpus->pool) ||
                                has_instances(&gpus->withheld)));
}

static void add_cuda(const View *view) {
    const Gpus *gpus = view->gpus;
    const unsigned vendors = VENDOR(GPU_NVIDIA) | VENDOR(GPU_OTHER);
    /* Ray refuses a value that differs from HIP's. The same value is harmless, unless it would
     * reveal an NVIDIA card. */
    if (!task_has(view, vendors) && (view->confined || !gpus->uses_nvml))
        add_variable(view, "CUDA_VISIBLE_DEVICES", VENDOR(GPU_AMD), BY_POSITION);
    else if (!task_has(view, vendors) || cuda_needs_uuids(view))
        add_variable(view, "CUDA_VISIBLE_DEVICES", vendors, BY_UUID);
    else
        add_variable(view, "CUDA_VISIBLE_DEVICES", vendors,
                     view->confined && view->named == view->mask ? BY_POSITION : BY_NUMBER);
    /* CUDA's own order puts the fastest card first. */
    if (task_has(view, VENDOR(GPU_NVIDIA)))
        string_list_add(view->list, "CUDA_DEVICE_ORDER=PCI_BUS_ID");
}

static bool machine_has(const Gpus *gpus, GpuVendor vendor) {
    return gpu_list_has(&gpus->pool, vendor) || gpu_list_has(&gpus->withheld, vendor);
}

/* HIP chooses among the GPUs that ROCR leaves. Ray refuses ROCR's variable without HIP's. */
static void add_rocm(const View *view) {
    bool has_amd = machine_has(view->gpus, GPU_AMD);
    if (has_amd || machine_has(view->gpus, GPU_OTHER))
        add_variable(view, "ROCR_VISIBLE_DEVICES", VENDOR(GPU_AMD) | VENDOR(GPU_OTHER),
                     BY_UUID_OR_NUMBER);
    if (has_amd && (task_has(view, VENDOR(GPU_AMD)) || !task_has(view, VENDOR(GPU_OTHER))))
        add_variable(view, "HIP_VISIBLE_DEVICES", VENDOR(GPU_AMD), BY_POSITION);
}

void environment_add(const Gpus *gpus, uint64_t mask, uint64_t named, bool confined, Buffer *list) {
    const View view = {gpus, mask, named, confined, list};
    add_variable(&view, "CGSCHED_GPUS", ~0U, BY_UUID);
    add_cuda(&view);
    add_rocm(&view);
    if (task_has(&view, VENDOR(GPU_INTEL))) /* an empty mask would hide nothing */
        add_variable(&view, "ZE_AFFINITY_MASK", VENDOR(GPU_INTEL), BY_NUMBER);
}
