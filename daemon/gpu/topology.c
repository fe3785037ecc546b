#include "daemon/gpu/topology.h"

/* On NVML's scale, where the others are below 100. */
#define ACROSS_NODES (NVML_TOPOLOGY_SINGLE + NVML_TOPOLOGY_SYSTEM)
#define WITHIN_NODE (ACROSS_NODES - 10)
#define NO_PEERS 100

/* The text is like "0-15,32-47". */
static void parse_cores(const char *text, cpu_set_t *ret) {
    CPU_ZERO(ret);
    for (char *end; *text >= '0' && *text <= '9'; text = end + (*end == ',')) {
        unsigned long first = strtoul(text, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : first;
        for (unsigned long core = first; core <= last && core < CPU_SETSIZE; core++)
            CPU_SET(core, ret);
    }
}

static char *place_on_bus(const GpuDevice *gpu) {
    _cleanup_free_ char *link = xasprintf("%s" PCI_DEVICES "/%s", gpu_root(), gpu->pci_address);
    return *gpu->pci_address ? realpath(link, NULL) : NULL;
}

/* A device's real path in sysfs has a folder for its PCI root, and one for each bridge below. */
static unsigned count_shared_bridges(const GpuDevice *a, const GpuDevice *b) {
    _cleanup_free_ char *first = place_on_bus(a), *second = place_on_bus(b);
    const char *root = first && second ? strstr(first, "/devices/pci") : NULL;
    unsigned count = 0;
    for (size_t i = 0; root && first[i] && first[i] == second[i]; i++)
        count += first[i] == '/' && first + i > root + strlen("/devices");
    return count;
}

static uint8_t distance(Nvml *nvml, const GpuDevice *a, const GpuDevice *b) {
    if (a->is_instance || b->is_instance || a->vendor != b->vendor)
        return NO_PEERS;
    uint8_t known = nvml && a->vendor == GPU_NVIDIA ? nvml_distance(nvml, a, b) : 0;
    if (known > 0)
        return known;
    if (!CPU_EQUAL(&a->near_cores, &b->near_cores))
        return ACROSS_NODES;
    return (uint8_t)(WITHIN_NODE - 5 * MIN(count_shared_bridges(a, b), 8U));
}

void topology_measure(GpuList *gpus, Nvml *nvml) {
    for (size_t i = 0; i < gpus->n; i++) {
        GpuDevice *gpu = &gpus->items[i];
        _cleanup_free_ char *cores =
            gpu_read_file(PCI_DEVICES "/%s/local_cpulist", gpu->pci_address);
        parse_cores(cores, &gpu->near_cores);
        for (size_t k = 0; k < i; k++)
            gpu->info.distances[k] = gpus->items[k].info.distances[i] =
                distance(nvml, gpu, &gpus->items[k]);
    }
}
