#include "daemon/instance/instance.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/process.h"
#include "base/socket.h"
#include "base/text.h"
#include "protocol/host.h"

#define LOCK_POLL (2 * USEC_PER_MSEC)
#define LOCK_TIMEOUT (120 * USEC_PER_SEC)
#define LARGEST_LOG (1 << 20)

static bool is_unused(const char *path) {
    static const char *const harmless[] = {".", "..", "cgsched.conf", NULL};
    DIR *folder = opendir(path);
    if (!folder)
        return false;
    const struct dirent *entry;
    while ((entry = readdir(folder)) && text_index(harmless, entry->d_name) >= 0) {
    }
    closedir(folder);
    return entry == NULL;
}

/* A container that is run with a bare user id has HOME=/. */
int instance_check_folder(const Location *location, Error *error) {
    if (location->kind == LOCATION_SYSTEM || access(location->state, F_OK) == 0)
        return 0;
    _cleanup_free_ char *above = xstrdup(location->state);
    for (char *slash; (slash = strrchr(above, '/'));) {
        *slash = '\0';
        if (access(*above ? above : "/", W_OK | X_OK) == 0)
            break;
        if (errno == EACCES || errno == EROFS)
            return error_set(error, ERROR_ACCESS_DENIED,
                             "cannot make the folder %s: %s\n"
                             "set CGSCHED_DIR to a folder that you can write to",
                             location->state, strerror(errno));
    }
    return 0;
}

/* A folder that has other uses keeps its mode; our files in it are private all the same. */
static int make_own_folder(const char *path, mode_t mode, Error *error) {
    struct stat status;
    int r = make_folders(path, mode);
    if (r < 0 || (stat(path, &status) < 0 && (r = -errno)))
        return error_set_errno(error, r, "cannot make the folder %s", path);
    if (!S_ISDIR(status.st_mode))
        return error_set(error, ERROR_INVALID, "%s is not a folder", path);
    if (status.st_uid != geteuid())
        return error_set(error, ERROR_ACCESS_DENIED,
                         "%s belongs to user %u: a scheduler needs a folder of its user's own",
                         path, (unsigned)status.st_uid);
    if ((status.st_mode & 0777) == mode || (is_unused(path) && chmod(path, mode) == 0))
        return 0;
    if (status.st_mode & S_IWOTH)
        return error_set(error, ERROR_ACCESS_DENIED,
                         "anyone can write to %s: give the scheduler a folder of its own", path);
    return 0;
}

static char *shared_marker(const Location *location) {
    return xasprintf("%s/shared", location->state);
}

bool instance_was_shared(const Location *location) {
    _cleanup_free_ char *path = shared_marker(location);
    return access(path, F_OK) == 0;
}

static int mark_shared(const Location *location, Error *error) {
    _cleanup_free_ char *path = shared_marker(location);
    _cleanup_close_ int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    return fd < 0 || fsync(fd) < 0 ? error_set_errno(error, errno, "cannot make %s", path) : 0;
}

static int make_scheduler_folders(const Location *location, bool shared, Error *error) {
    if (location->kind != LOCATION_SYSTEM)
        return make_own_folder(location->state, shared ? 0711 : 0700, error);

    /* The data folder lies beside the state folder, and users must reach their parts of it. */
    int r = make_folders(location->state, 0755);
    if (r < 0)
        return error_set_errno(error, r, "cannot make the folder %s", location->state);
    r = make_own_folder(location->runtime, 0755, error);
    return r < 0 ? r : make_own_folder(location->state, 0700, error);
}

void instance_unlock(InstanceLock *lock) {
    /* A child between its fork and its exec shares the folder's lock, so closing is not enough. */
    if (lock->folder_fd >= 0)
        flock(lock->folder_fd, LOCK_UN);
    closep(&lock->folder_fd);
    closep(&lock->file_fd);
}

/* The lock file gets a record lock, which a child does not inherit between its fork and its
 * exec. */
static int try_lock(const InstanceLock *lock) {
    if (lockf(lock->file_fd, F_TLOCK, 0) < 0)
        return errno == EACCES ? -EAGAIN : -errno;
    /* Not every file system can lock a folder. */
    return flock(lock->folder_fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK ? -EAGAIN : 0;
}

static int refuse_other_host(const Location *location, const Host *other, Error *error) {
    return error_set(error, ERROR_FAILED,
                     "the scheduler in %s is in use on another machine or container, %s\n"
                     "run the command there, or set CGSCHED_DIR to a folder for this one",
                     location->state, other->name);
}

/* From outside a container its processes can be seen. Its keeper would still start tasks inside it,
 * and report pids that mean others here. */
static bool has_keeper_elsewhere(const Location *location, const Host *self, const Host *last) {
    pid_t keeper = host_lock_holder(location->runtime, "keeper.lock");
    return keeper == 0 || (keeper > 0 && host_same_kernel(self, last) &&
                           host_pid_namespace_of(keeper) == last->pid_namespace);
}

int instance_check_host(const Location *location, Error *error) {
    Host self, last;
    host_identify(&self);
    bool has_daemon = host_file_is_locked(location->runtime, "lock");
    if (!host_recall(location->state, &last) || host_same_processes(&self, &last))
        return 0;
    /* A daemon in another container of this machine can still be reached through its socket. After
     * a reboot, systemd starts this machine's keeper while the record is the last boot's. */
    bool is_out_of_reach =
        has_daemon ? !host_same_kernel(&self, &last) : has_keeper_elsewhere(location, &self, &last);
    return is_out_of_reach ? refuse_other_host(location, &last, error) : 0;
}

/* A full disk must not keep the daemon from listing and cancelling, so this may fail. */
static void record_host(const Location *location) {
    Host self;
    host_identify(&self);
    (void)host_record(location->state, &self);
}

/* Daemons take turns at this, or one that lost the lock could overwrite the winner's record of its
 * host. On a full disk, where the file for that cannot be made, they do without. */
static int try_claim(const Location *location, const InstanceLock *lock, Error *error) {
    _cleanup_free_ char *path = xasprintf("%s/host.lock", location->state);
    _cleanup_close_ int turn_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (turn_fd >= 0 && lockf(turn_fd, F_TLOCK, 0) < 0 && (errno == EAGAIN || errno == EACCES))
        return -EAGAIN;
    int r = instance_check_host(location, error);
    if (r < 0)
        return r;
    /* So that no command here finds the lock taken, and takes it for the last host's. */
    if (!host_file_is_locked(location->runtime, "lock"))
        record_host(location);

    if ((r = try_lock(lock)) < 0)
        return error_set_errno(error, r, "cannot lock %s/lock", location->runtime);
    record_host(location);
    return 0;
}

/* The holder of the lock may be starting or leaving, so wait until it serves or is gone. */
int instance_claim(const Location *location, bool shared, bool has_socket, InstanceLock *lock,
                   Error *error) {
    *lock = (InstanceLock){-1, -1};
    int r = make_scheduler_folders(location, shared, error);
    if (r < 0)
        return instance_check_folder(location, error) ?: r; /* which may know the way out */
    r = instance_check_host(location, error);
    if (r >= 0 && shared)
        r = mark_shared(location, error);
    if (r < 0)
        return r;

    _cleanup_free_ char *path = xasprintf("%s/lock", location->runtime);
    lock->folder_fd = open(location->state, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    lock->file_fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
    if (lock->file_fd < 0)
        return error_set_errno(error, errno, "cannot lock %s", path);
    for (usec_t waited = 0; (r = try_claim(location, lock, error)) == -EAGAIN;
         waited += LOCK_POLL) {
        if (waited >= LOCK_TIMEOUT)
            return error_set_errno(error, ETIMEDOUT, "cannot lock %s", path);

        _cleanup_close_ int other = has_socket ? -1 : socket_connect(location->socket);
        if (other >= 0 || other == -EAGAIN)
            return error_set(error, ERROR_CONFLICT, "a daemon serves %s already", location->socket);
        usleep(LOCK_POLL);
    }
    return r;
}

int instance_inherited_socket(void) {
    if (sd_listen_fds(true) < 1)
        return -1;
    fcntl(SD_LISTEN_FDS_START, F_SETFL, O_NONBLOCK);
    return SD_LISTEN_FDS_START;
}

static void redirect(int fd, const char *path, int flags) {
    int opened = open(path, flags | O_NOCTTY, 0600);
    if (opened < 0)
        opened = open("/dev/null", O_RDWR);
    if (opened >= 0 && opened != fd) {
        dup2(opened, fd);
        close(opened);
    }
}

int instance_detach(Error *error) {
    redirect(STDIN_FILENO, "/dev/null", O_RDONLY);
    redirect(STDOUT_FILENO, "/dev/null", O_WRONLY);
    if (fcntl(STDERR_FILENO, F_GETFD) < 0)
        redirect(STDERR_FILENO, "/dev/null", O_WRONLY);
    close_descriptors(STDERR_FILENO + 1, ~0U);

    int report[2];
    pid_t pid = pipe2(report, O_CLOEXEC) < 0 ? -1 : fork();
    if (pid < 0)
        return error_set_errno(error, errno, "cannot start the daemon");
    if (pid == 0) {
        close(report[0]);
        setsid();
        return report[1];
    }

    unsigned char status;
    close(report[1]);
    _exit(TEMP_FAILURE_RETRY(read(report[0], &status, 1)) == 1 ? status : EXIT_FAILURE);
}

void instance_report(int fd, int status, const char *log) {
    struct stat old;
    if (log && stat(log, &old) == 0 && old.st_size > LARGEST_LOG) {
        _cleanup_free_ char *kept = xasprintf("%s.old", log);
        rename(log, kept);
    }
    redirect(STDERR_FILENO, log ? log : "/dev/null", O_WRONLY | O_CREAT | O_APPEND);
    fd_write_all(fd, &(unsigned char){(unsigned char)status}, 1);
    close(fd);
}
