#include "cgroup/tree.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"

#define MAX_PROC_FILE (64 << 20)
#define MOUNT_ROOT_FIELD 3
#define MOUNT_POINT_FIELD 4

int cgroup_path_of(pid_t pid, Buffer *path) {
    char file[64] = "/proc/self/cgroup";
    if (pid > 0)
        snprintf(file, sizeof(file), "/proc/%d/cgroup", pid);
    _cleanup_buffer_ Buffer lines = {0};
    buffer_putc(&lines, '\n');
    int r = file_read_at(AT_FDCWD, file, MAX_PROC_FILE, &lines);
    if (r < 0)
        return r;

    const char *line = strstr(buffer_string(&lines), "\n0::");
    if (!line)
        return -ENOMEDIUM;
    line += strlen("\n0::");
    buffer_append(path, line, strcspn(line, "\n"));
    return buffer_status(path);
}

/* What follows `ancestor` in `path`: nothing, or a slash and more. NULL if it is not within. */
static const char *path_below(const char *path, const char *ancestor) {
    if (streq(path, ancestor))
        return "";
    const char *rest = streq(ancestor, "/") ? path : startswith(path, ancestor);
    return rest && *rest == '/' ? rest : NULL;
}

bool cgroup_path_is_within(const char *path, const char *ancestor) {
    return path_below(path, ancestor) != NULL;
}

/* Appends one field of a line of mountinfo, where a space or a backslash is written in octal. */
static void append_field(Buffer *out, const char *line, unsigned index) {
    const char *p = line;
    for (; index > 0 && *p; p++)
        index -= *p == ' ';
    while (*p && *p != ' ')
        if (*p == '\\' && strspn(p + 1, "01234567") >= 3) {
            buffer_putc(out, (char)((p[1] - '0') << 6 | (p[2] - '0') << 3 | (p[3] - '0')));
            p += 4;
        } else
            buffer_putc(out, *p++);
}

/* Whether a list of words with commas, which ends at a colon or with its line, has the word. */
static bool list_has(const char *list, const char *word) {
    for (const char *p = list;; p++) {
        size_t length = strcspn(p, ",:\n");
        if (length == strlen(word) && startswith(p, word))
            return true;
        p += length;
        if (*p != ',')
            return false;
    }
}

/* `controller` picks a v1 hierarchy, and NULL the v2 tree. */
static int find_mount(const char *mountinfo, const char *controller, const char *path,
                      Buffer *folder, size_t *ret_mount_size) {
    const char *type = controller ? " - cgroup " : " - cgroup2 ";
    /* Such a path is outside this cgroup namespace, so no mount made inside it shows the path. */
    if (cgroup_path_is_within(path, "/.."))
        return -ENOMEDIUM;

    for (const char *p = mountinfo; (p = strstr(p, type)); p += strlen(type)) {
        const char *options = strchr(p + strlen(type), ' ');
        if (controller && !(options && list_has(options + 1, controller)))
            continue;
        const char *line = memrchr(mountinfo, '\n', (size_t)(p - mountinfo));
        line = line ? line + 1 : mountinfo;
        _cleanup_buffer_ Buffer root = {0};
        append_field(&root, line, MOUNT_ROOT_FIELD);
        if (root.failed)
            return -ENOMEM;
        const char *rest = path_below(path, buffer_string(&root));
        if (!rest)
            continue;
        append_field(folder, line, MOUNT_POINT_FIELD);
        if (ret_mount_size)
            *ret_mount_size = folder->size;
        buffer_puts(folder, rest);
        return buffer_status(folder);
    }
    return -ENOMEDIUM;
}

int cgroup_folder_in(const char *mountinfo, const char *path, Buffer *folder,
                     size_t *ret_mount_size) {
    return find_mount(mountinfo, NULL, path, folder, ret_mount_size);
}

int cgroup_folder_of(const char *path, Buffer *folder, size_t *ret_mount_size) {
    _cleanup_buffer_ Buffer mounts = {0};
    int r = file_read_at(AT_FDCWD, "/proc/self/mountinfo", MAX_PROC_FILE, &mounts);
    return r < 0 ? r : cgroup_folder_in(buffer_string(&mounts), path, folder, ret_mount_size);
}

/* A line of /proc/self/cgroup is NUMBER:CONTROLLERS:PATH. */
int cgroup_v1_folder_of(const char *process, const char *controller, Buffer *folder) {
    _cleanup_buffer_ Buffer lines = {0}, mounts = {0};
    _cleanup_close_ int fd = open(process, O_PATH | O_DIRECTORY | O_CLOEXEC);
    int r = fd < 0 ? -errno : file_read_at(fd, "cgroup", MAX_PROC_FILE, &lines);
    for (char *rest = lines.data, *line; r >= 0 && (line = strsep(&rest, "\n"));) {
        const char *controllers = strchr(line, ':');
        const char *path = controllers ? strchr(controllers + 1, ':') : NULL;
        if (path && list_has(controllers + 1, controller))
            return file_read_at(fd, "mountinfo", MAX_PROC_FILE, &mounts)
                       ?: find_mount(buffer_string(&mounts), controller, path + 1, folder, NULL);
    }
    return r < 0 ? r : -ENOMEDIUM;
}
