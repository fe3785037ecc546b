#include "protocol/location.h"

#include <ctype.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdio.h>

#include "base/file.h"
#include "base/process.h"
#include "protocol/host.h"

void location_clear(Location *location) {
    free(location->state);
    free(location->runtime);
    free(location->data);
    free(location->settings);
    free(location->socket);
    free(location->keeper_socket);
    *location = (Location){0};
}

static char *join(const char *folder, const char *name) {
    char *path;
    return folder && asprintf(&path, "%s/%s", folder, name) >= 0 ? path : NULL;
}

static int append_xdg_folder(Buffer *path, const char *variable, const char *fallback,
                             Error *error) {
    const char *set = getenv(variable), *home = getenv("HOME");
    if (set && *set == '/') {
        buffer_puts(path, set);
        return 0;
    }
    if (!home || *home != '/') {
        const struct passwd *user = getpwuid(geteuid());
        if (!user)
            return error_set(error, ERROR_UNREACHABLE, "no home folder: set HOME or CGSCHED_DIR");
        home = user->pw_dir;
    }
    buffer_printf(path, "%s/%s", home, fallback);
    return 0;
}

static int find_user_paths(Buffer *state, Buffer *settings, Error *error) {
    if (state->size == 0) {
        int r = append_xdg_folder(state, "XDG_STATE_HOME", ".local/state", error);
        if (r < 0)
            return r;
        buffer_puts(state, "/cgsched");
        host_append_state_folder(state);
    }
    int r = append_xdg_folder(settings, "XDG_CONFIG_HOME", ".config", error);
    buffer_puts(settings, "/cgsched/cgsched.conf");
    return r;
}

static int append_absolute(Buffer *path, const char *folder, Error *error) {
    if (*folder != '/') {
        _cleanup_free_ char *cwd = getcwd(NULL, 0);
        if (!cwd)
            return error_set_errno(error, errno, "cannot find '%s' from the current folder",
                                   folder);
        buffer_printf(path, "%s/", streq(cwd, "/") ? "" : cwd);
    }
    buffer_puts(path, folder);
    while (path->size > 1 && path->data[path->size - 1] == '/')
        buffer_truncate(path, path->size - 1);
    return 0;
}

int location_init(Location *location, LocationKind kind, const char *folder, Error *error) {
    _cleanup_buffer_ Buffer state = {0}, settings = {0};
    bool system = kind == LOCATION_SYSTEM;
    *location = (Location){.kind = kind, .is_by_host = kind == LOCATION_USER && !folder};

    int r = folder && !system ? append_absolute(&state, folder, error) : 0;
    if (r >= 0 && kind == LOCATION_USER)
        r = find_user_paths(&state, &settings, error);
    if (r < 0)
        return r;
    if (kind == LOCATION_FOLDER)
        buffer_printf(&settings, "%s/cgsched.conf", buffer_string(&state));
    if (system) {
        buffer_puts(&state, "/var/lib/cgsched/state");
        buffer_puts(&settings, "/etc/cgsched/cgsched.conf");
    }

    location->runtime = strdup(system ? "/run/cgsched" : buffer_string(&state));
    location->state = buffer_steal(&state);
    location->settings = buffer_steal(&settings);
    location->data = join(system ? "/var/lib/cgsched" : location->state, "data");
    location->socket = join(location->runtime, "socket");
    location->keeper_socket = join(location->runtime, "keeper");
    if (!location->state || !location->settings || !location->data || !location->socket ||
        !location->keeper_socket)
        return error_set_errno(error, ENOMEM, "cannot hold the scheduler's paths");
    return 0;
}

bool location_service_is_down(Error *error) {
    _cleanup_buffer_ Buffer cause = {0};
    if (file_read_at(AT_FDCWD, SERVICE_FAILURE_FILE, sizeof(error->message), &cause) < 0)
        return false;
    error_format(error, ERROR_UNREACHABLE, 0,
                 "the shared scheduler is down: %.*s\nits tasks run on; an administrator must "
                 "put that right, and run 'systemctl restart cgsched'",
                 (int)strcspn(buffer_string(&cause), "\n"), buffer_string(&cause));
    return true;
}

const char *location_skip_user_cgroup(const char *path) {
    const char *uid =
        startswith(path, USER_CGROUP_PREFIX) ?: startswith(path, PREEMPTIBLE_CGROUP_PREFIX);
    return uid && isdigit((unsigned char)*uid) ? uid + strspn(uid, "0123456789") : NULL;
}

bool location_parse_attempt(const char *path, uint64_t *ret_id, unsigned *ret_number) {
    const char *p = path;
    char *end;
    const char *after_user = location_skip_user_cgroup(p);
    if (after_user && *after_user == '/')
        p = after_user + 1;
    if (!isdigit((unsigned char)*p))
        return false;
    uint64_t id = strtoull(p, &end, 10);
    if (*end != '.' || !isdigit((unsigned char)end[1]))
        return false;
    unsigned long number = strtoul(end + 1, &end, 10);
    if (*end != '\0' && *end != '\n' && *end != '/')
        return false;
    *ret_id = id;
    *ret_number = (unsigned)number;
    return true;
}

size_t location_find_tasks(const char *contents, const char **ret_path) {
    static const char marker[] = "/" TASKS_CGROUP_NAME "/";
    const char *path = startswith(contents, "0::");
    if (!path && (path = strstr(contents, "\n0::")))
        path += strlen("\n0::");
    if (!path)
        return 0;

    size_t found = 0;
    const char *end = strchrnul(path, '\n');
    for (const char *p = path; (p = strstr(p, marker)) && p < end; p++) {
        size_t length = (size_t)(p - path) + strlen(marker) - 1;
        if (location_parse_attempt(path + length + 1, &(uint64_t){0}, &(unsigned){0}))
            found = length;
    }
    *ret_path = path;
    return found;
}

bool location_of_subreaper(pid_t pid, Buffer *folder) {
    char link[32], target[PATH_MAX];
    ProcessStat process;
    if (process_read_stat(pid, &process) < 0 || !streq(process.name, SUBREAPER_NAME))
        return false;
    snprintf(link, sizeof(link), "/proc/%d/cwd", (int)pid);
    ssize_t size = readlink(link, target, sizeof(target));
    buffer_append(folder, target, (size_t)MAX(size, 0));
    return *buffer_string(folder) == '/';
}
