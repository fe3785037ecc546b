#include "base/socket.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/un.h>

/* A path that is too long for sun_path goes through /proc/self/fd and a descriptor of its folder,
 * which must stay open while the address is used. */
static int make_address(const char *path, struct sockaddr_un *ret, int *ret_dir_fd) {
    *ret = (struct sockaddr_un){.sun_family = AF_UNIX};
    size_t room = sizeof(ret->sun_path);
    if ((size_t)snprintf(ret->sun_path, room, "%s", path) < room)
        return 0;

    const char *slash = strrchr(path, '/');
    if (!slash)
        return -ENAMETOOLONG;
    _cleanup_free_ char *folder = strndup(path, (size_t)(slash - path) + 1);
    if (!folder)
        return -ENOMEM;
    *ret_dir_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (*ret_dir_fd < 0)
        return -errno;
    int n = snprintf(ret->sun_path, room, "/proc/self/fd/%d%s", *ret_dir_fd, slash);
    return (size_t)n < room ? 0 : -ENAMETOOLONG;
}

int socket_listen(const char *path, mode_t mode) {
    _cleanup_close_ int dir_fd = -1;
    struct sockaddr_un address;
    int r = make_address(path, &address, &dir_fd);
    if (r < 0)
        return r;

    _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || (unlink(path) < 0 && errno != ENOENT) ||
        bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || chmod(path, mode) < 0 ||
        listen(fd, SOMAXCONN) < 0)
        return -errno;
    return TAKE_FD(fd);
}

int socket_connect(const char *path) {
    _cleanup_close_ int dir_fd = -1;
    struct sockaddr_un address;
    int r = make_address(path, &address, &dir_fd);
    if (r < 0)
        return r;

    _cleanup_close_ int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
        return -errno;
    return TAKE_FD(fd);
}

int socket_peer(int fd, struct ucred *ret) {
    socklen_t size = sizeof(*ret);
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, ret, &size) < 0 ? -errno : 0;
}
