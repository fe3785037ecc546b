/* cgsched-keeper: the parent of every task. It outlives the daemon, and keeps each exit status
 * until a daemon has stored it. It stays small, because a fork costs more the larger its parent. */

#include <libgen.h>
#include <paths.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "base/error.h"
#include "base/log.h"
#include "cgroup/cgroup.h"
#include "cgroup/tree.h"
#include "keeper/serve.h"
#include "protocol/location.h"

#define EXIT_USAGE 2

static const char usage[] =
    "usage: " KEEPER_PROGRAM " [--delegated | " KEEPER_NO_CGROUPS "] SOCKET\n"
    "Starts tasks for cgschedd, which runs it when it is needed.\n"
    "With --delegated, the cgroup that it starts in is its own to divide.\n"
    "With " KEEPER_NO_CGROUPS ", it holds each task by a subreaper.\n";

/* Makes stdin /dev/null, which tasks inherit. It also fills 0, 1 and 2, so that no descriptor
 * meant for a task lands there. */
static int prepare_process(void) {
    int fd;
    do
        fd = open(_PATH_DEVNULL, O_RDWR);
    while (fd >= 0 && fd <= STDERR_FILENO);
    if (fd < 0 || dup2(fd, STDIN_FILENO) < 0 || close(fd) < 0 || chdir("/") < 0 ||
        prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
        return -errno;
    return 0;
}

/* A record lock, as that does not pass to a child. Returns its descriptor. */
static int lock(const char *socket, Error *error) {
    _cleanup_buffer_ Buffer path = {0};
    buffer_printf(&path, "%s.lock", socket);
    _cleanup_close_ int fd = open(buffer_string(&path), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (fd < 0)
        return error_set_errno(error, errno, "cannot open %s.lock", socket);
    if (fcntl(fd, F_SETLK, &(struct flock){.l_type = F_WRLCK}) < 0)
        return errno == EAGAIN || errno == EACCES
                   ? error_set(error, ERROR_CONFLICT, "another keeper serves %s", socket)
                   : error_set_errno(error, errno, "cannot lock %s.lock", socket);
    return TAKE_FD(fd);
}

static int find_root(bool delegated, Buffer *root, Error *error) {
    int r = cgroup_path_of(0, root);
    if (r < 0)
        return error_set_errno(error, r, "cannot find the keeper's cgroup");
    if (delegated)
        return 0;
    const char *name = strrchr(buffer_string(root), '/');
    if (!name || name == root->data || !streq(name + 1, KEEPER_CGROUP_NAME))
        return error_set(error, ERROR_INVALID, "cgroup %s was not made for a keeper", root->data);
    buffer_truncate(root, (size_t)(name - root->data));
    return 0;
}

/* Makes the tasks' cgroup and returns its descriptor. A cgroup that holds a process cannot
 * enable controllers for its children, so in a delegated root the keeper first moves to a cgroup
 * below. */
static int divide_root(const char *root, bool delegated) {
    _cleanup_buffer_ Buffer folder = {0};
    int r = cgroup_folder_of(root, &folder, NULL);
    _cleanup_close_ int fd = r < 0 ? r : cgroup_open(cgroup_at(AT_FDCWD, folder.data));
    if (fd < 0)
        return fd;

    Cgroup own = cgroup_at(fd, KEEPER_CGROUP_NAME), tasks = cgroup_at(fd, TASKS_CGROUP_NAME);
    if (delegated &&
        ((r = cgroup_ensure(own)) < 0 || (r = cgroup_write(own, "cgroup.procs", "0")) < 0))
        return r;
    r = cgroup_ensure(tasks);
    return r < 0 ? r : cgroup_open(tasks);
}

/* Returns the descriptor of the tasks' cgroup. */
static int open_cgroups(bool delegated, Buffer *root, Error *error) {
    int r = find_root(delegated, root, error);
    if (r < 0)
        return r;
    int fd = divide_root(root->data, delegated);
    return fd < 0 ? error_set_errno(error, fd, "cannot divide cgroup %s", root->data) : fd;
}

/* Returns the descriptor of the folder of trees, which lies beside the socket. The keeper works
 * from there, as that is how it is known (proctrack/process-table.h). */
static int enter_trees(const char *socket, Error *error) {
    char copy[PATH_MAX];
    snprintf(copy, sizeof(copy), "%s", socket);
    int fd = chdir(dirname(copy)) < 0 || chdir(TREES_FOLDER_NAME) < 0
                 ? -errno
                 : cgroup_open(cgroup_at(AT_FDCWD, "."));
    return fd < 0 ? error_set_errno(error, fd, "cannot enter %s/" TREES_FOLDER_NAME, copy) : fd;
}

static int keep(const char *socket, bool delegated, bool has_cgroups, Error *error) {
    int r = prepare_process();
    if (r < 0)
        return error_set_errno(error, r, "cannot set the keeper up");
    _cleanup_close_ int lock_fd = lock(socket, error);
    if (lock_fd < 0)
        return lock_fd;
    _cleanup_buffer_ Buffer root = {0};
    int trees_fd = has_cgroups ? open_cgroups(delegated, &root, error) : enter_trees(socket, error);
    if (trees_fd < 0)
        return trees_fd;

    Children children;
    r = children_init(&children, has_cgroups ? &proctrack_cgroups : &proctrack_subreapers,
                      trees_fd);
    if (r >= 0)
        r = serve(&children, socket, root.data);
    children_clear(&children);
    return r < 0 ? error_set_errno(error, r, "cannot serve %s", socket) : 0;
}

int main(int argc, char **argv) {
    bool delegated = argc > 1 && streq(argv[1], "--delegated");
    bool no_cgroups = argc > 1 && streq(argv[1], KEEPER_NO_CGROUPS);
    if (argc != 2 + (delegated || no_cgroups) || *argv[argc - 1] != '/') {
        fputs(usage, stderr);
        return EXIT_USAGE;
    }
    Error error;
    if (keep(argv[argc - 1], delegated, !no_cgroups, &error) >= 0)
        return EXIT_SUCCESS;
    log_error("%s", error.message);
    return EXIT_FAILURE;
}
