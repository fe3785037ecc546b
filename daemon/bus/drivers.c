#include "daemon/bus/drivers.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <systemd/sd-id128.h>

#include "base/file.h"
#include "daemon/core/submit.h"

#define PROC_FILE_SIZE 4096
#define STAT_START_TIME_FIELD 22

typedef struct DriverWatch {
    Server *server;
    Driver *driver;
    Watch watch;
} DriverWatch;

struct Foreground {
    TaskId id;
    uint64_t driver;
    int stdio[3];
    Link link;
};

/* A pid means a process only together with its start time and the boot. */
static int describe_process(pid_t pid, Dict *process) {
    _cleanup_buffer_ Buffer stat = {0};
    sd_id128_t boot;
    char path[64], boot_id[64];
    snprintf(path, sizeof(path), "/proc/%d/stat", (int)pid);
    int r;
    if ((r = file_read_at(AT_FDCWD, path, PROC_FILE_SIZE, &stat)) < 0 ||
        (r = sd_id128_get_boot(&boot)) < 0)
        return r;
    /* It is stored as /proc gives it. */
    snprintf(boot_id, sizeof(boot_id), SD_ID128_UUID_FORMAT_STR "\n", SD_ID128_FORMAT_VAL(boot));

    const char *field = strrchr(stat.data, ')'); /* the end of the second */
    for (int i = 2; field && i < STAT_START_TIME_FIELD; i++)
        field = strchr(field + 1, ' ');
    if (!field)
        return -EBADMSG;
    dict_add_int(process, "pid", pid);
    dict_add_uint(process, "started", strtoull(field, NULL, 10));
    dict_add_string(process, "boot", boot_id);
    return dict_status(process);
}

/* The pidfd comes first: if the description is then that of another process, it has fired. */
static int open_process(pid_t pid, Dict *process) {
    _cleanup_close_ int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (fd < 0)
        return -errno;
    int r = describe_process(pid, process);
    return r < 0 ? r : TAKE_FD(fd);
}

static void unwatch(Driver *driver) {
    _cleanup_free_ DriverWatch *watch = TAKE_PTR(driver->userdata);
    if (watch)
        watch_close(&watch->watch);
}

void driver_end(Server *server, Driver *driver, CancelTable *table) {
    unwatch(driver);
    core_driver_end(server->with.core, driver, table);
}

static void on_driver_exit(void *userdata, _unused_ unsigned revents) {
    DriverWatch *watch = userdata;
    driver_end(watch->server, watch->driver, NULL);
}

static void watch_driver(Server *server, Driver *driver, int pidfd) {
    DriverWatch *watch = driver->userdata = xnew(DriverWatch);
    *watch = (DriverWatch){.server = server, .driver = driver};
    watch_start(&watch->watch, server->with.loop, pidfd, POLLIN, on_driver_exit, watch);
}

int driver_begin(Server *server, const Peer *peer, Driver **ret, Error *error) {
    if (peer->pid <= 0)
        return error_set(
            error, ERROR_NOT_SUPPORTED,
            "the scheduler cannot see your process from its pid namespace: use submit");
    _cleanup_dict_ Dict process = {0};
    int fd = open_process(peer->pid, &process);
    if (fd < 0)
        return error_set_errno(error, fd, "cannot watch process %d", (int)peer->pid);

    *ret = core_driver_new(server->with.core, 0, peer->credentials.uid, &process);
    watch_driver(server, *ret, fd);
    return 0;
}

void drivers_restore(Server *server) {
    LIST_FOREACH (driver, &server->with.core->drivers, Driver, link) {
        _cleanup_dict_ Dict process = {0};
        _cleanup_close_ int fd =
            open_process((pid_t)dict_get_int(&driver->process, "pid", 0), &process);
        if (fd >= 0 && dict_equal(&process, &driver->process))
            watch_driver(server, driver, TAKE_FD(fd));
        else
            driver_end(server, driver, NULL);
    }
}

void drivers_free(Server *server) {
    LIST_FOREACH (driver, &server->with.core->drivers, Driver, link)
        unwatch(driver);
    LIST_DRAIN (foreground, &server->foregrounds, Foreground, link)
        foreground_free(foreground);
}

void foreground_free(Foreground *foreground) {
    if (!foreground)
        return;
    list_remove(&foreground->link);
    for (size_t i = 0; i < ELEMENTSOF(foreground->stdio); i++)
        safe_close(foreground->stdio[i]);
    free(foreground);
}

int foreground_new(const int stdio[3], Foreground **ret, Error *error) {
    _cleanup_(foreground_freep) Foreground *foreground = xnew(Foreground);
    memset(foreground->stdio, -1, sizeof(foreground->stdio));
    for (size_t i = 0; i < ELEMENTSOF(foreground->stdio); i++)
        if (stdio[i] >= 0 && (foreground->stdio[i] = fcntl(stdio[i], F_DUPFD_CLOEXEC, 3)) < 0)
            return error_set_errno(error, errno, "cannot hold the task's descriptors");
    *ret = TAKE_PTR(foreground);
    return 0;
}

void foreground_attach(Server *server, Foreground *foreground, Batch *batch, uint64_t driver) {
    foreground->id = batch->first;
    foreground->driver = driver;
    list_append(&server->foregrounds, &foreground->link);
    core_attach(server->with.core, batch, foreground->stdio);
}

void foregrounds_collect(Server *server) {
    Core *core = server->with.core;
    LIST_FOREACH (foreground, &server->foregrounds, Foreground, link) {
        const Task *task = core_find(core, foreground->id);
        if (task && !task_has_ended(task))
            continue;
        Driver *driver = core_find_driver(core, foreground->driver);
        if (task)
            core_detach(core, task_batch(task));
        if (driver)
            driver_end(server, driver, NULL);
        foreground_free(foreground);
    }
}
