/* Finds NVIDIA's cards and their MIG instances. */

#include <limits.h>
#include <stdio.h>

#include "daemon/gpu/nvidia-nodes.h"
#include "daemon/gpu/nvml.h"

#define NO_MINOR UINT_MAX

static _printf_(2, 3) void add_fault(Buffer *fault, const char *format, ...) {
    va_list args;
    va_start(args, format);
    buffer_puts(fault, fault->size > 0 ? "; " : "");
    buffer_vprintf(fault, format, args);
    va_end(args);
}

/* Fills in what a card and an instance both have. Some boards share the host's memory. */
static NvmlStatus describe(Nvml *nvml, GpuDevice *gpu) {
    char uuid[NVML_TEXT_SIZE], name[NVML_TEXT_SIZE];
    NvmlMemory memory;
    NvmlStatus status = nvml->get_uuid(gpu->nvml_device, uuid, sizeof(uuid));
    if (status != NVML_SUCCESS)
        return status;
    bool named = NVML_CALL(nvml, get_name, gpu->nvml_device, name, sizeof(name)) == NVML_SUCCESS;
    gpu->info.uuid = xstrdup(uuid);
    gpu->info.name = xstrdup(named ? name : "NVIDIA GPU");
    if (NVML_CALL(nvml, get_memory, gpu->nvml_device, &memory) == NVML_SUCCESS)
        gpu->info.memory = memory.total;
    return NVML_SUCCESS;
}

static bool add_instance_nodes(Nvml *nvml, GpuDevice *gpu, unsigned minor_number) {
    unsigned outer, inner;
    nvidia_add_card_node(&gpu->nodes, minor_number);
    return NVML_CALL(nvml, get_gpu_instance_id, gpu->nvml_device, &outer) == NVML_SUCCESS &&
           NVML_CALL(nvml, get_compute_instance_id, gpu->nvml_device, &inner) == NVML_SUCCESS &&
           nvidia_add_instance_nodes(&gpu->nodes, minor_number, outer, inner) >= 0;
}

/* `card` has no strings or nodes yet. An instance that could not be fenced would be open to every
 * task that has another on the same card, so then the whole card is left out. */
static void add_instances(Nvml *nvml, const GpuDevice *card, unsigned minor_number, GpuList *list,
                          Buffer *fault) {
    _cleanup_(gpu_list_clear) GpuList found = {0};
    unsigned most = 0;
    bool is_complete = true;
    (void)NVML_CALL(nvml, get_most_instances, card->nvml_device, &most);
    for (unsigned i = 0; i < most; i++) {
        GpuDevice gpu = *card;
        NvmlStatus status = NVML_CALL(nvml, get_instance, card->nvml_device, i, &gpu.nvml_device);
        if (status == NVML_ERROR_NOT_FOUND) /* the indices may have gaps */
            continue;
        gpu.is_instance = true;
        is_complete = is_complete && status == NVML_SUCCESS &&
                      describe(nvml, &gpu) == NVML_SUCCESS &&
                      add_instance_nodes(nvml, &gpu, minor_number);
        VECTOR_PUSH(&found, gpu);
    }
    if (found.n == 0 || !is_complete) {
        add_fault(fault, "NVIDIA GPU %u is in MIG mode, but %s", card->ordinal,
                  found.n == 0 ? "has no instances" : "its instances' nodes cannot be found");
        return;
    }
    for (size_t i = 0; i < found.n; i++)
        VECTOR_PUSH(list, found.items[i]);
    found.n = 0;
}

static NvmlStatus add_card(Nvml *nvml, unsigned index, GpuList *list, Buffer *fault) {
    GpuDevice gpu = {.vendor = GPU_NVIDIA, .ordinal = index};
    NvmlStatus status = nvml->get_device(index, &gpu.nvml_device);
    if (status != NVML_SUCCESS)
        return status;

    NvmlPci pci;
    unsigned minor_number, mode, pending;
    if (NVML_CALL(nvml, get_pci, gpu.nvml_device, &pci) == NVML_SUCCESS)
        snprintf(gpu.pci_address, sizeof(gpu.pci_address), "%04x:%02x:%02x.0", pci.domain, pci.bus,
                 pci.device);
    if (NVML_CALL(nvml, get_minor, gpu.nvml_device, &minor_number) != NVML_SUCCESS)
        minor_number = NO_MINOR; /* WSL has no nodes */
    if (NVML_CALL(nvml, get_mig_mode, gpu.nvml_device, &mode, &pending) == NVML_SUCCESS &&
        mode == NVML_DEVICE_MIG_ENABLE) {
        add_instances(nvml, &gpu, minor_number, list, fault);
        return NVML_SUCCESS;
    }

    status = describe(nvml, &gpu);
    if (status != NVML_SUCCESS)
        return status;
    /* The node is named by the minor number, which need not follow NVML's order or CUDA's. */
    if (minor_number != NO_MINOR)
        nvidia_add_card_node(&gpu.nodes, minor_number);
    gpu.info.is_exclusive =
        NVML_CALL(nvml, get_compute_mode, gpu.nvml_device, &mode) == NVML_SUCCESS &&
        mode == NVML_COMPUTEMODE_EXCLUSIVE_PROCESS;
    VECTOR_PUSH(list, gpu);
    return NVML_SUCCESS;
}

void nvml_discover(Nvml *nvml, GpuList *list, Buffer *fault) {
    unsigned count = 0;
    NvmlStatus status = nvml->get_count(&count);
    if (status != NVML_SUCCESS)
        add_fault(fault, "NVML cannot count the GPUs: %s", nvml->error_string(status));
    for (unsigned i = 0; status == NVML_SUCCESS && i < count; i++) {
        NvmlStatus own = add_card(nvml, i, list, fault);
        /* A container or a device filter hides cards in this way, on purpose. */
        if (own != NVML_SUCCESS && own != NVML_ERROR_NO_PERMISSION)
            add_fault(fault, "NVIDIA GPU %u is left out: %s", i, nvml->error_string(own));
    }
    if (fault->size > 0)
        buffer_puts(fault, "\nsee what nvidia-smi and the kernel's log say");
}

uint8_t nvml_distance(Nvml *nvml, const GpuDevice *a, const GpuDevice *b) {
    unsigned answer;
    if (NVML_CALL(nvml, get_p2p, a->nvml_device, b->nvml_device, NVML_P2P_CAPS_INDEX_NVLINK,
                  &answer) == NVML_SUCCESS &&
        answer == NVML_P2P_STATUS_OK)
        return 1;
    if (NVML_CALL(nvml, get_ancestor, a->nvml_device, b->nvml_device, &answer) == NVML_SUCCESS)
        return (uint8_t)(NVML_TOPOLOGY_SINGLE + MIN(answer, NVML_TOPOLOGY_SYSTEM));
    return 0;
}
