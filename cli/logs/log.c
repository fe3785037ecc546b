#include "cli/logs/log.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "cli/output/format.h"
#include "cli/output/message.h"

void log_clear(Log *log) {
    safe_close(log->fd);
    free(log->path);
    *log = LOG_OF(log->id);
}

/* Opens only a regular file: reading a FIFO or a device would take bytes from its real reader. */
static void open_named(Log *log, const char *path) {
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode))
        errno = ESPIPE;
    else
        log->fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    log->path_error = log->fd < 0 ? errno : 0;
}

int log_open(Log *log, cgsched_client *client, const char *stream, int64_t attempt) {
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    _cleanup_record_ cgsched_record *reply = NULL;
    cgsched_options_set_int(request, "id", (int64_t)log->id);
    cgsched_options_set(request, "stream", stream);
    if (attempt > 0)
        cgsched_options_set_int(request, "attempt", attempt);
    int r = cgsched_open_log(client, request, &reply);
    if (r < 0)
        return r;

    log->client = client;
    log->stream = stream;
    log->state = task_state(reply);
    log->attempt = cgsched_record_int(reply, "attempt", 0);
    log->foreground = cgsched_record_flag(reply, "foreground");
    log->appended = cgsched_record_flag(reply, "appended");
    log->replaced = cgsched_record_string(reply, "replaced") != NULL;
    const char *path = cgsched_record_string(reply, log->replaced ? "replaced" : "path");
    if (path && !log->path)
        log->path = xstrdup(path);

    int fd = cgsched_record_fd(reply, "fd");
    if (log->replaced)
        safe_close(TAKE_FD(log->fd));
    else if (log->fd < 0 && fd >= 0) {
        log->fd = fcntl(fd, F_DUPFD_CLOEXEC, 3);
        log->path_error = log->fd < 0 ? errno : 0;
    } else if (log->fd < 0 && path)
        open_named(log, path);
    return 0;
}

off_t log_size(const Log *log) {
    struct stat status;
    return fstat(log->fd, &status) == 0 ? status.st_size : 0;
}

bool log_is_same_file(const Log *a, const Log *b) {
    return a->path && b->path && streq(a->path, b->path);
}

/* The first offset from `from` on that still has data. The daemon caps a log's size by punching a
 * hole at its start, and marks such a file with the sticky bit. */
static off_t first_kept(int fd, off_t from) {
    struct stat status;
    if (fstat(fd, &status) < 0 || !(status.st_mode & S_ISVTX))
        return from;
    off_t data = lseek(fd, from, SEEK_DATA);
    return MAX(data, from);
}

void log_seek_tail(Log *log, uint64_t lines, off_t most_bytes) {
    char chunk[LOG_CHUNK];
    off_t size = log_size(log), floor = first_kept(log->fd, size - MIN(size, most_bytes));
    log->offset = lines == 0 ? size : floor;

    /* Skip the last byte: it belongs to the last line, whether or not it is a newline. */
    for (off_t end = size - 1; lines > 0 && end > floor;) {
        off_t start = MAX(end - LOG_CHUNK, floor);
        ssize_t n = pread(log->fd, chunk, (size_t)(end - start), start);
        for (const char *p; n > 0 && (p = memrchr(chunk, '\n', (size_t)n)); n = p - chunk)
            if (--lines == 0) {
                log->offset = start + (p - chunk) + 1;
                return;
            }
        end = start;
    }
}

static void skip_dropped(Log *log) {
    off_t kept = first_kept(log->fd, log->offset);
    if (kept > log->offset && !TAKE(log->told_of_cap, true))
        message("the first %s of task %" PRIu64 "'s log were dropped, by the setting log-size",
                format_size((uint64_t)kept).text, log->id);
    if (kept > log->offset)
        log->n_recent = 0;
    log->offset = kept;
}

/* Compares the bytes before the offset as well as the size, as a truncated file may have grown past
 * the offset again. */
static bool was_truncated(const Log *log, const char *recent, ssize_t n_read) {
    off_t start = log->offset - (off_t)log->n_recent;
    if (n_read <= (ssize_t)log->n_recent && log_size(log) < log->offset)
        return true;
    return n_read >= (ssize_t)log->n_recent && memcmp(recent, log->recent, log->n_recent) != 0 &&
           first_kept(log->fd, start) == start;
}

/* Whether what was just read may be a later attempt's. Only the daemon knows, and it counts an
 * attempt before that empties the file, so it is asked after the read. If it does not answer, it
 * starts no attempt either. */
static bool was_replaced(Log *log) {
    return log->path && !log->appended &&
           log_open(log, log->client, log->stream, log->attempt) >= 0 && log->replaced;
}

ssize_t log_peek(Log *log, char chunk[LOG_CHUNK]) {
    if (log->fd < 0)
        return 0;
    for (;;) {
        skip_dropped(log);
        char recent[sizeof(log->recent)];
        struct iovec parts[] = {{recent, log->n_recent}, {chunk, LOG_CHUNK}};
        ssize_t n = preadv(log->fd, parts, 2, log->offset - (off_t)log->n_recent);
        if (n < 0)
            return -errno;
        ssize_t size = MAX(n - (ssize_t)log->n_recent, 0);
        bool truncated = was_truncated(log, recent, n);
        if ((truncated || (size > 0 && !state_has_ended(log->state))) && was_replaced(log))
            return 0;
        if (!truncated)
            return size;

        if (!TAKE(log->told_of_truncation, true))
            message("the log of task %" PRIu64 " was truncated, so lines may be missing\n"
                    "'>/dev/stderr' does that in a script, and '>&2' does not",
                    log->id);
        log->offset = log->shown.end = 0;
        log->n_recent = 0;
    }
}

void log_consume(Log *log, const char *chunk, size_t size) {
    size_t fresh = MIN(size, sizeof(log->recent));
    size_t kept = MIN(log->n_recent, sizeof(log->recent) - fresh);
    memmove(log->recent, log->recent + log->n_recent - kept, kept);
    memcpy(log->recent + kept, chunk + size - fresh, fresh);
    log->n_recent = kept + fresh;
    log->offset += (off_t)size;
}
