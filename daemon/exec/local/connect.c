/* A new keeper is started in the cgroup root where the last one's tasks still run. If there are
 * none, it gets a unit from systemd, or without systemd a cgroup below the daemon's own. Where
 * no cgroup can be had, a private scheduler's keeper does without. */

#include "daemon/exec/local/connect.h"

#include <paths.h>
#include <poll.h>
#include <sys/wait.h>

#include "base/alloc.h"
#include "base/log.h"
#include "base/process.h"
#include "base/socket.h"
#include "cgroup/fork.h"
#include "daemon/exec/local/cgroup-root.h"
#include "daemon/exec/local/subreaper-root.h"
#include "daemon/exec/local/systemd.h"
#include "protocol/keeper.h"

#define EXIT_WAIT_MSEC 5000
#define MAX_PAUSE_MSEC 50

int helper_find_program(const char *name, Buffer *path, Error *error) {
    static const char *const folders[] = {"", "/../libexec/cgsched"};
    _cleanup_free_ char *folder = xcalloc(PATH_MAX, 1);
    if (readlink("/proc/self/exe", folder, PATH_MAX - 1) < 0)
        return error_set_errno(error, errno, "cannot find %s from /proc/self/exe", name);
    *strrchr(folder, '/') = '\0';

    for (size_t i = 0; i < ELEMENTSOF(folders); i++) {
        buffer_truncate(path, 0);
        buffer_printf(path, "%s%s/%s", folder, folders[i], name);
        if (access(buffer_string(path), X_OK) == 0)
            return 0;
    }
    return error_set(error, ERROR_FAILED, "%s is neither in %s nor at %s: install cgsched again",
                     name, folder, buffer_string(path));
}

static bool child_has_exited(const Connector *connector, int timeout_msec) {
    /* Without a child, this only sleeps. */
    return poll(&(struct pollfd){.fd = connector->child_fd, .events = POLLIN}, 1, timeout_msec) > 0;
}

static void reap_child(Connector *connector) {
    siginfo_t status;
    if (connector->child_fd >= 0 && child_has_exited(connector, EXIT_WAIT_MSEC))
        waitid(P_PIDFD, (id_t)connector->child_fd, &status, WEXITED | WNOHANG);
    closep(&connector->child_fd);
}

/* With a `go_fd`, the child waits for a byte on it, so that systemd can move it to its scope
 * first. */
static _Noreturn void become_keeper(const Connector *connector, char *const *argv, int go_fd,
                                    int log_fd) {
    char byte;
    /* By way of a copy above 2, in case the daemon had closed one of its standard three. */
    int fds[] = {go_fd >= 0 ? go_fd : log_fd, log_fd, log_fd};
    for (int i = 0; i < 3; i++)
        fds[i] = fcntl(fds[i], F_DUPFD, 3);
    for (int i = 0; i < 3; i++)
        if (dup2(fds[i], i) < 0)
            _exit(EXIT_FAILURE);
    close_descriptors(3, ~0U);
    setsid();
    setrlimit(RLIMIT_NOFILE, &connector->descriptor_limit);
    if (go_fd < 0 || read(STDIN_FILENO, &byte, 1) == 1)
        execv(argv[0], argv);
    _exit(EXIT_FAILURE);
}

static pid_t fork_keeper(Connector *connector, const char *flag, int cgroup_fd, int go_fd) {
    _cleanup_buffer_ Buffer program = {0};
    int r = helper_find_program(KEEPER_PROGRAM, &program, &connector->error);
    if (r < 0)
        return r;
    char *socket = connector->location->keeper_socket;
    char *const argv[] = {program.data, flag ? (char *)flag : socket, flag ? socket : NULL, NULL};

    _cleanup_free_ char *log = xasprintf("%s/daemon.log", connector->location->state);
    _cleanup_close_ int log_fd = open(log, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log_fd < 0)
        log_fd = open(_PATH_DEVNULL, O_WRONLY | O_CLOEXEC);

    pid_t pid = log_fd < 0 ? -errno : cgroup_fork(cgroup_fd, &connector->child_fd);
    if (pid == 0)
        become_keeper(connector, argv, go_fd, log_fd);
    return pid < 0 ? error_set_errno(&connector->error, pid, "cannot start the keeper") : pid;
}

/* Kills and removes the last keeper's cgroup. A keeper that still lives there has lost its
 * socket, so nobody can connect to it again. */
static int remove_old_keeper(Connector *connector, const char *root) {
    _cleanup_free_ char *folder = xasprintf("%s/" KEEPER_CGROUP_NAME, root);
    Cgroup cgroup = cgroup_at(AT_FDCWD, folder);
    int r = cgroup_is_populated(cgroup);
    if (r > 0 && (r = cgroup_kill(cgroup)) >= 0)
        r = cgroup_wait_empty(cgroup, EXIT_WAIT_MSEC * USEC_PER_MSEC);
    if (r >= 0)
        r = cgroup_remove(cgroup);
    if (r < 0 && r != -ENOENT && r != -ENODEV)
        return error_set_errno(&connector->error, r, "cannot clear the last keeper's cgroup %s",
                               folder);
    return 0;
}

static int start_in(Connector *connector, const char *root) {
    _cleanup_free_ char *folder = xasprintf("%s/" KEEPER_CGROUP_NAME, root);
    int r = cgroup_root_make(folder, &connector->error);
    if (r < 0)
        return r;
    _cleanup_close_ int fd = cgroup_open(cgroup_at(AT_FDCWD, folder));
    if (fd < 0)
        return error_set_errno(&connector->error, fd, "cannot open cgroup %s", folder);
    r = fork_keeper(connector, NULL, fd, -1);
    return r == -EACCES || r == -EOPNOTSUPP ? cgroup_root_refusal(r, folder, &connector->error) : r;
}

static int start_in_scope(Connector *connector, const char *flag) {
    int go[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, go) < 0)
        return error_set_errno(&connector->error, errno, "cannot start the keeper");
    _cleanup_buffer_ Buffer name = {0};
    cgroup_root_name(connector->location, &name);

    int r = fork_keeper(connector, flag, -1, go[0]);
    if (r >= 0)
        r = systemd_start_scope(buffer_string(&name), "cgsched tasks", r, true, &connector->error);
    if (r >= 0)
        send(go[1], "", 1, MSG_NOSIGNAL);
    close(go[0]);
    close(go[1]);
    return r;
}

static int start_below_caller(Connector *connector) {
    _cleanup_buffer_ Buffer root = {0}, name = {0};
    int r = cgroup_root_find_caller(&root, &connector->error);
    if (r < 0)
        return r;
    buffer_putc(&name, '/');
    cgroup_root_name(connector->location, &name);
    /* The daemon may be inside that root already, if one of the root's tasks started it. */
    const char *inside = strstr(buffer_string(&root), buffer_string(&name));
    if (inside)
        buffer_truncate(&root, (size_t)(inside - root.data));
    buffer_puts(&root, buffer_string(&name));
    must(buffer_status(&root));

    if ((r = cgroup_root_make(root.data, &connector->error)) < 0 ||
        (r = remove_old_keeper(connector, root.data)) < 0)
        return r;
    r = start_in(connector, root.data);
    if (r < 0 && cgroup_is_populated(cgroup_at(AT_FDCWD, root.data)) == 0)
        (void)cgroup_remove(cgroup_at(AT_FDCWD, root.data));
    return r;
}

static int start_in_new_root(Connector *connector) {
    if (!systemd_is_at_hand())
        return start_below_caller(connector);
    _cleanup_buffer_ Buffer own = {0};
    int r = cgroup_root_find_caller(&own, &connector->error);
    if (r < 0)
        return r;
    return connector->location->kind == LOCATION_SYSTEM
               ? systemd_start_unit(KEEPER_UNIT, &connector->error)
               : start_in_scope(connector, "--delegated");
}

static int start_without_cgroups(Connector *connector, const char *cause) {
    if (connector->needs_cgroups) {
        error_prefix(&connector->error, "a shared scheduler needs cgroups, but ");
        return -ERROR_NOT_SUPPORTED;
    }
    /* Refusing submits would not do, as the tasks that are queued already would start. Without a
     * cause, the keeper is for tasks that still run. */
    if (connector->is_strict && cause) {
        error_prefix(&connector->error,
                     "the settings say 'strict = yes', but tasks get no cgroups, as ");
        return -ERROR_NOT_SUPPORTED;
    }
    int r = subreaper_root_prepare(connector->location, cause, &connector->error);
    if (r < 0)
        return r;
    connector->old_keeper_gone = true;
    reap_child(connector);
    /* On a host with cgroup v1 or an old kernel, a scope still keeps it out of the daemon's unit.
     */
    return systemd_is_at_hand() ? start_in_scope(connector, KEEPER_NO_CGROUPS)
                                : fork_keeper(connector, KEEPER_NO_CGROUPS, -1, -1);
}

static int start_keeper(Connector *connector) {
    if (!connector->needs_cgroups && subreaper_root_is_in_use(connector->location))
        return start_without_cgroups(connector, NULL);

    _cleanup_buffer_ Buffer root = {0};
    bool known = cgroup_root_recall(connector->location, &root);
    int r = known ? remove_old_keeper(connector, root.data) : 0;
    if (r < 0)
        return r;
    connector->old_keeper_gone = known;
    reap_child(connector);

    if (known && cgroup_root_is_own(root.data))
        return start_in(connector, root.data);
    /* systemd takes a unit's cgroup away once it is empty, and waits for that when it stops one. */
    if (known && cgroup_is_populated(cgroup_at(AT_FDCWD, root.data)) != 0)
        return systemd_is_stopping(basename(root.data))
                   ? error_set(&connector->error, ERROR_FAILED, "the keeper's unit %s is stopping",
                               basename(root.data))
                   : start_in(connector, root.data);
    r = start_in_new_root(connector);
    return r == -ERROR_NOT_SUPPORTED ? start_without_cgroups(connector, connector->error.message)
                                     : r;
}

void keeper_dismiss(Connector *connector, Channel *channel) {
    _cleanup_dict_ Dict quit = {0};
    dict_add_text(&quit, "op", KEEPER_QUIT);
    must(channel_queue(channel, &quit, NULL));
    for (Message message; channel_wait(channel, EXIT_WAIT_MSEC, &message) >= 0;)
        message_clear(&message);
    reap_child(connector);
}

/* A keeper of another release that has no children is told to quit. The result is then
 * -ECONNRESET, so that the caller starts a new one. */
static int check_version(Connector *connector, Channel *channel, const Dict *hello) {
    int64_t protocol = dict_get_int(hello, "protocol", -1);
    bool is_idle = dict_get_int(hello, "attempts", -1) == 0;
    connector->is_outdated =
        !dict_get_bool(hello, "inherits") || !dict_get_bool(hello, "user_cgroups");
    if (protocol >= KEEPER_OLDEST_PROTOCOL && protocol <= KEEPER_PROTOCOL &&
        !(connector->is_outdated && is_idle))
        return 0;
    const char *version = dict_get_string(hello, "version");
    int r = error_set(&connector->error, ERROR_NOT_SUPPORTED,
                      "the keeper (pid %d) is too %s for this daemon: it speaks protocol %lld, "
                      "not %d\nits tasks run on: let cgschedd %s see them to their end",
                      connector->pid, protocol > KEEPER_PROTOCOL ? "new" : "old",
                      (long long)protocol, KEEPER_PROTOCOL, version ? version : "of its release");
    if (!is_idle)
        return r;
    log_info("replacing an idle keeper of another release");
    keeper_dismiss(connector, channel);
    if (!connector->started)
        return -ECONNRESET;
    return error_set(&connector->error, ERROR_NOT_SUPPORTED,
                     KEEPER_PROGRAM " is of another release than cgschedd: install both again");
}

static bool uses_subreapers(const Dict *hello) {
    return streq_or_null(dict_get_string(hello, "tracking"), proctrack_subreapers.name);
}

/* A keeper whose processes this daemon cannot see is replaced in the same way, if it is idle. */
static int check_access(Connector *connector, Channel *channel, const Dict *hello,
                        const struct ucred *keeper) {
    int r = uses_subreapers(hello) ? subreaper_root_check_keeper(keeper, &connector->error) : 0;
    if (r >= 0 || dict_get_int(hello, "attempts", -1) != 0)
        return r;
    keeper_dismiss(connector, channel);
    return connector->started ? r : -ECONNRESET;
}

static int open_root(Connector *connector, const Dict *hello) {
    if (!uses_subreapers(hello))
        return cgroup_root_open(connector->location, dict_get_string(hello, "root") ?: "",
                                &connector->root, &connector->error);
    if (connector->needs_cgroups)
        return error_set(&connector->error, ERROR_NOT_SUPPORTED,
                         "a shared scheduler needs cgroups, but the keeper (pid %d) runs without\n"
                         "end it and its tasks with 'cgsched halt' first",
                         connector->pid);
    return subreaper_root_open(connector->location, &connector->root, &connector->error);
}

/* Connects and reads the hello. -ECONNREFUSED if no keeper listens; -ECONNRESET if it is worth
 * another try. */
static int greet(Connector *connector) {
    const char *socket = connector->location->keeper_socket;
    int fd = socket_connect(socket);
    if (fd < 0)
        return error_set_errno(&connector->error, fd == -ENOENT ? -ECONNREFUSED : fd,
                               "cannot reach the keeper at %s", socket);
    _cleanup_(channel_freep) Channel *channel = channel_new(fd);
    struct ucred peer;
    must(channel ? 0 : -ENOMEM);
    if (socket_peer(fd, &peer) < 0 || peer.uid != geteuid())
        return error_set(&connector->error, ERROR_FAILED, "the keeper at %s is another user's",
                         socket);
    connector->pid = peer.pid;

    _cleanup_(message_clear) Message hello = {0};
    int r = channel_wait(channel, KEEPER_PATIENCE_MSEC, &hello);
    if (r < 0)
        return error_set_errno(&connector->error, r, "the keeper (pid %d) does not answer",
                               peer.pid);
    if ((r = check_version(connector, channel, &hello.dict)) < 0 ||
        (r = check_access(connector, channel, &hello.dict, &peer)) < 0)
        return r;
    connector->can_prefetch = dict_get_bool(&hello.dict, "lines");
    connector->passes_cores = dict_get_bool(&hello.dict, "passes_cores");
    connector->can_exec = dict_get_bool(&hello.dict, "exec");
    r = open_root(connector, &hello.dict);
    if (r >= 0)
        connector->channel = TAKE_PTR(channel);
    return r;
}

int connect_to_keeper(Connector *connector) {
    connector->started = connector->old_keeper_gone = false;
    for (int pause = 1, waited = 0;; waited += pause, pause = MIN(2 * pause, MAX_PAUSE_MSEC)) {
        int r = greet(connector);
        if ((r != -ECONNREFUSED && r != -ECONNRESET) || waited > KEEPER_PATIENCE_MSEC)
            return r;
        if (r == -ECONNREFUSED && !TAKE(connector->started, true) &&
            (r = start_keeper(connector)) < 0)
            return r;
        /* A keeper that exits at once may have lost the race to another that is about to listen. */
        if (child_has_exited(connector, pause) && connector->started) {
            reap_child(connector);
            poll(NULL, 0, MAX_PAUSE_MSEC);
            return greet(connector) >= 0
                       ? 0
                       : error_set(&connector->error, ERROR_FAILED,
                                   "the keeper exited as it started: see %s/daemon.log",
                                   connector->location->state);
        }
    }
}
