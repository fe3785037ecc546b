#include "cgroup/cgroup.h"

#include <dirent.h>
#include <limits.h>
#include <poll.h>
#include <stdio.h>
#include <sys/stat.h>

#define CGROUP_MODE 0755

DEFINE_CLEANUP(DIR *, closedir)

int cgroup_make(Cgroup cgroup) {
    return mkdirat(cgroup.dir_fd, cgroup.name, CGROUP_MODE) < 0 ? -errno : 0;
}

int cgroup_ensure(Cgroup cgroup) {
    int r = cgroup_make(cgroup);
    if (r < 0)
        return r == -EEXIST ? 0 : r;
    return fchmodat(cgroup.dir_fd, cgroup.name, CGROUP_MODE, 0) < 0 ? -errno : 0;
}

static int remove_leaf(Cgroup cgroup) {
    return unlinkat(cgroup.dir_fd, cgroup.name, AT_REMOVEDIR) < 0 && errno != ENOENT ? -errno : 0;
}

static int remove_child(Cgroup child, _unused_ void *userdata) {
    return cgroup_remove(child);
}

int cgroup_remove(Cgroup cgroup) {
    int r = remove_leaf(cgroup);
    if (r != -EBUSY)
        return r;
    r = cgroup_each_child(cgroup, remove_child, NULL);
    return r < 0 ? r : remove_leaf(cgroup);
}

int cgroup_open(Cgroup cgroup) {
    int fd = openat(cgroup.dir_fd, cgroup.name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int cgroup_open_file(Cgroup cgroup, const char *file, int flags) {
    char path[PATH_MAX];
    if ((size_t)snprintf(path, sizeof(path), "%s/%s", cgroup.name, file) >= sizeof(path))
        return -ENAMETOOLONG;
    int fd = openat(cgroup.dir_fd, path, flags | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int cgroup_id(Cgroup cgroup, uint64_t *ret) {
    struct stat status;
    if (fstatat(cgroup.dir_fd, cgroup.name, &status, 0) < 0)
        return -errno;
    *ret = status.st_ino;
    return 0;
}

static int read_from_start(int fd, char *text, size_t size) {
    ssize_t n = pread(fd, text, size - 1, 0);
    if (n < 0)
        return -errno;
    text[n > 0 && text[n - 1] == '\n' ? n - 1 : n] = '\0';
    return 0;
}

int cgroup_read(Cgroup cgroup, const char *file, char *text, size_t size) {
    text[0] = '\0';
    _cleanup_close_ int fd = cgroup_open_file(cgroup, file, O_RDONLY);
    return fd < 0 ? fd : read_from_start(fd, text, size);
}

int cgroup_read_number(Cgroup cgroup, const char *file, uint64_t *ret) {
    char text[32];
    int r = cgroup_read(cgroup, file, text, sizeof(text));
    if (r < 0)
        return r;
    *ret = streq(text, "max") ? UINT64_MAX : strtoull(text, NULL, 10);
    return 0;
}

uint64_t cgroup_text_value(const char *text, const char *key) {
    size_t length = strlen(key);
    for (const char *p = text; (p = strstr(p, key)); p += length)
        if ((p == text || p[-1] == '\n' || p[-1] == ' ') && p[length] && strchr(" =:", p[length]))
            return strtoull(p + length + 1, NULL, 10);
    return 0;
}

int cgroup_write(Cgroup cgroup, const char *file, const char *text) {
    _cleanup_close_ int fd = cgroup_open_file(cgroup, file, O_WRONLY);
    if (fd < 0)
        return fd;
    return write(fd, text, strlen(text)) < 0 ? -errno : 0;
}

int cgroup_events_from(int fd, CgroupEvents *ret) {
    char text[128] = "";
    int r = read_from_start(fd, text, sizeof(text));
    *ret = (CgroupEvents){.populated = cgroup_text_value(text, "populated") != 0,
                          .frozen = cgroup_text_value(text, "frozen") != 0};
    return r;
}

int cgroup_events(Cgroup cgroup, CgroupEvents *ret) {
    *ret = (CgroupEvents){0};
    _cleanup_close_ int fd = cgroup_open_file(cgroup, "cgroup.events", O_RDONLY);
    return fd < 0 ? fd : cgroup_events_from(fd, ret);
}

int cgroup_is_populated(Cgroup cgroup) {
    CgroupEvents events;
    int r = cgroup_events(cgroup, &events);
    /* ENODEV: it was removed between the open and the read. */
    return r < 0 && r != -ENOENT && r != -ENODEV ? r : events.populated;
}

int cgroup_wait_empty(Cgroup cgroup, usec_t timeout) {
    _cleanup_close_ int fd = cgroup_open_file(cgroup, "cgroup.events", O_RDONLY);
    if (fd < 0)
        return fd == -ENOENT ? 0 : fd;

    for (usec_t deadline = clock_now(CLOCK_MONOTONIC) + timeout;;) {
        CgroupEvents events;
        int r = cgroup_events_from(fd, &events);
        if (r < 0 || !events.populated)
            return r == -ENODEV ? 0 : r;
        usec_t left = saturating_sub(deadline, clock_now(CLOCK_MONOTONIC));
        if (left == 0)
            return -ETIMEDOUT;
        poll(&(struct pollfd){.fd = fd, .events = POLLPRI}, 1,
             (int)DIV_ROUND_UP(left, USEC_PER_MSEC));
    }
}

int cgroup_kill(Cgroup cgroup) {
    return cgroup_write(cgroup, "cgroup.kill", "1");
}

int cgroup_freeze(Cgroup cgroup, bool frozen) {
    return cgroup_write(cgroup, "cgroup.freeze", frozen ? "1" : "0");
}

int cgroup_each_child(Cgroup cgroup, int (*visit)(Cgroup child, void *userdata), void *userdata) {
    int fd = cgroup_open(cgroup);
    if (fd < 0)
        return fd;
    _cleanup_(closedirp) DIR *folder = fdopendir(fd);
    if (!folder) {
        safe_close(fd);
        return -errno;
    }

    int r = 0;
    for (const struct dirent *entry; r >= 0 && (entry = readdir(folder));)
        if (entry->d_type == DT_DIR && !streq(entry->d_name, ".") && !streq(entry->d_name, ".."))
            r = visit(cgroup_at(fd, entry->d_name), userdata);
    return r;
}
