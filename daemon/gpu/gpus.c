/* The discovered GPUs become the pool. If the settings name GPUs, those are the pool, and discovery
 * only fills in the details that they leave out. A GPU that is discovered but not in the pool is
 * denied to every task. */
#include "daemon/gpu/gpus.h"

#include <sys/sysmacros.h>

#include "base/units.h"
#include "daemon/gpu/drm.h"
#include "daemon/gpu/environment.h"
#include "daemon/gpu/filter.h"
#include "daemon/gpu/foreign.h"
#include "protocol/limits.h"

#define CACHED_FILTERS 32

typedef struct CachedFilter {
    uint64_t mask;
    int fd;
} CachedFilter;

struct Gpus {
    GpuList pool, withheld;
    Nvml *nvml;
    /* Loading a program takes far longer than starting a task; attaching one does not. */
    CachedFilter filters[CACHED_FILTERS];
    size_t n_loaded;
};

static bool has_any(const Gpus *gpus) {
    return gpus->pool.n + gpus->withheld.n > 0;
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
    bool has_card = false;
    for (size_t i = 0; i < gpus->withheld.n; i++)
        has_card = has_card || !gpus->withheld.items[i].integrated;
    for (size_t i = 0; i < gpus->withheld.n && gpus->pool.n < LIMIT_GPUS;)
        if (has_card && gpus->withheld.items[i].integrated)
            i++;
        else
            admit(gpus, i);
}

/* The discovered GPU that has one of the nodes, or else a new one. */
static GpuDevice *admit_by_nodes(Gpus *gpus, const DeviceList *nodes) {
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
    replace_text(&gpu->info.name, given->name);
    if (gpu->nvml_device && given->uuid && !streq(given->uuid, gpu->info.uuid))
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

    GpuDevice *gpu = admit_by_nodes(gpus, &nodes);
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

int gpus_new(const Settings *settings, Gpus **ret, Error *error) {
    Gpus *gpus = xnew(Gpus);
    if (settings->discover_gpus) {
        gpus->nvml = nvml_open();
        if (gpus->nvml)
            nvml_discover(gpus->nvml, &gpus->withheld);
        drm_discover(&gpus->withheld);
        for (size_t i = 0; i < gpus->withheld.n; i++)
            drm_complete(&gpus->withheld.items[i]);
    }

    if (settings->gpus.n == 0)
        admit_discovered(gpus);
    for (size_t i = 0; i < settings->gpus.n; i++) {
        int r = admit_configured(gpus, &settings->gpus.items[i], error);
        if (r < 0) {
            error_prefix(error, "[gpu.%s] in the settings: ", settings->gpus.items[i].name);
            gpus_free(gpus);
            return r;
        }
    }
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
    nvml_close(gpus->nvml);
    free(gpus);
}

size_t gpus_count(const Gpus *gpus) {
    return gpus->pool.n;
}

const GpuInfo *gpus_get(const Gpus *gpus, size_t index) {
    assert(index < gpus->pool.n);
    return &gpus->pool.items[index].info;
}

uint64_t gpus_probe_foreign(Gpus *gpus, const char *tasks_path) {
    return foreign_probe(&gpus->pool, gpus->nvml, tasks_path);
}

bool gpus_can_confine(Gpus *gpus, int cgroup_fd) {
    /* Under WSL, all GPUs are behind one node. */
    for (size_t i = 0; i < gpus->pool.n; i++)
        if (gpus->pool.items[i].nodes.n == 0)
            return false;
    return has_any(gpus) && device_filter_works(cgroup_fd);
}

/* A node that several GPUs list is open to whoever has one of them. */
static void deny_nodes(const Gpus *gpus, uint64_t mask, const GpuList *list, DeviceList *denied) {
    for (size_t i = 0; i < list->n; i++)
        for (size_t k = 0; k < list->items[i].nodes.n; k++) {
            dev_t node = list->items[i].nodes.items[k];
            bool given = false;
            for (size_t g = 0; g < gpus->pool.n && !given; g++)
                given = in_mask(mask, g) && device_list_has(&gpus->pool.items[g].nodes, node);
            if (!given)
                device_list_add(denied, node);
        }
}

/* Returns the filter for this set of GPUs. The cache owns the descriptor. */
static int filter_for(Gpus *gpus, uint64_t mask) {
    for (size_t i = 0; i < MIN(gpus->n_loaded, CACHED_FILTERS); i++)
        if (gpus->filters[i].mask == mask)
            return gpus->filters[i].fd;

    _cleanup_vector_ DeviceList denied = {0};
    deny_nodes(gpus, mask, &gpus->pool, &denied);
    deny_nodes(gpus, mask, &gpus->withheld, &denied);
    int fd = device_filter_load(&denied);
    if (fd < 0)
        return fd;

    CachedFilter *slot = &gpus->filters[gpus->n_loaded % CACHED_FILTERS];
    if (gpus->n_loaded++ >= CACHED_FILTERS)
        close(slot->fd);
    *slot = (CachedFilter){mask, fd};
    return fd;
}

int gpus_confine(Gpus *gpus, int cgroup_fd, uint64_t mask, unsigned share) {
    if (!has_any(gpus))
        return 0;
    int fd = filter_for(gpus, mask);
    int r = fd < 0 ? fd : device_filter_attach(fd, cgroup_fd);
    for (size_t i = 0; i < gpus->pool.n && r >= 0; i++)
        if (in_mask(mask, i) && share > 0 && share < MILLI)
            r = drm_limit_memory(&gpus->pool.items[i], cgroup_fd, share);
    return r;
}

bool gpus_own_variable(const Gpus *gpus, const char *assignment) {
    return has_any(gpus) && environment_decides(assignment);
}

void gpus_add_environment(const Gpus *gpus, uint64_t mask, bool confined, Buffer *list) {
    if (has_any(gpus))
        environment_add(&gpus->pool, mask, confined, list);
}
