#include "lib/worker-logs.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file-identity.h"
#include "base/file.h"
#include "protocol/worker.h"

#define LOG_MODE 0600

static int create(WorkerLog *log, const char *path) {
    const int flags = O_WRONLY | O_CREAT | O_EXCL | O_APPEND | O_CLOEXEC;
    unlink(path);
    int fd = open(path, flags, LOG_MODE);
    if (fd < 0 && errno == ENOENT && make_folders_above(path, 0700) >= 0)
        fd = open(path, flags, LOG_MODE);
    if (fd < 0)
        return -errno;
    safe_close(TAKE(log->fd, fd));
    return 0;
}

/* The daemon may have linked it for the last call just as that ended, or for this one already. What
 * was printed between two calls stays in it, and so goes to the next one's log. */
static bool spare_can_serve(const WorkerLog *log) {
    struct stat spare, own;
    if (!log->spare_path || log->is_spent || fstat(log->fd, &spare) < 0)
        return false;
    return spare.st_nlink == 1 || (stat(log->path, &own) == 0 && is_same_file(&spare, &own));
}

int worker_log_begin(WorkerLog *log, const char *path, const char *spare_folder) {
    free(TAKE(log->path, strdup(path)));
    if (!log->path)
        return -ENOMEM;
    if (!spare_folder || !spare_can_serve(log)) {
        free(TAKE_PTR(log->spare_path));
        log->is_spent = false;
        if (spare_folder &&
            asprintf(&log->spare_path, "%s/%s", spare_folder, SPARE_LOG_NAME(log->stream)) < 0) {
            log->spare_path = NULL;
            return -ENOMEM;
        }
        int r = create(log, log->spare_path ?: path);
        if (r < 0)
            return r;
    }
    return dup2(log->fd, log->stream) < 0 ? -errno : 0;
}

bool worker_log_end(WorkerLog *log) {
    struct stat status;
    if (!log->spare_path || fstat(log->fd, &status) < 0)
        return true;
    log->is_spent = status.st_size > 0 || status.st_nlink > 1;
    /* If the daemon has linked it already, this does nothing. */
    if (status.st_size > 0 && rename(log->spare_path, log->path) < 0 &&
        make_folders_above(log->path, 0700) >= 0)
        (void)rename(log->spare_path, log->path);
    return log->is_spent;
}

void worker_log_clear(WorkerLog *log) {
    safe_close(TAKE_FD(log->fd));
    free(TAKE_PTR(log->path));
    free(TAKE_PTR(log->spare_path));
}
