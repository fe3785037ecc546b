/* Stands in for NVIDIA's management library, with the behaviour and the errors that its manual
 * gives. Files in the folder $CGSCHED_GPU_ROOT/nvml describe the machine, and are read at each
 * call:
 *
 *     N               card number N: "UUID MINOR MEBIBYTES BUS"; with 0 it does not report memory
 *     N.name          its model
 *     N.pids          a line "PID [MEBIBYTES [LOAD]]" for each process that computes on it
 *     N.load          its load; without this, that of its processes
 *     N.mode          its compute mode
 *     N.switch        cards with the same number here share a PCI switch
 *     N.nvlink        likewise, for NVLink
 *     N.lost          it has fallen off the bus
 *     N.error         the status that every call about it returns
 *     N.bad-row       remapping a row of its memory has failed
 *     N.mig           it is in MIG mode
 *     N.mig-M         its instance at index M: "UUID GPU-INSTANCE MEBIBYTES COMPUTE-INSTANCE",
 *                     with a .name and .pids of its own
 *     init-error      the status that nvmlInit returns
 *     delay           the milliseconds that nvmlInit and each listing of processes take
 *     driver          the driver's major version: 580 by default; 535 has larger records, and from
 *                     615 on it limits memory
 *     no-process-load the cards have no load for each process
 *     no-limits       the cards refuse memory limits
 *
 * It writes `open-PID` while a process has it open, and a line "UUID FOLDER SOFT HARD" to `limits`
 * for each memory limit. */
#include <limits.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/macro.h"
#include "daemon/gpu/nvml-abi.h"

#define MOST_CARDS 70
#define MOST_INSTANCES 7
#define MOST_PROCESSES 256
/* Above every real pid. It stands for a process in another pid namespace. */
#define HIDDEN_PID 99999999

DEFINE_CLEANUP(FILE *, fclose)

typedef struct Device {
    char file[32], uuid[NVML_TEXT_SIZE];
    unsigned long minor, mebibytes, bus; /* for an instance, the first and last are its ids */
    struct Device *card;                 /* itself, unless it is an instance */
} Device;

typedef struct Process {
    unsigned pid, load;
    unsigned long long memory;
} Process;

static Device cards[MOST_CARDS], instances[MOST_CARDS][MOST_INSTANCES];
static unsigned n_cards, n_openings;

static void make_path(char *path, const char *name, const char *suffix) {
    snprintf(path, PATH_MAX, "%s/nvml/%s%s", getenv("CGSCHED_GPU_ROOT") ?: "", name, suffix);
}

static FILE *open_file(const char *name, const char *suffix, const char *mode) {
    char path[PATH_MAX];
    make_path(path, name, suffix);
    return fopen(path, mode);
}

static bool read_line(const char *name, const char *suffix, char *line, unsigned size) {
    _cleanup_(fclosep) FILE *file = open_file(name, suffix, "re");
    if (file && !fgets(line, (int)size, file))
        *line = '\0';
    if (file)
        line[strcspn(line, "\n")] = '\0';
    return file != NULL;
}

/* An empty file is 1. */
static unsigned read_number(const char *name, const char *suffix, unsigned fallback) {
    char line[32];
    if (!read_line(name, suffix, line, sizeof(line)))
        return fallback;
    return *line ? (unsigned)strtoul(line, NULL, 10) : 1;
}

static void take_time(void) {
    usleep(1000 * read_number("delay", "", 0));
}

static bool load_device(Device *device, Device *card) {
    char line[NVML_TEXT_SIZE], *rest = line;
    if (!read_line(device->file, "", line, sizeof(line)))
        return false;
    snprintf(device->uuid, sizeof(device->uuid), "%s", strsep(&rest, " "));
    assert(rest);
    device->minor = strtoul(rest, &rest, 10);
    device->mebibytes = strtoul(rest, &rest, 10);
    device->bus = strtoul(rest, &rest, 16);
    device->card = card;
    return true;
}

static void mark_open(bool is_open) {
    char pid[16], path[PATH_MAX];
    snprintf(pid, sizeof(pid), "%d", getpid());
    make_path(path, "open-", pid);
    _cleanup_(fclosep) FILE *file = is_open ? fopen(path, "we") : NULL;
    if (!file)
        unlink(path);
}

NvmlStatus nvmlInit_v2(void) {
    take_time();
    NvmlStatus status = read_number("init-error", "", NVML_SUCCESS);
    if (status != NVML_SUCCESS)
        return status;
    for (n_cards = 0; n_cards < MOST_CARDS; n_cards++) {
        snprintf(cards[n_cards].file, sizeof(cards->file), "%u", n_cards);
        if (!load_device(&cards[n_cards], &cards[n_cards]))
            break;
    }
    if (n_cards == 0)
        return NVML_ERROR_DRIVER_NOT_LOADED;
    n_openings++;
    mark_open(true);
    return NVML_SUCCESS;
}

NvmlStatus nvmlShutdown(void) {
    if (n_openings == 0)
        return NVML_ERROR_UNINITIALIZED;
    mark_open(--n_openings > 0);
    return NVML_SUCCESS;
}

const char *nvmlErrorString(NvmlStatus status) {
    switch (status) {
    case NVML_ERROR_NOT_SUPPORTED:
        return "Not Supported";
    case NVML_ERROR_NO_PERMISSION:
        return "Insufficient Permissions";
    case NVML_ERROR_DRIVER_NOT_LOADED:
        return "Driver Not Loaded";
    case NVML_ERROR_GPU_IS_LOST:
        return "GPU is lost";
    case NVML_ERROR_RESET_REQUIRED:
        return "GPU requires reset";
    case NVML_ERROR_LIB_RM_VERSION_MISMATCH:
        return "Driver/library version mismatch";
    default:
        return "Unknown Error";
    }
}

static NvmlStatus status_of(const Device *device) {
    if (n_openings == 0)
        return NVML_ERROR_UNINITIALIZED;
    if (!device)
        return NVML_ERROR_INVALID_ARGUMENT;
    if (read_number(device->card->file, ".lost", 0))
        return NVML_ERROR_GPU_IS_LOST;
    return read_number(device->card->file, ".error", NVML_SUCCESS);
}

static bool is_instance(const Device *device) {
    return device->card != device;
}

static bool uses_mig(const Device *device) {
    return read_number(device->card->file, ".mig", 0) != 0;
}

/* Returns from the caller unless the device is well. Declares `own`, which is that device. */
#define REQUIRE(device)                                                                            \
    const Device *own = device;                                                                    \
    NvmlStatus health = status_of(own);                                                            \
    if (health != NVML_SUCCESS)                                                                    \
    return health

static NvmlStatus give(bool is_supported, unsigned value, unsigned *ret) {
    if (is_supported)
        *ret = value;
    return is_supported ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

static NvmlStatus give_text(const char *value, char *text, unsigned size) {
    return (unsigned)snprintf(text, size, "%s", value) < size ? NVML_SUCCESS
                                                              : NVML_ERROR_INSUFFICIENT_SIZE;
}

NvmlStatus nvmlDeviceGetCount_v2(unsigned *ret) {
    return n_openings > 0 ? give(true, n_cards, ret) : NVML_ERROR_UNINITIALIZED;
}

NvmlStatus nvmlDeviceGetHandleByIndex_v2(unsigned index, void **ret) {
    *ret = index < n_cards ? &cards[index] : NULL;
    return status_of(*ret);
}

NvmlStatus nvmlDeviceGetUUID(void *device, char *text, unsigned size) {
    REQUIRE(device);
    return give_text(own->uuid, text, size);
}

NvmlStatus nvmlDeviceGetName(void *device, char *text, unsigned size) {
    char name[NVML_TEXT_SIZE] = "Stand-in GPU";
    REQUIRE(device);
    read_line(own->file, ".name", name, sizeof(name));
    return give_text(name, text, size);
}

NvmlStatus nvmlDeviceGetMinorNumber(void *device, unsigned *ret) {
    REQUIRE(device);
    return give(!is_instance(own), (unsigned)own->minor, ret);
}

NvmlStatus nvmlDeviceGetPciInfo_v3(void *device, NvmlPci *ret) {
    REQUIRE(device);
    *ret = (NvmlPci){.bus = (unsigned)own->card->bus};
    return NVML_SUCCESS;
}

/* The driver forgets a process when it ends. */
static unsigned list_processes(const Device *device, Process *processes) {
    _cleanup_(fclosep) FILE *file = open_file(device->file, ".pids", "re");
    unsigned n = 0;
    for (char line[64], *rest; file && n < MOST_PROCESSES && fgets(line, sizeof(line), file);) {
        Process process = {(unsigned)strtoul(line, &rest, 10), 0, NVML_MEMORY_UNKNOWN};
        if (*rest == ' ')
            process.memory = strtoull(rest, &rest, 10) << 20;
        process.load = (unsigned)strtoul(rest, NULL, 10);
        if (process.pid == HIDDEN_PID ||
            (process.pid > 0 && (kill((pid_t)process.pid, 0) == 0 || errno == EPERM)))
            processes[n++] = process;
    }
    return n;
}

NvmlStatus nvmlDeviceGetMemoryInfo(void *device, NvmlMemory *ret) {
    Process processes[MOST_PROCESSES];
    REQUIRE(device);
    *ret = (NvmlMemory){.total = (uint64_t)own->mebibytes << 20};
    for (unsigned i = list_processes(own, processes); i-- > 0;)
        ret->used += processes[i].memory == NVML_MEMORY_UNKNOWN ? 0 : processes[i].memory;
    ret->free = saturating_sub(ret->total, ret->used);
    return ret->total > 0 ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

static NvmlStatus give_processes(void *device, unsigned *count, void *records, size_t size) {
    Process processes[MOST_PROCESSES];
    take_time();
    REQUIRE(device);
    unsigned room = TAKE(*count, list_processes(own, processes));
    if (*count > room)
        return NVML_ERROR_INSUFFICIENT_SIZE;
    for (unsigned i = 0; i < *count; i++) {
        NvmlProcess record = {processes[i].pid, processes[i].memory, UINT_MAX, UINT_MAX};
        memcpy(memset((char *)records + i * size, 0, size), &record, sizeof(record));
    }
    return NVML_SUCCESS;
}

NvmlStatus nvmlDeviceGetComputeRunningProcesses_v2(void *device, unsigned *count,
                                                   NvmlProcess *processes) {
    return give_processes(device, count, processes, sizeof(NvmlProcess));
}

NvmlStatus nvmlDeviceGetComputeRunningProcesses_v3(void *device, unsigned *count,
                                                   NvmlProcess *processes) {
    return give_processes(device, count, processes,
                          sizeof(NvmlProcess) + (read_number("driver", "", 0) == 535 ? 8 : 0));
}

NvmlStatus nvmlDeviceGetUtilizationRates(void *device, NvmlLoad *ret) {
    Process processes[MOST_PROCESSES];
    REQUIRE(device);
    unsigned sum = 0;
    for (unsigned i = list_processes(own, processes); i-- > 0;)
        sum += processes[i].load;
    ret->memory = 0;
    return give(!uses_mig(own), read_number(own->file, ".load", MIN(sum, 100U)), &ret->gpu);
}

/* It has samples only of the processes that were busy. */
NvmlStatus nvmlDeviceGetProcessUtilization(void *device, NvmlProcessLoad *loads, unsigned *count,
                                           unsigned long long since) {
    Process processes[MOST_PROCESSES];
    REQUIRE(device);
    if (uses_mig(own) || read_number("no-process-load", "", 0))
        return NVML_ERROR_NOT_SUPPORTED;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    unsigned long long at = (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
    unsigned room = loads ? *count : 0;
    *count = 0;
    for (unsigned i = list_processes(own, processes); at > since && i-- > 0;)
        if (processes[i].load > 0 && (*count)++ < room)
            loads[*count - 1] = (NvmlProcessLoad){processes[i].pid, at, processes[i].load, 0, 0, 0};
    if (*count == 0)
        return NVML_ERROR_NOT_FOUND;
    return *count > room ? NVML_ERROR_INSUFFICIENT_SIZE : NVML_SUCCESS;
}

NvmlStatus nvmlDeviceGetComputeMode(void *device, unsigned *ret) {
    REQUIRE(device);
    return give(!is_instance(own), read_number(own->file, ".mode", NVML_COMPUTEMODE_DEFAULT), ret);
}

NvmlStatus nvmlDeviceGetRemappedRows(void *device, unsigned *ret_correctable,
                                     unsigned *ret_uncorrectable, unsigned *ret_pending,
                                     unsigned *ret_failed) {
    REQUIRE(device);
    *ret_correctable = *ret_uncorrectable = *ret_pending = 0;
    return give(!uses_mig(own), read_number(own->file, ".bad-row", 0), ret_failed);
}

/* Cards that remap rows do not retire pages. */
NvmlStatus nvmlDeviceGetRetiredPagesPendingStatus(void *device, unsigned *ret) {
    REQUIRE(device);
    return give(false, 0, ret);
}

NvmlStatus nvmlDeviceGetMigMode(void *device, unsigned *ret, unsigned *ret_pending) {
    REQUIRE(device);
    *ret_pending = uses_mig(own);
    return give(!is_instance(own), *ret_pending, ret);
}

NvmlStatus nvmlDeviceGetMaxMigDeviceCount(void *device, unsigned *ret) {
    REQUIRE(device);
    return give(true, uses_mig(own) ? MOST_INSTANCES : 0, ret);
}

NvmlStatus nvmlDeviceGetMigDeviceHandleByIndex(void *device, unsigned index, void **ret) {
    REQUIRE(device);
    if (index >= MOST_INSTANCES || is_instance(own))
        return NVML_ERROR_INVALID_ARGUMENT;
    Device *instance = *ret = &instances[own - cards][index];
    snprintf(instance->file, sizeof(instance->file), "%u.mig-%u", (unsigned)(own - cards), index);
    return load_device(instance, device) ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}

NvmlStatus nvmlDeviceGetGpuInstanceId(void *device, unsigned *ret) {
    REQUIRE(device);
    return give(is_instance(own), (unsigned)own->minor, ret);
}

NvmlStatus nvmlDeviceGetComputeInstanceId(void *device, unsigned *ret) {
    REQUIRE(device);
    return give(is_instance(own), (unsigned)own->bus, ret);
}

static bool have_same(const Device *a, const Device *b, const char *suffix) {
    unsigned number = read_number(a->file, suffix, UINT_MAX);
    return number != UINT_MAX && number == read_number(b->file, suffix, UINT_MAX);
}

NvmlStatus nvmlDeviceGetTopologyCommonAncestor(void *device, void *other, unsigned *ret) {
    REQUIRE(device);
    return give(
        true, have_same(own, other, ".switch") ? NVML_TOPOLOGY_SINGLE : NVML_TOPOLOGY_SYSTEM, ret);
}

NvmlStatus nvmlDeviceGetP2PStatus(void *device, void *other, unsigned kind, unsigned *ret) {
    REQUIRE(device);
    bool is_linked = kind == NVML_P2P_CAPS_INDEX_NVLINK && have_same(own, other, ".nvlink");
    return give(true, is_linked ? NVML_P2P_STATUS_OK : NVML_P2P_STATUS_NOT_SUPPORTED, ret);
}

static NvmlStatus set_memory_limits(void *device, NvmlMemoryLimits *limits) {
    REQUIRE(device);
    if (geteuid() != 0)
        return NVML_ERROR_NO_PERMISSION;
    if (uses_mig(own) || read_number("no-limits", "", 0))
        return NVML_ERROR_NOT_SUPPORTED;
    if (access(limits->cgroup_folder, F_OK) < 0 || limits->soft > limits->hard)
        return NVML_ERROR_INVALID_ARGUMENT;
    _cleanup_(fclosep) FILE *file = open_file("limits", "", "ae");
    if (!file)
        return NVML_ERROR_UNKNOWN;
    fprintf(file, "%s %s %llu %llu\n", own->uuid, limits->cgroup_folder, limits->soft,
            limits->hard);
    return NVML_SUCCESS;
}

/* An older driver lacks the symbol, and dlsym() gives what this returns. */
static __attribute__((used)) typeof(set_memory_limits) *resolve_set_memory_limits(void) {
    return read_number("driver", "", 0) >= 615 ? set_memory_limits : NULL;
}

NvmlStatus nvmlDeviceSetMemoryLimits_v1(void *device, NvmlMemoryLimits *limits)
    __attribute__((ifunc("resolve_set_memory_limits")));
