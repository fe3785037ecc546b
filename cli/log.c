#include "cli/log.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "cli/format.h"
#include "cli/message.h"

#define CHUNK 65536

void log_clear(Log *log) {
    safe_close(log->fd);
    free(log->path);
    *log = LOG_OF(log->id);
}

/* Opening a FIFO or a device would take its bytes from their reader, so look first. */
static void open_named(Log *log, const char *path) {
    struct stat status;
    if (!log->path)
        log->path = xstrdup(path);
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

    log->state = task_state(reply);
    log->attempt = cgsched_record_int(reply, "attempt", 0);
    if (log->fd < 0 && cgsched_record_fd(reply, "fd") >= 0)
        log->fd = fcntl(cgsched_record_fd(reply, "fd"), F_DUPFD_CLOEXEC, 3);
    else if (log->fd < 0 && cgsched_record_string(reply, "path"))
        open_named(log, cgsched_record_string(reply, "path"));
    return 0;
}

static off_t file_size(int fd) {
    struct stat status;
    return fstat(fd, &status) == 0 ? status.st_size : 0;
}

/* The cap on a log's size drops its start by punching a hole, and marks the file as sticky. */
static off_t first_kept(int fd, off_t from) {
    struct stat status;
    if (fstat(fd, &status) < 0 || !(status.st_mode & S_ISVTX))
        return from;
    off_t data = lseek(fd, from, SEEK_DATA);
    return MAX(data, from);
}

void log_skip_dropped(Log *log) {
    off_t kept = first_kept(log->fd, log->offset);
    if (kept > log->offset && !TAKE(log->told_of_cap, true))
        message("the first %s of task %" PRIu64 "'s log were dropped, by the setting log-size",
                format_size((uint64_t)kept).text, log->id);
    log->offset = kept;
}

void log_seek_tail(Log *log, uint64_t lines, off_t most_bytes) {
    char chunk[CHUNK];
    off_t size = file_size(log->fd), floor = first_kept(log->fd, size - MIN(size, most_bytes));
    log->offset = lines == 0 ? size : floor;

    /* The last byte ends the last line, whatever it is. */
    for (off_t end = size - 1; lines > 0 && end > floor;) {
        off_t start = MAX(end - CHUNK, floor);
        ssize_t n = pread(log->fd, chunk, (size_t)(end - start), start);
        for (const char *p; n > 0 && (p = memrchr(chunk, '\n', (size_t)n)); n = p - chunk)
            if (--lines == 0) {
                log->offset = start + (p - chunk) + 1;
                return;
            }
        end = start;
    }
}

static void print_lines(Log *log, const char *prefix, const char *data, size_t size) {
    for (size_t at = 0, length; at < size; at += length) {
        const char *newline = memchr(data + at, '\n', size - at);
        length = newline ? (size_t)(newline + 1 - data) - at : size - at;
        if (!log->in_line)
            fputs(prefix, stdout);
        fwrite(data + at, 1, length, stdout);
        log->in_line = !newline;
    }
}

int log_print(Log *log, const char *prefix, bool last) {
    char chunk[CHUNK];
    off_t size = file_size(log->fd);
    /* Its task has truncated it. */
    if (size < log->offset)
        log->offset = 0;

    /* Only up to the size just seen, so that a task that never stops printing starves no other. */
    while (log->offset < size && !ferror(stdout)) {
        log_skip_dropped(log);
        ssize_t n = pread(log->fd, chunk, sizeof(chunk), log->offset);
        if (n < 0)
            return -errno;
        if (prefix && !last && n < CHUNK) {
            const char *newline = memrchr(chunk, '\n', (size_t)n);
            n = newline ? newline + 1 - chunk : 0;
        }
        if (n == 0)
            break;
        if (prefix)
            print_lines(log, prefix, chunk, (size_t)n);
        else
            fwrite(chunk, 1, (size_t)n, stdout);
        log->offset += n;
    }
    if (last && TAKE(log->in_line, false))
        putchar('\n');
    return 0;
}
