/* The discovered GPUs become the pool. If the settings name GPUs, those are the pool, and discovery
 * only fills in the details that they leave out. A GPU that is discovered but not in the pool is
 * denied to every task, and so is an NVIDIA card that could not be discovered. */
#include "daemon/gpu/gpus.h"

#include <sys/sysmacros.h>

#include "cgroup/limits.h"
#include "daemon/gpu/drm.h"
#include "daemon/gpu/environment.h"
#include "daemon/gpu/filter.h"
#include "daemon/gpu/nvidia-nodes.h"
#include "daemon/gpu/topology.h"

static bool has_any(const Gpus *gpus) {
    return gpus->pool.n + gpus->withheld.n > 0 || gpus->fault;
}

/* Moves a discovered GPU into the pool. */
static GpuDevice *admit(Gpus *gpus, size_t index) {
    GpuList *from = &gpus->withheld;
    VECTOR_PUSH(&gpus->pool, from->items[index]);
    from->n--;
    memmove(&from->items[index], &from->items[index + 1], (from->n - index) * sizeof(GpuDevice));
    return &gpus->pool.items[gpus->pool.n - 1];
}

/* Leaves integrated GPUs out if there is a discrete one, as that is what a task asks for. */
static void admit_discovered(Gpus *gpus) {
    bool has_card = gpus->fault != NULL;
    for (size_t i = 0; i < gpus->withheld.n; i++)
        has_card = has_card || !gpus->withheld.items[i].integrated;
    for (size_t i = 0; i < gpus->withheld.n && gpus->pool.n < LIMIT_GPUS;)
        if (has_card && gpus->withheld.items[i].integrated)
            i++;
        else
            admit(gpus, i);
}

/* The discovered GPU that has one of the nodes, or else a new one. The MIG instances of a card all
 * have its node, so the UUID, which may be NULL, tells them apart. */
static GpuDevice *admit_by_nodes(Gpus *gpus, const DeviceList *nodes, const char *uuid) {
    const GpuDevice *named = uuid ? gpu_list_find(&gpus->withheld, uuid) : NULL;
    if (named && named->is_instance)
        return admit(gpus, (size_t)(named - gpus->withheld.items));
    for (size_t i = 0; i < gpus->withheld.n; i++)
        for (size_t k = 0; k < nodes->n; k++)
            if (device_list_has(&gpus->withheld.items[i].nodes, nodes->items[k]))
                return admit(gpus, i);
    VECTOR_PUSH(&gpus->pool, (GpuDevice){.vendor = GPU_OTHER});
    return &gpus->pool.items[gpus->pool.n - 1];
}

static void replace_text(const char **field, const char *text) {
    free((char *)*field);
    *field = xstrdup(text);
}

static int name_gpu(GpuDevice *gpu, const GpuSettings *given, Error *error) {
    gpu->info.model = TAKE(gpu->info.name, xstrdup(given->name));
    gpu->has_given_uuid = given->uuid != NULL;
    if (gpu->vendor == GPU_NVIDIA && given->uuid && !streq(given->uuid, gpu->info.uuid))
        return error_set(error, ERROR_INVALID, "its devices belong to %s, not to %s",
                         gpu->info.uuid, given->uuid);
    if (given->uuid)
        replace_text(&gpu->info.uuid, given->uuid);
    if (gpu->info.uuid)
        return 0;

    for (size_t i = 0; i < gpu->nodes.n; i++)
        if (major(gpu->nodes.items[i]) == NVIDIA_MAJOR)
            return error_set(error, ERROR_INVALID,
                             "CUDA needs its 'uuid', which `nvidia-smi -L` prints");
    replace_text(&gpu->info.uuid, given->name);
    return 0;
}

static int admit_configured(Gpus *gpus, const GpuSettings *given, Error *error) {
    _cleanup_vector_ DeviceList nodes = {0};
    STRING_LIST_FOREACH (path, string_list_of(&given->devices)) {
        int r = device_list_add_path(&nodes, path);
        if (r == -ENODEV)
            return error_set(error, ERROR_INVALID, "%s is not a character device", path);
        if (r < 0)
            return error_set_errno(error, r, "cannot find %s", path);
    }

    GpuDevice *gpu = admit_by_nodes(gpus, &nodes, given->uuid);
    for (size_t i = 0; i < nodes.n; i++)
        device_list_add(&gpu->nodes, nodes.items[i]);
    gpu->info.memory = given->memory ?: gpu->info.memory;
    int r = name_gpu(gpu, given, error);
    if (r < 0)
        return r;

    for (const GpuDevice *other = gpus->pool.items; other < gpu; other++)
        if (streq(other->info.uuid, gpu->info.uuid))
            return error_set(error, ERROR_INVALID, "[gpu.%s] has the same uuid", other->info.name);
    return 0;
}

/* Whether a GPU of the settings is one that NVML has failed to find, and so has to wait for it. */
static bool awaits_nvml(const Gpus *gpus, const GpuSettings *given) {
    _cleanup_vector_ DeviceList nodes = {0};
    bool is_nvidia = false;
    STRING_LIST_FOREACH (path, string_list_of(&given->devices)) {
        is_nvidia |= startswith(basename(path), "nvidia") != NULL;
        (void)device_list_add_path(&nodes, path);
    }
    for (size_t i = 0; i < gpus->withheld.n; i++)
        for (size_t k = 0; k < nodes.n; k++)
            is_nvidia &= !device_list_has(&gpus->withheld.items[i].nodes, nodes.items[k]);
    return gpus->fault && is_nvidia && !given->uuid;
}

static Nvml *discover(Gpus *gpus) {
    _cleanup_buffer_ Buffer fault = {0};
    Nvml *nvml = nvml_open(&fault);
    if (nvml)
        nvml_discover(nvml, &gpus->withheld, &fault);
    gpus->fault = fault.size > 0 ? xstrdup(fault.data) : NULL;
    gpus->uses_nvml = gpus->withheld.n > 0 || gpus->fault;
    gpus->has_driver_limits = nvml && nvml->set_memory_limits;
    if (gpus->uses_nvml)
        nvidia_add_all_nodes(&gpus->always_denied);

    drm_discover(&gpus->withheld);
    for (size_t i = 0; i < gpus->withheld.n; i++)
        drm_complete(&gpus->withheld.items[i]);
    return nvml;
}

int gpus_new(const Settings *settings, Gpus **ret, Error *error) {
    Gpus *gpus = xnew(Gpus);
    gpus->settings = settings;
    _cleanup_(nvml_closep) Nvml *nvml = settings->discover_gpus ? discover(gpus) : NULL;

    if (settings->gpus.n == 0)
        admit_discovered(gpus);
    for (size_t i = 0; i < settings->gpus.n; i++) {
        const GpuSettings *given = &settings->gpus.items[i];
        int r = awaits_nvml(gpus, given) ? 0 : admit_configured(gpus, given, error);
        if (r < 0) {
            error_prefix(error, "[gpu.%s] in the settings: ", given->name);
            gpus_free(gpus);
            return r;
        }
    }
    topology_measure(&gpus->pool, nvml);
    *ret = gpus;
    return 0;
}

void gpus_free(Gpus *gpus) {
    if (!gpus)
        return;
    for (size_t i = 0; i < MIN(gpus->n_loaded, CACHED_FILTERS); i++)
        close(gpus->filters[i].fd);
    gpu_list_clear(&gpus->pool);
    gpu_list_clear(&gpus->withheld);
    free(gpus->always_denied.items);
    free(gpus->fault);
    free(gpus);
}

size_t gpus_count(const Gpus *gpus) {
    return gpus->pool.n;
}

const GpuInfo *gpus_get(const Gpus *gpus, size_t index) {
    assert(index < gpus->pool.n);
    return &gpus->pool.items[index].info;
}

const char *gpus_fault(const Gpus *gpus) {
    return gpus->fault;
}

void gpus_note_faulty(Gpus *gpus, bool any) {
    gpus->has_faulty_gpu = any;
}

void gpus_near_cores(const Gpus *gpus, uint64_t mask, cpu_set_t *ret) {
    CPU_ZERO(ret);
    for (size_t i = 0; i < gpus->pool.n; i++)
        if (in_mask(mask, i))
            CPU_OR(ret, ret, &gpus->pool.items[i].near_cores);
}

Enforcement gpus_memory_means(const Gpus *gpus, size_t index, const unsigned *controllers) {
    const GpuDevice *gpu = &gpus->pool.items[index];
    if (gpu->info.memory == 0 || gpu->vendor == GPU_OTHER || gpu->integrated)
        return ENFORCED_NONE;
    if (!controllers)
        return ENFORCED_SAMPLED;
    bool has_dmem = controllers_have(*controllers, CONTROLLER_DMEM);
    if (gpu->vendor == GPU_NVIDIA && gpus->has_driver_limits && !gpu->is_instance && geteuid() == 0)
        return ENFORCED_DRIVER;
    return gpu->regions.n > 0 && has_dmem ? ENFORCED_DMEM : ENFORCED_SAMPLED;
}

const char *gpus_memory_remedy(const Gpus *gpus, size_t index) {
    const GpuDevice *gpu = &gpus->pool.items[index];
    if (gpus_memory_means(gpus, index, NULL) == ENFORCED_NONE)
        return "its driver does not report memory: have programs keep to their shares";
    if (gpu->is_instance)
        return "the driver has no limit within a MIG instance: give tasks whole instances";
    if (gpu->vendor == GPU_NVIDIA)
        return gpus->has_driver_limits ? "the driver's limit takes root: use the shared service"
                                       : "the driver's limit takes version 615 of it, and root";
    return gpu->regions.n > 0 ? "add dmem to cgroup.subtree_control of each cgroup above the "
                                "scheduler's, which systemd does not do"
                              : "the dmem controller takes Linux 6.14, with amdgpu or xe";
}

int gpus_limit_by_dmem(const Gpus *gpus, size_t index, int cgroup_fd, uint64_t bytes) {
    return drm_limit_memory(&gpus->pool.items[index], cgroup_fd, bytes);
}

bool gpus_can_confine(Gpus *gpus, int cgroup_fd) {
    /* Under WSL, all GPUs are behind one node. */
    for (size_t i = 0; i < gpus->pool.n; i++)
        if (gpus->pool.items[i].nodes.n == 0)
            return false;
    return has_any(gpus) && device_filter_works(cgroup_fd);
}

/* A node that several GPUs list is open to whoever has one of them. */
static void deny_nodes(const Gpus *gpus, uint64_t mask, const DeviceList *nodes,
                       DeviceList *denied) {
    for (size_t k = 0; k < nodes->n; k++) {
        bool given = false;
        for (size_t g = 0; g < gpus->pool.n && !given; g++)
            given =
                in_mask(mask, g) && device_list_has(&gpus->pool.items[g].nodes, nodes->items[k]);
        if (!given)
            device_list_add(denied, nodes->items[k]);
    }
}

/* Returns the filter for this set of GPUs. The cache owns the descriptor. */
static int filter_for(Gpus *gpus, uint64_t mask) {
    for (size_t i = 0; i < MIN(gpus->n_loaded, CACHED_FILTERS); i++)
        if (gpus->filters[i].mask == mask)
            return gpus->filters[i].fd;

    _cleanup_vector_ DeviceList denied = {0};
    deny_nodes(gpus, mask, &gpus->always_denied, &denied);
    for (size_t i = 0; i < gpus->pool.n; i++)
        deny_nodes(gpus, mask, &gpus->pool.items[i].nodes, &denied);
    for (size_t i = 0; i < gpus->withheld.n; i++)
        deny_nodes(gpus, mask, &gpus->withheld.items[i].nodes, &denied);
    int fd = device_filter_load(&denied);
    if (fd < 0)
        return fd;

    CachedFilter *slot = &gpus->filters[gpus->n_loaded % CACHED_FILTERS];
    if (gpus->n_loaded++ >= CACHED_FILTERS)
        close(slot->fd);
    *slot = (CachedFilter){mask, fd};
    return fd;
}

int gpus_confine(Gpus *gpus, int cgroup_fd, uint64_t mask) {
    if (!has_any(gpus))
        return 0;
    int fd = filter_for(gpus, mask);
    return fd < 0 ? fd : device_filter_attach(fd, cgroup_fd);
}

bool gpus_own_variable(const Gpus *gpus, const char *assignment) {
    return has_any(gpus) && environment_decides(assignment);
}

void gpus_add_environment(const Gpus *gpus, uint64_t mask, bool confined, Buffer *list) {
    if (has_any(gpus))
        environment_add(gpus, mask, mask, confined, list);
}

void gpus_add_environment_for_some(const Gpus *gpus, uint64_t mask, uint64_t positions,
                                   bool confined, Buffer *list) {
    uint64_t named = 0;
    for (uint64_t rest = mask; rest != 0; rest &= rest - 1, positions >>= 1)
        named |= positions & 1 ? rest & -rest : 0;
    if (has_any(gpus))
        environment_add(gpus, mask, named, confined, list);
}
