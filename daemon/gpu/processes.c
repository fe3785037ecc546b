#include "daemon/gpu/processes.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/file.h"
#include "base/text.h"

DEFINE_CLEANUP(DIR *, closedir)

/* As in /proc/PID/comm, which has 15 bytes. */
static const char *const display_servers[] = {
    "Xorg",           "X",        "Xwayland",  "gnome-shell",     "gnome-remote-de",
    "kwin_wayland",   "kwin_x11", "sway",      "weston",          "Hyprland",
    "systemd-logind", "systemd",  "plymouthd", "nvidia-persiste", NULL,
};
static const char *const window_libraries[] = {"/libX11.so", "/libwayland-", NULL};
static const char *const compute_libraries[] = {
    "/libhsa-runtime", "/libze_intel_gpu", "/libigdrcl", "/libRusticlOpenCL", "/libcuda.so", NULL,
};

static int read_process_file(pid_t pid, const char *name, Buffer *out) {
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/%s", pid, name);
    return file_read_at(AT_FDCWD, path, 64 << 20, out);
}

static bool mentions_any(const char *text, const char *const *words) {
    for (; *words; words++)
        if (strstr(text, *words))
            return true;
    return false;
}

static bool only_draws(pid_t pid) {
    _cleanup_buffer_ Buffer maps = {0};
    return read_process_file(pid, "maps", &maps) >= 0 &&
           mentions_any(buffer_string(&maps), window_libraries) &&
           !mentions_any(buffer_string(&maps), compute_libraries);
}

bool process_identify(GpuProcess *process, const Proctrack *proctrack, bool may_only_draw) {
    _cleanup_buffer_ Buffer name = {0}, status = {0};
    const char *uid;
    if (proctrack &&
        proctrack_find_attempt(proctrack, process->pid, &process->task, &process->attempt) >= 0)
        return true;
    process->task = 0;
    if (read_process_file(process->pid, "comm", &name) < 0 ||
        read_process_file(process->pid, "status", &status) < 0 ||
        !(uid = strstr(buffer_string(&status), "\nUid:")))
        return false;

    buffer_truncate(&name, strcspn(buffer_string(&name), "\n"));
    snprintf(process->name, sizeof(process->name), "%s", name.size > 0 ? name.data : "?");
    process->uid = (uid_t)strtoul(uid + strlen("\nUid:"), NULL, 10);
    process->is_desktop = text_index(display_servers, process->name) >= 0 ||
                          (may_only_draw && only_draws(process->pid));
    return true;
}

/* The one GPU that has this node, or -1. A node that several share, such as /dev/kfd, does not say
 * which of them is in use. */
static int owner_of(const GpuList *gpus, dev_t node) {
    int owner = -1;
    for (size_t i = 0; i < gpus->n; i++) {
        if (!device_list_has(&gpus->items[i].nodes, node))
            continue;
        if (owner >= 0 || gpus->items[i].vendor == GPU_NVIDIA)
            return -1;
        owner = (int)i;
    }
    return owner;
}

typedef struct Scan {
    const GpuList *gpus;
    const DrmClients *before;
    DrmClients now;
    GpuReading *readings;
} Scan;

/* A client, which is one opening of the node, counts for the first process that it is found in. */
static void add_holder(Scan *scan, size_t gpu, pid_t pid, const char *fd_name) {
    __auto_type processes = &scan->readings[gpu].processes;
    if (processes->n == 0 || processes->items[processes->n - 1].pid != pid)
        VECTOR_PUSH(processes, (GpuProcess){pid, GPU_UNKNOWN, GPU_UNKNOWN, .task = 0});
    GpuProcess *process = &processes->items[processes->n - 1];

    _cleanup_free_ char *name = xasprintf("fdinfo/%s", fd_name);
    _cleanup_buffer_ Buffer text = {0};
    DrmClient client;
    if (read_process_file(pid, name, &text) < 0 ||
        !drm_client_parse(buffer_string(&text), clock_now(CLOCK_MONOTONIC), &client))
        return;
    client.gpu = gpu;
    bool is_counted = drm_clients_find(&scan->now, &client) != NULL;
    if (client.memory != GPU_UNKNOWN)
        process->memory = MAX(process->memory, 0) + (is_counted ? 0 : client.memory);
    /* ROCm's queues bypass the engines whose time amdgpu reports. */
    int load = scan->gpus->items[gpu].vendor == GPU_AMD
                   ? GPU_UNKNOWN
                   : drm_client_load(&client, drm_clients_find(scan->before, &client));
    if (load != GPU_UNKNOWN)
        process->load = MIN(MAX(process->load, 0) + (is_counted ? 0 : load), 100);
    if (!is_counted)
        VECTOR_PUSH(&scan->now, client);
}

static void scan_process(Scan *scan, pid_t pid) {
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/fd", pid);
    _cleanup_(closedirp) DIR *fds = opendir(path);
    for (const struct dirent *entry; fds && (entry = readdir(fds));) {
        /* Without DONT_SYNC, a file on a hung network folder would hang the scan. */
        struct statx status;
        if (statx(dirfd(fds), entry->d_name, AT_STATX_DONT_SYNC, STATX_TYPE, &status) < 0 ||
            !S_ISCHR(status.stx_mode))
            continue;
        int gpu = owner_of(scan->gpus, makedev(status.stx_rdev_major, status.stx_rdev_minor));
        if (gpu >= 0)
            add_holder(scan, (size_t)gpu, pid, entry->d_name);
    }
}

void processes_find_holders(const GpuList *gpus, DrmClients *clients, GpuReading *readings) {
    bool is_needed = false;
    for (size_t i = 0; i < gpus->n; i++)
        for (size_t k = 0; k < gpus->items[i].nodes.n; k++)
            if (owner_of(gpus, gpus->items[i].nodes.items[k]) >= 0)
                is_needed = readings[i].lists_processes = true;

    Scan scan = {gpus, clients, .readings = readings};
    _cleanup_(closedirp) DIR *all = is_needed ? opendir("/proc") : NULL;
    for (const struct dirent *entry; all && (entry = readdir(all));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        if (pid > 0 && pid != getpid())
            scan_process(&scan, pid);
    }
    free(clients->items);
    *clients = scan.now;
}
