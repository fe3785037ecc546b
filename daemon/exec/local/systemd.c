/* Speaks to the manager over its private socket, which is there even without a user bus. */

#include "daemon/exec/local/systemd.h"

#include <fcntl.h>
#include <pwd.h>
#include <systemd/sd-bus.h>
#include <systemd/sd-daemon.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "daemon/exec/local/logind.h"

#define MANAGER                                                                                    \
    "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.systemd1.Manager"
#define JOB_TIMEOUT (60 * USEC_PER_SEC)

static char *manager_socket(void) {
    return geteuid() == 0 ? xstrdup("/run/systemd/private")
                          : xasprintf("/run/user/%u/systemd/private", geteuid());
}

bool systemd_is_at_hand(void) {
    _cleanup_free_ char *socket = manager_socket();
    return sd_booted() > 0 && access(socket, W_OK) == 0;
}

bool systemd_runs_us(void) {
    const char *pid = getenv("SYSTEMD_EXEC_PID");
    return pid && strtol(pid, NULL, 10) == getpid();
}

static int connect_manager(sd_bus **bus) {
    _cleanup_free_ char *socket = manager_socket();
    _cleanup_free_ char *address = xasprintf("unix:path=%s", socket);
    int r = sd_bus_new(bus);
    if (r >= 0)
        r = sd_bus_set_address(*bus, address);
    return r < 0 ? r : sd_bus_start(*bus);
}

/* The manager sends its signals on the private socket without a subscription. */
static int wait_for_job(sd_bus *bus, const char *job, const char *unit, Error *error) {
    for (usec_t deadline = clock_now(CLOCK_MONOTONIC) + JOB_TIMEOUT;;) {
        _cleanup_(sd_bus_message_unrefp) sd_bus_message *message = NULL;
        int r = sd_bus_process(bus, &message);
        usec_t left = saturating_sub(deadline, clock_now(CLOCK_MONOTONIC));
        if (r == 0)
            r = left > 0 ? sd_bus_wait(bus, left) : -ETIMEDOUT;
        if (r < 0 && r != -EINTR)
            return error_set_errno(error, r, "no word from systemd of %s", unit);

        const char *path, *result;
        if (message && sd_bus_message_is_signal(message, NULL, "JobRemoved") > 0 &&
            sd_bus_message_read(message, "uoss", NULL, &path, NULL, &result) > 0 &&
            streq(path, job))
            return streq(result, "done") ? 0
                                         : error_set(error, ERROR_FAILED,
                                                     "systemd could not start %s (%s): see its "
                                                     "journal",
                                                     unit, result);
    }
}

static int follow_job(sd_bus *bus, int r, const sd_bus_error *refusal, sd_bus_message *reply,
                      const char *unit, Error *error) {
    const char *job;
    if (refusal->message)
        return error_set(error, ERROR_FAILED, "systemd refused %s: %s", unit, refusal->message);
    if (r < 0 || (r = sd_bus_message_read(reply, "o", &job)) < 0)
        return error_set_errno(error, r, "cannot ask systemd for %s", unit);
    return wait_for_job(bus, job, unit, error);
}

int systemd_start_scope(const char *name, const char *description, pid_t pid, bool delegate,
                        Error *error) {
    _cleanup_(sd_bus_close_unrefp) sd_bus *bus = NULL;
    _cleanup_(sd_bus_error_free) sd_bus_error refusal = SD_BUS_ERROR_NULL;
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
    _cleanup_free_ char *unit = xasprintf("%s-%d.scope", name, pid);
    int r = connect_manager(&bus);
    if (r >= 0)
        /* clang-format off */
        r = sd_bus_call_method(bus, MANAGER, "StartTransientUnit", &refusal, &reply,
                               "ssa(sv)a(sa(sv))", unit, "fail", 5,
                               "Description", "s", description,
                               "PIDs", "au", 1, (uint32_t)pid,
                               "Delegate", "b", (int)delegate,
                               "TasksMax", "t", UINT64_MAX,
                               "CollectMode", "s", "inactive-or-failed", 0);
    /* clang-format on */
    return follow_job(bus, r, &refusal, reply, unit, error);
}

int systemd_start_unit(const char *unit, Error *error) {
    _cleanup_(sd_bus_close_unrefp) sd_bus *bus = NULL;
    _cleanup_(sd_bus_error_free) sd_bus_error refusal = SD_BUS_ERROR_NULL;
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *reply = NULL;
    int r = connect_manager(&bus);
    if (r >= 0)
        r = sd_bus_call_method(bus, MANAGER, "StartUnit", &refusal, &reply, "ss", unit, "fail");
    return follow_job(bus, r, &refusal, reply, unit, error);
}

bool systemd_is_stopping(const char *unit) {
    _cleanup_(sd_bus_close_unrefp) sd_bus *bus = NULL;
    _cleanup_free_ char *path = NULL, *state = NULL;
    return connect_manager(&bus) >= 0 &&
           sd_bus_path_encode("/org/freedesktop/systemd1/unit", unit, &path) >= 0 &&
           sd_bus_get_property_string(bus, "org.freedesktop.systemd1", path,
                                      "org.freedesktop.systemd1.Unit", "ActiveState", NULL,
                                      &state) >= 0 &&
           streq(state, "deactivating");
}

char *systemd_linger_file(pid_t pid) {
    _cleanup_free_ char *path = xasprintf("/proc/%d/cgroup", (int)pid);
    _cleanup_buffer_ Buffer cgroups = {0};
    (void)file_read_at(AT_FDCWD, path, 1 << 16, &cgroups);
    if (!strstr(buffer_string(&cgroups), "/user@"))
        return NULL;
    const struct passwd *user = getpwuid(geteuid());
    return xasprintf(LINGER_FOLDER "/%s", user ? user->pw_name : "?");
}
