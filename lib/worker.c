/* An actor's side of the binary protocol: frames on what were its stdin and stdout. */
#include <endian.h>
#include <fcntl.h>

#include "base/file.h"
#include "lib/cgsched.h"
#include "protocol/limits.h"

enum {
    FRAME_OK,
    FRAME_ERROR,
};

/* All little-endian. */
typedef struct FrameHeader {
    uint64_t call;
    uint32_t status, size;
} FrameHeader;

struct cgsched_worker {
    int in_fd, out_fd;
    bool in_call;
    uint64_t call;
    Buffer request;
};

DEFINE_CLEANUP(cgsched_worker *, cgsched_worker_free)

int cgsched_worker_new(cgsched_worker **ret) {
    if (!streq(getenv("CGSCHED_PROTOCOL") ?: "", "binary"))
        return -EPROTONOSUPPORT;
    _cleanup_(cgsched_worker_freep) cgsched_worker *worker = calloc(1, sizeof(*worker));
    if (!worker)
        return -ENOMEM;

    /* Move the frames off stdin and stdout, so that a stray printf() or a child that reads cannot
     * corrupt them. */
    worker->in_fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
    worker->out_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    _cleanup_close_ int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (worker->in_fd < 0 || worker->out_fd < 0 || null_fd < 0 || dup2(null_fd, STDIN_FILENO) < 0 ||
        dup2(STDERR_FILENO, STDOUT_FILENO) < 0)
        return -errno;
    *ret = TAKE_PTR(worker);
    return 0;
}

void cgsched_worker_free(cgsched_worker *worker) {
    if (!worker)
        return;
    safe_close(worker->in_fd);
    safe_close(worker->out_fd);
    buffer_clear(&worker->request);
    free(worker);
}

/* Returns 1, or 0 if the input ends before the first byte. */
static int read_exactly(int fd, void *data, size_t size) {
    for (size_t at = 0; at < size;) {
        ssize_t n = TEMP_FAILURE_RETRY(read(fd, (char *)data + at, size - at));
        if (n <= 0)
            return n < 0 ? -errno : at == 0 ? 0 : -EBADMSG;
        at += (size_t)n;
    }
    return 1;
}

int cgsched_worker_next(cgsched_worker *worker, const void **ret_data, size_t *ret_size) {
    if (worker->in_call)
        return -EBUSY;
    FrameHeader header = {0};
    int r = read_exactly(worker->in_fd, &header, sizeof(header));
    if (r <= 0)
        return r;

    size_t size = le32toh(header.size);
    if (size > LIMIT_CALL_BYTES)
        return -EBADMSG;
    buffer_truncate(&worker->request, 0);
    char *data = buffer_extend(&worker->request, size);
    if (!data)
        return -ENOMEM;
    r = read_exactly(worker->in_fd, data, size);
    if (r <= 0)
        return r < 0 ? r : -EBADMSG;

    worker->in_call = true;
    worker->call = header.call;
    *ret_data = data;
    *ret_size = size;
    return 1;
}

static int write_frame(cgsched_worker *worker, uint32_t status, const void *data, size_t size) {
    if (!worker->in_call)
        return -EINVAL;
    if (size > LIMIT_CALL_BYTES)
        return -E2BIG;

    /* Header and data go in one write, so that the daemon wakes only once. */
    _cleanup_buffer_ Buffer frame = {0};
    FrameHeader header = {worker->call, htole32(status), htole32((uint32_t)size)};
    buffer_append(&frame, &header, sizeof(header));
    buffer_append(&frame, size > 0 ? data : "", size);
    if (frame.failed)
        return -ENOMEM;
    worker->in_call = false;
    return fd_write_all(worker->out_fd, frame.data, frame.size);
}

int cgsched_worker_answer(cgsched_worker *worker, const void *data, size_t size) {
    return write_frame(worker, FRAME_OK, data, size);
}

int cgsched_worker_fail(cgsched_worker *worker, const char *message) {
    return write_frame(worker, FRAME_ERROR, message, strlen(message));
}
