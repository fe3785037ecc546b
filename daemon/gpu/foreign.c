/* NVML says who computes on its GPUs. For the others there is only /proc, where a process that
 * holds a GPU's node is a user unless it is part of a desktop: a desktop holds its GPU all day, and
 * counting it would keep that GPU from every task. Without root, /proc shows only our own user. */
#include "daemon/gpu/foreign.h"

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

static bool is_display_server(pid_t pid) {
    _cleanup_buffer_ Buffer name = {0};
    if (read_process_file(pid, "comm", &name) < 0)
        return false;
    buffer_truncate(&name, strcspn(name.data, "\n"));
    return text_index(display_servers, name.data) >= 0;
}

static bool only_draws(pid_t pid) {
    _cleanup_buffer_ Buffer maps = {0};
    return read_process_file(pid, "maps", &maps) >= 0 &&
           mentions_any(maps.data, window_libraries) && !mentions_any(maps.data, compute_libraries);
}

/* 1 or 0; negative if the process has ended, or is hidden in another pid namespace. */
static int is_foreign(pid_t pid, const char *tasks_path) {
    _cleanup_buffer_ Buffer cgroups = {0};
    buffer_putc(&cgroups, '\n');
    int r = read_process_file(pid, "cgroup", &cgroups);
    if (r < 0)
        return r;
    _cleanup_free_ char *ours = xasprintf("\n0::%s/", tasks_path);
    return !strstr(cgroups.data, ours) && !is_display_server(pid);
}

/* 1 or 0; -ESRCH if that depends on a process that cannot be seen. */
static int nvml_has_foreign_user(Nvml *nvml, const GpuDevice *gpu, const char *tasks_path) {
    _cleanup_vector_ PidList pids = {0};
    /* A GPU that has fallen off the bus is of no more use to a task than a busy one. */
    if (nvml_list_users(nvml, gpu, &pids) == -ENODEV)
        return 1;

    int result = 0;
    for (size_t i = 0; i < pids.n; i++) {
        int r = is_foreign(pids.items[i], tasks_path);
        if (r > 0)
            return 1;
        if (r < 0)
            result = -ESRCH;
    }
    return result;
}

/* The GPUs among `wanted` that have this node. */
static uint64_t owners_of(const GpuList *gpus, uint64_t wanted, dev_t node) {
    uint64_t mask = 0;
    for (size_t i = 0; i < gpus->n; i++)
        if (device_list_has(&gpus->items[i].nodes, node))
            mask |= (uint64_t)1 << i;
    /* A node that several GPUs share, such as /dev/kfd, does not say which of them is in use. */
    return (mask & (mask - 1)) ? 0 : mask & wanted;
}

static uint64_t held_by(const GpuList *gpus, uint64_t wanted, pid_t pid) {
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/fd", pid);
    _cleanup_(closedirp) DIR *fds = opendir(path);
    uint64_t mask = 0;
    for (const struct dirent *entry; fds && (entry = readdir(fds));) {
        /* Without DONT_SYNC, a file on a hung network folder would hang the probe. */
        struct statx status;
        if (statx(dirfd(fds), entry->d_name, AT_STATX_DONT_SYNC, STATX_TYPE, &status) == 0 &&
            S_ISCHR(status.stx_mode))
            mask |= owners_of(gpus, wanted, makedev(status.stx_rdev_major, status.stx_rdev_minor));
    }
    return mask;
}

static uint64_t scan_processes(const GpuList *gpus, uint64_t wanted, const char *tasks_path) {
    _cleanup_(closedirp) DIR *processes = opendir("/proc");
    uint64_t mask = 0;
    for (const struct dirent *entry; processes && (entry = readdir(processes));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        uint64_t held = pid > 0 && pid != getpid() ? held_by(gpus, wanted & ~mask, pid) : 0;
        if (held && is_foreign(pid, tasks_path) > 0 && !only_draws(pid))
            mask |= held;
    }
    return mask;
}

uint64_t foreign_probe(const GpuList *gpus, Nvml *nvml, const char *tasks_path) {
    uint64_t foreign = 0, unknown = 0;
    for (size_t i = 0; i < gpus->n; i++) {
        const GpuDevice *gpu = &gpus->items[i];
        if (!gpu->nvml_device) {
            unknown |= (uint64_t)1 << i;
            continue;
        }
        /* A process that has just ended is gone from a second answer; a hidden one is not. */
        int r = nvml_has_foreign_user(nvml, gpu, tasks_path);
        if (r < 0)
            r = nvml_has_foreign_user(nvml, gpu, tasks_path);
        if (r != 0)
            foreign |= (uint64_t)1 << i;
    }
    return unknown ? foreign | scan_processes(gpus, unknown, tasks_path) : foreign;
}
