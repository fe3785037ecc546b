#include "lib/scheduler.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <libgen.h>
#include <link.h>
#include <mntent.h>
#include <signal.h>
#include <spawn.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <sys/xattr.h>
#include <systemd/sd-daemon.h>

#include "base/file.h"
#include "base/process.h"
#include "base/socket.h"
#include "lib/cgsched.h"
#include "protocol/host.h"

#define EXIT_NOT_NEEDED 3

static bool read_attributes(const char *cgroup, LocationKind *ret_kind, char folder[PATH_MAX]) {
    char digit = 0;
    if (getxattr(cgroup, LOCATION_KIND_ATTRIBUTE, &digit, 1) != 1)
        return false;
    ssize_t size = getxattr(cgroup, LOCATION_FOLDER_ATTRIBUTE, folder, PATH_MAX - 1);
    folder[MAX(size, 0)] = '\0';
    *ret_kind = (LocationKind)(digit - '0');
    return *ret_kind == LOCATION_SYSTEM ||
           ((*ret_kind == LOCATION_FOLDER || *ret_kind == LOCATION_USER) && *folder == '/');
}

static bool find_from_cgroup(LocationKind *ret_kind, char folder[PATH_MAX]) {
    _cleanup_buffer_ Buffer own = {0};
    const char *path = NULL;
    if (file_read_at(AT_FDCWD, "/proc/self/cgroup", 1 << 16, &own) < 0)
        return false;
    size_t length = location_find_tasks(buffer_string(&own), &path);
    FILE *mounts = length > 0 ? setmntent("/proc/self/mounts", "re") : NULL;
    if (!mounts)
        return false;

    bool found = false;
    struct mntent mount;
    char line[PATH_MAX], cgroup[PATH_MAX];
    while (!found && getmntent_r(mounts, &mount, line, sizeof(line)))
        found = streq(mount.mnt_type, "cgroup2") &&
                snprintf(cgroup, PATH_MAX, "%s%.*s", mount.mnt_dir, (int)length, path) < PATH_MAX &&
                read_attributes(cgroup, ret_kind, folder);
    endmntent(mounts);
    return found;
}

static bool find_from_subreaper(LocationKind *ret_kind, char folder[PATH_MAX]) {
    _cleanup_buffer_ Buffer tree = {0}, digit = {0};
    ProcessStat ancestor = {.parent = getppid()};
    for (pid_t pid = 0;
         !streq(ancestor.name, SUBREAPER_NAME) || !location_of_subreaper(pid, &tree);)
        if ((pid = ancestor.parent) <= 1 || process_read_stat(pid, &ancestor) < 0)
            return false;

    char *trees = dirname(tree.data);
    snprintf(folder, PATH_MAX, "%s/" LOCATION_KIND_ATTRIBUTE, trees);
    if (file_read_at(AT_FDCWD, folder, 1, &digit) < 0)
        return false;
    *ret_kind = (LocationKind)(*buffer_string(&digit) - '0');
    snprintf(folder, PATH_MAX, "%s", dirname(trees));
    return *ret_kind == LOCATION_FOLDER || *ret_kind == LOCATION_USER;
}

/* A task finds its scheduler without the environment, so that `env -i` does not cut it off. */
static bool find_from_task(LocationKind *ret_kind, char folder[PATH_MAX]) {
    return find_from_cgroup(ret_kind, folder) || find_from_subreaper(ret_kind, folder);
}

/* The service's socket goes when its daemon keeps failing, or is stopped. Private schedulers would
 * then hand out what its tasks hold. So it also counts if its tasks' unit is active, or if it is
 * enabled under a running systemd. */
static bool machine_has_service(const Location *service) {
    return access(service->socket, F_OK) == 0 ||
           access("/sys/fs/cgroup/system.slice/cgsched-keeper.service", F_OK) == 0 ||
           (access("/etc/systemd/system/multi-user.target.wants/cgsched.service", F_OK) == 0 &&
            sd_booted() > 0);
}

int scheduler_find(Scheduler *scheduler, const char *folder, unsigned flags, Error *error) {
    Location *location = &scheduler->location;
    if (!folder && !(flags & CGSCHED_SHARED))
        folder = secure_getenv("CGSCHED_DIR");
    scheduler->named = folder && *folder;
    if (scheduler->named)
        return location_init(location, LOCATION_FOLDER, folder, error);
    if (flags != 0)
        return location_init(location, flags & CGSCHED_SHARED ? LOCATION_SYSTEM : LOCATION_USER,
                             NULL, error);

    LocationKind kind;
    char own[PATH_MAX];
    if (find_from_task(&kind, own))
        return location_init(location, kind, own, error);

    int r = location_init(location, LOCATION_SYSTEM, NULL, error);
    if (r < 0 || machine_has_service(location))
        return r;
    location_clear(location);
    return location_init(location, LOCATION_USER, NULL, error);
}

bool scheduler_choose_again(Scheduler *scheduler) {
    Location *location = &scheduler->location;
    Host self, last;
    if (!location->is_by_host || !host_recall(location->state, &last))
        return false;
    host_identify(&self);
    _cleanup_(location_clear) Location fresh = {0};
    if (host_same_processes(&self, &last) || location_init(&fresh, LOCATION_USER, NULL, NULL) < 0 ||
        streq(fresh.state, location->state))
        return false;
    fresh = TAKE(*location, fresh);
    return true;
}

int scheduler_connect(const Scheduler *scheduler, pid_t *ret_pid, Error *error) {
    const char *path = scheduler->location.socket;
    int r = socket_connect(path);
    if (r == -EAGAIN)
        return r;
    if (r == -ENOENT || r == -ECONNREFUSED)
        return -ESRCH;

    _cleanup_close_ int fd = r;
    struct ucred peer = {0};
    if (r < 0 || (r = socket_peer(fd, &peer)) < 0)
        return error_set(error, ERROR_UNREACHABLE, "cannot reach the scheduler at %s: %s", path,
                         strerror(-r));

    /* A request carries the caller's environment, so it must not go to another user's daemon. */
    uid_t self = geteuid();
    if (peer.uid != self && peer.uid != 0 && !(self == 0 && scheduler->named))
        return error_set(error, ERROR_UNREACHABLE,
                         "the scheduler at %s belongs to another user (uid %u)\n"
                         "set CGSCHED_DIR to a folder of your own",
                         path, (unsigned)peer.uid);
    *ret_pid = peer.pid;
    return TAKE_FD(fd);
}

/* Finds the daemon of the same build or installation as this code: beside the program, or in the
 * bin/ above the library. It must have the same owner, as others may be able to write there. */
static const char *find_daemon(char path[PATH_MAX]) {
    static const char *const places[] = {"", "../bin/", "../../bin/"};
    struct link_map *object = NULL;
    Dl_info info;
    bool is_library = dladdr1(places, &info, (void **)&object, RTLD_DL_LINKMAP) && *object->l_name;
    _cleanup_free_ char *self = realpath(is_library ? object->l_name : "/proc/self/exe", NULL);
    struct stat own, found;
    if (!self || stat(self, &own) < 0)
        return DAEMON_PROGRAM;

    int length = (int)(strrchr(self, '/') - self);
    for (size_t i = 0; i < (is_library ? ELEMENTSOF(places) : 1); i++)
        if (snprintf(path, PATH_MAX, "%.*s/%s" DAEMON_PROGRAM, length, self, places[i]) <
                PATH_MAX &&
            stat(path, &found) == 0 && found.st_uid == own.st_uid)
            return path;
    return DAEMON_PROGRAM;
}

static int spawn(char *const *argv, int out_fd, int error_fd, pid_t *ret_pid) {
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    int r = posix_spawn_file_actions_adddup2(&actions, out_fd, STDOUT_FILENO);
    if (r == 0)
        r = posix_spawn_file_actions_adddup2(&actions, error_fd, STDERR_FILENO);
    if (r == 0)
        r = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (r == 0)
        r = posix_spawnp(ret_pid, argv[0], &actions, &attributes, argv, environ);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return -r;
}

/* Runs the daemon with one or two options, and returns its pid. */
static pid_t spawn_daemon(const Location *location, const char *option, const char *second,
                          int out_fd, int error_fd, Error *error) {
    char path[PATH_MAX];
    const char *argv[8] = {find_daemon(path)}, **next = argv + 1;
    if (location->kind != LOCATION_FOLDER)
        *next++ = location->kind == LOCATION_SYSTEM ? "--system" : "--user";
    if (location->kind != LOCATION_SYSTEM) {
        *next++ = "--dir";
        *next++ = location->state;
    }
    *next++ = option;
    *next = second;

    pid_t pid = 0;
    int r = spawn((char *const *)argv, out_fd, error_fd, &pid);
    if (r < 0)
        return error_set(error, ERROR_UNREACHABLE,
                         "cannot run %s: %s\nput it beside cgsched or on PATH", argv[0],
                         strerror(-r));
    return pid;
}

/* Returns the child's exit code, or -EAGAIN under WNOHANG. If the caller reaps all children or
 * ignores SIGCHLD it is 0, and connecting will tell the outcome. */
static int reap(pid_t pid, int flags) {
    int status = 0;
    if (TEMP_FAILURE_RETRY(waitpid(pid, &status, flags)) == 0)
        return -EAGAIN;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static void read_output(int fd, Buffer *output) {
    if (lseek(fd, 0, SEEK_SET) == 0)
        fd_read_all(fd, 1 << 16, output);
    while (output->size > 0 && output->data[output->size - 1] == '\n')
        buffer_truncate(output, output->size - 1);
    if (startswith(buffer_string(output), DAEMON_PROGRAM ": "))
        buffer_erase(output, 0, strlen(DAEMON_PROGRAM ": "));
}

/* Such a task must not start a daemon, which would open the store of one that runs on another
 * machine. */
static bool is_task_on_slurm(void) {
    LocationKind kind;
    char folder[PATH_MAX];
    return getenv("CGSCHED_TASK_ID") && getenv("SLURM_JOB_ID") && !find_from_task(&kind, folder);
}

int starter_begin(Starter *starter, const Scheduler *scheduler, bool if_needed, Error *error) {
    if (is_task_on_slurm())
        return error_set(error, ERROR_UNREACHABLE,
                         "this task runs on Slurm, where its scheduler cannot be reached");

    _cleanup_close_ int fd = memfd_create("cgschedd-output", MFD_CLOEXEC);
    if (fd < 0)
        return error_set(error, ERROR_UNREACHABLE, "cannot start the scheduler: %s",
                         strerror(errno));

    pid_t pid = spawn_daemon(&scheduler->location, "--background", if_needed ? "--if-needed" : NULL,
                             fd, fd, error);
    if (pid < 0)
        return pid;
    *starter = (Starter){pid, (int)syscall(SYS_pidfd_open, pid, 0), TAKE_FD(fd), if_needed};
    return 0;
}

int starter_check(Starter *starter, const Scheduler *scheduler, Buffer *output, Error *error) {
    int r = reap(starter->pid, WNOHANG);
    if (r < 0)
        return r;
    starter->pid = 0;
    read_output(starter->output_fd, output);
    if (r == 0 || (starter->if_needed && r == EXIT_NOT_NEEDED))
        return r == 0;
    if (output->size == 0)
        buffer_printf(output, DAEMON_PROGRAM " ended with status %d; see %s/daemon.log", r,
                      scheduler->location.state);
    return error_set(error, ERROR_UNREACHABLE, "cannot start the scheduler: %s",
                     buffer_string(output));
}

/* Kills through the pidfd, as the pid may have been reused if the caller has reaped the child. */
void starter_clear(Starter *starter) {
    if (starter->pid > 0 && syscall(SYS_pidfd_send_signal, starter->pidfd, SIGKILL, NULL, 0) == 0)
        reap(starter->pid, 0);
    safe_close(starter->pidfd);
    safe_close(starter->output_fd);
    *starter = STARTER_NONE;
}

int scheduler_examine(const Scheduler *scheduler, const char *flag, bool json, int out_fd,
                      Error *error) {
    pid_t pid = spawn_daemon(&scheduler->location, flag, json ? "--json" : NULL, out_fd,
                             STDERR_FILENO, error);
    return pid < 0 ? pid : reap(pid, 0);
}
