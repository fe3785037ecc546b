#include "daemon/bus/drivers.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <systemd/sd-id128.h>

#include "base/process.h"
#include "base/units.h"
#include "daemon/core/submit.h"
#include "daemon/history/temporary.h"

#define HIGHEST_FD (1 << 20) /* the kernel's default for fs.nr_open */

typedef struct DriverWatch {
    Server *server;
    Driver *driver;
    Watch watch;
    Debit descriptor;
    Link link; /* in server->driver_watches */
} DriverWatch;

struct Foreground {
    TaskId id;
    uint64_t driver;
    int stdio[3];
    Dict extra_fds;
    Debit descriptors;
    Link link;
};

/* A pid identifies a process only together with its start time and the boot id. */
static int describe_process(pid_t pid, Dict *process) {
    ProcessStat stat;
    sd_id128_t boot;
    char boot_id[64];
    int r;
    if ((r = process_read_stat(pid, &stat)) < 0 || (r = sd_id128_get_boot(&boot)) < 0)
        return r;
    /* The stored form is that of /proc/sys/kernel/random/boot_id, with its newline. */
    snprintf(boot_id, sizeof(boot_id), SD_ID128_UUID_FORMAT_STR "\n", SD_ID128_FORMAT_VAL(boot));

    dict_add_int(process, "pid", pid);
    dict_add_uint(process, "started", stat.start_ticks);
    dict_add_string(process, "boot", boot_id);
    return dict_status(process);
}

/* Returns a pidfd. It is opened before the process is described: if the pid is reused in between,
 * the pidfd is already readable, so the driver ends at once. */
static int open_process(pid_t pid, Dict *process) {
    _cleanup_close_ int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    if (fd < 0)
        return -errno;
    int r = describe_process(pid, process);
    return r < 0 ? r : TAKE_FD(fd);
}

static void driver_watch_free(DriverWatch *watch) {
    debit_clear(&watch->descriptor);
    watch_close(&watch->watch);
    list_remove(&watch->link);
    free(watch);
}

void driver_end(Server *server, Driver *driver, CancelTable *table) {
    LIST_FOREACH (watch, &server->driver_watches, DriverWatch, link)
        if (watch->driver == driver) {
            driver_watch_free(watch);
            break;
        }
    core_driver_end(server->with.core, driver, table);
    if (driver->may_have_temporary)
        history_evict_temporary(server->with.history, server->with.core, &driver->tasks);
}

static void on_driver_exit(void *userdata, _unused_ unsigned revents) {
    DriverWatch *watch = userdata;
    driver_end(watch->server, watch->driver, NULL);
}

static void watch_driver(Server *server, Driver *driver, int pidfd) {
    DriverWatch *watch = xnew(DriverWatch);
    *watch = (DriverWatch){.server = server, .driver = driver};
    debit_set(&watch->descriptor, &core_owner(server->with.core, driver->uid)->ledger,
              QUOTA_DESCRIPTORS, 1);
    list_append(&server->driver_watches, &watch->link);
    watch_start(&watch->watch, server->with.loop, pidfd, POLLIN, on_driver_exit, watch);
}

int driver_begin(Server *server, const Peer *peer, Driver **ret, Error *error) {
    if (peer->pid <= 0)
        return error_set(
            error, ERROR_NOT_SUPPORTED,
            "the scheduler cannot see your process from its pid namespace: use submit");
    int r = ledger_check(&peer->owner->ledger, QUOTA_DESCRIPTORS, 1, error);
    if (r < 0)
        return r;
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
    LIST_DRAIN (watch, &server->driver_watches, DriverWatch, link)
        driver_watch_free(watch);
    LIST_DRAIN (foreground, &server->foregrounds, Foreground, link)
        foreground_free(foreground);
}

void foreground_free(Foreground *foreground) {
    if (!foreground)
        return;
    list_remove(&foreground->link);
    debit_clear(&foreground->descriptors);
    for (size_t i = 0; i < ELEMENTSOF(foreground->stdio); i++)
        safe_close(foreground->stdio[i]);
    DICT_FOREACH (entry, &foreground->extra_fds)
        safe_close((int)dict_entry_int(&entry, -1));
    dict_clear(&foreground->extra_fds);
    free(foreground);
}

static int hold_extra_fd(Foreground *foreground, const char *key, int fd, Error *error) {
    int copy = fcntl(fd, F_DUPFD_CLOEXEC, 3);
    if (copy < 0)
        return error_set_errno(error, errno, "cannot hold the task's descriptors");
    dict_add_fd(&foreground->extra_fds, key, copy);
    must(dict_status(&foreground->extra_fds));
    return 0;
}

int extra_fds_check(const Dict *request, Error *error) {
    const Dict fds = dict_get_dict(request, "fds");
    size_t n = 0;
    DICT_FOREACH (entry, &fds) {
        int64_t number;
        if (entry.type != DICT_FD || parse_integer(entry.key, &number, NULL) < 0 ||
            number <= STDERR_FILENO || number > HIGHEST_FD)
            return error_set(
                error, ERROR_INVALID,
                "fds: each key must be a number from 3 to %d, and its value a descriptor",
                HIGHEST_FD);
        if (++n > LIMIT_INHERITED_FDS)
            return error_set(error, ERROR_LIMIT, "fds: too many descriptors: the limit is %d",
                             LIMIT_INHERITED_FDS);
    }
    return 0;
}

static int hold_extra_fds(Foreground *foreground, const Dict *request, Error *error) {
    const Dict fds = dict_get_dict(request, "fds");
    int r = extra_fds_check(request, error);
    if (r < 0)
        return r;
    DICT_FOREACH (entry, &fds) {
        r = hold_extra_fd(foreground, entry.key, (int)dict_entry_int(&entry, -1), error);
        if (r < 0)
            return r;
    }
    int tty = (int)dict_get_int(request, "tty", -1);
    return tty >= 0 ? hold_extra_fd(foreground, "tty", tty, error) : 0;
}

static uint64_t count_descriptors(const Foreground *foreground) {
    uint64_t n = 0;
    for (size_t i = 0; i < ELEMENTSOF(foreground->stdio); i++)
        n += foreground->stdio[i] >= 0;
    DICT_FOREACH (entry, &foreground->extra_fds)
        n++;
    return n;
}

int foreground_new(const Dict *request, Ledger *ledger, Foreground **ret, Error *error) {
    const int stdio[] = {(int)dict_get_int(request, "stdin", dict_get_int(request, "fd", -1)),
                         (int)dict_get_int(request, "stdout", -1),
                         (int)dict_get_int(request, "stderr", -1)};
    _cleanup_(foreground_freep) Foreground *foreground = xnew(Foreground);
    memset(foreground->stdio, -1, sizeof(foreground->stdio));
    for (size_t i = 0; i < ELEMENTSOF(foreground->stdio); i++)
        if (stdio[i] >= 0 && (foreground->stdio[i] = fcntl(stdio[i], F_DUPFD_CLOEXEC, 3)) < 0)
            return error_set_errno(error, errno, "cannot hold the task's descriptors");
    int r = hold_extra_fds(foreground, request, error);
    uint64_t n = count_descriptors(foreground);
    if (r < 0 || (r = ledger_check(ledger, QUOTA_DESCRIPTORS, n, error)) < 0)
        return r;
    debit_set(&foreground->descriptors, ledger, QUOTA_DESCRIPTORS, n);
    *ret = TAKE_PTR(foreground);
    return 0;
}

void foreground_attach(Server *server, Foreground *foreground, Batch *batch, uint64_t driver) {
    foreground->id = batch->first;
    foreground->driver = driver;
    list_append(&server->foregrounds, &foreground->link);
    core_attach(server->with.core, batch, foreground->stdio,
                foreground->extra_fds.bytes.size > 0 ? &foreground->extra_fds : NULL);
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
