#include "base/file.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <sys/stat.h>

int fd_read_all(int fd, size_t max_size, Buffer *out) {
    for (size_t total = 0;;) {
        char chunk[16384];
        ssize_t n = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));
        if (n < 0)
            return -errno;
        total += (size_t)n;
        if (total > max_size)
            return -EFBIG;
        buffer_append(out, chunk, (size_t)n);
        if (n == 0 || out->failed)
            return buffer_status(out);
    }
}

int fd_write_all(int fd, const void *data, size_t size) {
    for (size_t at = 0; at < size;) {
        ssize_t n = TEMP_FAILURE_RETRY(write(fd, (const char *)data + at, size - at));
        if (n < 0)
            return -errno;
        at += (size_t)n;
    }
    return 0;
}

int file_read_at(int dir_fd, const char *path, size_t max_size, Buffer *out) {
    _cleanup_close_ int fd = openat(dir_fd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? -errno : fd_read_all(fd, max_size, out);
}

int file_write(const char *path, mode_t mode, const void *data, size_t size) {
    _cleanup_close_ int fd =
        open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, mode);
    return fd < 0 ? -errno : fd_write_all(fd, data, size);
}

int make_folders_above(const char *path, mode_t mode) {
    char copy[PATH_MAX];
    if (strlen(path) >= sizeof(copy))
        return -ENAMETOOLONG;
    memcpy(copy, path, strlen(path) + 1);
    for (char *slash = copy; *slash && (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        if (mkdir(copy, mode) < 0 && errno != EEXIST)
            return -errno;
        *slash = '/';
    }
    return 0;
}

int make_folders(const char *path, mode_t mode) {
    if (mkdir(path, mode) == 0 || errno == EEXIST)
        return 0;
    int r = errno == ENOENT && *path ? make_folders_above(path, mode) : -errno;
    if (r < 0)
        return r;
    return mkdir(path, mode) == 0 || errno == EEXIST ? 0 : -errno;
}

int memory_file(const char *name, const void *data, size_t size) {
    _cleanup_close_ int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (fd < 0)
        return -errno;
    int r = fd_write_all(fd, data, size);
    if (r < 0)
        return r;
    if (fcntl(fd, F_ADD_SEALS, F_SEAL_SEAL | F_SEAL_WRITE | F_SEAL_GROW | F_SEAL_SHRINK) < 0 ||
        lseek(fd, 0, SEEK_SET) < 0)
        return -errno;
    return TAKE_FD(fd);
}
