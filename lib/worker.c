/* A worker's side of the protocols in protocol/worker.h. */
#include "protocol/worker.h"

#include <endian.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "base/units.h"
#include "lib/cgsched.h"
#include "lib/worker-logs.h"
#include "protocol/dict.h"

typedef enum Mode {
    MODE_BINARY,
    MODE_TASK,
    MODE_ONCE,
} Mode;

static const char *const mode_names[] = {"binary", "task", PROTOCOL_ONCE, NULL};

struct cgsched_worker {
    Mode mode;
    int in_fd, out_fd;
    int wakeup_fd;        /* the caller's; or -1 */
    pid_t pid;            /* a child that a call has forked must not answer too */
    uint64_t cpus;        /* thousandths */
    uint64_t most_memory; /* of each call in a pool; or 0 */
    WorkerLog logs[2];
    int exit_code;

    bool in_call, has_had_call;
    uint64_t call;
    Buffer request, input_list;
    char **inputs; /* they point into `input_list` */
    size_t n_inputs;
    char *result_path;
    usec_t cpu_before;

    Dict frame;     /* a view of `request` */
    DictEntry next; /* in the frame's prefetched calls */
    bool has_next;  /* the last answer named it */
};

DEFINE_CLEANUP(cgsched_worker *, cgsched_worker_free)

static uint64_t number_from_environment(const char *name) {
    return strtoull(getenv(name) ?: "0", NULL, 10);
}

int cgsched_worker_new(cgsched_worker **ret) {
    int mode = text_index(mode_names, getenv("CGSCHED_PROTOCOL") ?: "");
    if (mode < 0)
        return -EPROTONOSUPPORT;
    _cleanup_(cgsched_worker_freep) cgsched_worker *worker = malloc(sizeof(*worker));
    if (!worker)
        return -ENOMEM;
    *worker = (cgsched_worker){
        .mode = mode,
        .wakeup_fd = -1,
        .pid = getpid(),
        .most_memory = number_from_environment("CGSCHED_WORKER_MEMORY"),
        .logs = {{.stream = STDOUT_FILENO, .fd = -1}, {.stream = STDERR_FILENO, .fd = -1}},
    };
    (void)parse_milli(getenv("CGSCHED_CPUS") ?: "1", &worker->cpus, NULL);

    /* Move the frames off stdin and stdout, so that a stray printf() or a child that reads cannot
     * corrupt them. */
    worker->in_fd = fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 3);
    worker->out_fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 3);
    _cleanup_close_ int null_fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (worker->in_fd < 0 || worker->out_fd < 0 || null_fd < 0 || dup2(null_fd, STDIN_FILENO) < 0 ||
        (mode != MODE_ONCE && dup2(STDERR_FILENO, STDOUT_FILENO) < 0))
        return -errno;
    *ret = TAKE_PTR(worker);
    return 0;
}

void cgsched_worker_free(cgsched_worker *worker) {
    if (!worker)
        return;
    safe_close(worker->in_fd);
    safe_close(worker->out_fd);
    for (size_t i = 0; i < ELEMENTSOF(worker->logs); i++)
        worker_log_clear(&worker->logs[i]);
    buffer_clear(&worker->request);
    buffer_clear(&worker->input_list);
    free(worker->inputs);
    free(worker->result_path);
    free(worker);
}

/* That of the process and of the children that it has waited for. */
static usec_t cpu_time(void) {
    struct rusage children = {0};
    getrusage(RUSAGE_CHILDREN, &children);
    return clock_now(CLOCK_PROCESS_CPUTIME_ID) +
           (usec_t)(children.ru_utime.tv_sec + children.ru_stime.tv_sec) * USEC_PER_SEC +
           (usec_t)(children.ru_utime.tv_usec + children.ru_stime.tv_usec);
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

void cgsched_worker_set_wakeup_fd(cgsched_worker *worker, int fd) {
    worker->wakeup_fd = fd;
}

static int await_frame(const cgsched_worker *worker) {
    struct pollfd fds[] = {{.fd = worker->wakeup_fd, .events = POLLIN},
                           {.fd = worker->in_fd, .events = POLLIN}};
    if (worker->wakeup_fd < 0)
        return 0;
    if (poll(fds, ELEMENTSOF(fds), -1) < 0)
        return -errno;
    return fds[0].revents ? -EINTR : 0;
}

static int read_frame(cgsched_worker *worker) {
    FrameHeader header = {0};
    int r = await_frame(worker);
    if (r < 0 || (r = read_exactly(worker->in_fd, &header, sizeof(header))) <= 0)
        return r;

    size_t size = le32toh(header.size);
    if (size > MOST_TASK_FRAME)
        return -EBADMSG;
    buffer_truncate(&worker->request, 0);
    char *data = buffer_extend(&worker->request, size);
    if (!data)
        return -ENOMEM;
    worker->call = le64toh(header.call);
    return read_exactly(worker->in_fd, data, size) ?: -EBADMSG;
}

/* `inputs` is the file that lists them, one on each line; or NULL. */
static int take_files(cgsched_worker *worker, const char *result, const char *inputs) {
    Buffer *list = &worker->input_list;
    free(TAKE_PTR(worker->inputs));
    free(TAKE(worker->result_path, result ? strdup(result) : NULL));
    buffer_truncate(list, 0);
    worker->n_inputs = 0;
    int r = !result                ? -EBADMSG
            : !worker->result_path ? -ENOMEM
            : inputs               ? file_read_at(AT_FDCWD, inputs, SIZE_MAX / 2, list)
                                   : 0;
    if (r < 0 || !inputs)
        return r;

    for (size_t i = 0; i < list->size; i++)
        if (list->data[i] == '\n') {
            list->data[i] = '\0';
            worker->n_inputs++;
        }
    worker->inputs = string_list_to_strv(string_list_of(list));
    return worker->inputs ? 0 : -ENOMEM;
}

static int begin_task(cgsched_worker *worker, const Dict *call, const void **ret_data,
                      size_t *ret_size) {
    DictEntry payload;
    if (!dict_find(call, "payload", &payload))
        return -EBADMSG;
    const char *spares = dict_get_string(&worker->frame, "spares");
    int r;
    if ((r = worker_log_begin(&worker->logs[0], dict_get_string(call, "stdout") ?: "", spares)) <
            0 ||
        (r = worker_log_begin(&worker->logs[1], dict_get_string(call, "stderr") ?: "", spares)) <
            0 ||
        (r = take_files(worker, dict_get_string(call, "result"), dict_get_string(call, "inputs"))) <
            0)
        return r;
    worker->cpu_before = cpu_time();
    *ret_data = payload.value;
    *ret_size = payload.size;
    return 1;
}

/* Header and body go in one write, so that the daemon wakes only once. */
static int write_frame(cgsched_worker *worker, uint32_t status, const Buffer *body) {
    _cleanup_buffer_ Buffer frame = {0};
    const FrameHeader header = {htole64(worker->call), htole32(status),
                                htole32((uint32_t)body->size)};
    buffer_append(&frame, &header, sizeof(header));
    buffer_append(&frame, buffer_string(body), body->size);
    if (frame.failed || body->failed)
        return -ENOMEM;
    worker->in_call = false;
    return fd_write_all(worker->out_fd, frame.data, frame.size);
}

static int skip_prefetched(cgsched_worker *worker) {
    _cleanup_dict_ Dict answer = {0};
    dict_add_bool(&answer, "skipped", true);
    return write_frame(worker, FRAME_OK, &answer.bytes);
}

static int next_task(cgsched_worker *worker, const void **ret_data, size_t *ret_size) {
    int r = 0;
    if (TAKE(worker->has_next, false)) {
        const Dict call = dict_entry_dict(&worker->next);
        worker->call = dict_get_uint(&call, "id", 0);
        if (clock_now(CLOCK_MONOTONIC) < dict_get_uint(&worker->frame, "until", 0))
            return begin_task(worker, &call, ret_data, ret_size);
        r = skip_prefetched(worker);
    }
    if (r < 0 || (r = read_frame(worker)) <= 0)
        return r;
    worker->next = (DictEntry){0};
    r = dict_view(worker->request.data, worker->request.size, &worker->frame);
    return r < 0 ? r : begin_task(worker, &worker->frame, ret_data, ret_size);
}

static int read_only_call(cgsched_worker *worker) {
    if (TAKE(worker->has_had_call, true))
        return 0;
    worker->exit_code = EXIT_FAILURE; /* until it has answered */
    worker->call = number_from_environment("CGSCHED_TASK_ID");
    int r = fd_read_all(worker->in_fd, LIMIT_CALL_BYTES, &worker->request);
    if (r < 0 || (r = take_files(worker, getenv("CGSCHED_RESULT"), getenv("CGSCHED_INPUTS"))) < 0)
        return r;
    return 1;
}

int cgsched_worker_next(cgsched_worker *worker, const void **ret_data, size_t *ret_size) {
    if (worker->in_call)
        return -EBUSY;
    int r = worker->mode == MODE_TASK   ? next_task(worker, ret_data, ret_size)
            : worker->mode == MODE_ONCE ? read_only_call(worker)
                                        : read_frame(worker);
    if (r > 0 && worker->mode != MODE_TASK) {
        *ret_data = buffer_string(&worker->request);
        *ret_size = worker->request.size;
    }
    worker->in_call = r > 0;
    return r;
}

uint64_t cgsched_worker_id(const cgsched_worker *worker) {
    return worker->call;
}

double cgsched_worker_cpus(const cgsched_worker *worker) {
    return (double)worker->cpus / MILLI;
}

const char *const *cgsched_worker_inputs(const cgsched_worker *worker, size_t *ret_n) {
    static const char *const none[] = {NULL};
    if (ret_n)
        *ret_n = worker->n_inputs;
    return worker->inputs ? (const char *const *)worker->inputs : none;
}

int cgsched_worker_exit_code(const cgsched_worker *worker) {
    return worker->exit_code;
}

static size_t total_size(const struct iovec *parts, size_t n) {
    size_t size = 0;
    for (size_t i = 0; i < n; i++)
        size += parts[i].iov_len;
    return size;
}

static void join(const struct iovec *parts, size_t n, Buffer *out) {
    for (size_t i = 0; i < n; i++)
        if (parts[i].iov_len > 0)
            buffer_append(out, parts[i].iov_base, parts[i].iov_len);
}

/* A draft that is not whole is removed. */
static int write_draft(const cgsched_worker *worker, const struct iovec *parts, size_t n) {
    int fd = open(worker->result_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    int r = fd < 0 ? -errno : 0;
    for (size_t i = 0; r >= 0 && i < n; i++)
        r = fd_write_all(fd, parts[i].iov_base, parts[i].iov_len);
    if (fd >= 0 && close(fd) < 0 && r >= 0)
        r = -errno;
    if (r < 0)
        unlink(worker->result_path);
    return r;
}

static bool has_children(void) {
    siginfo_t info;
    return waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
}

/* Whether it keeps over half of the memory that the next call would be allowed. */
static bool holds_much_memory(const cgsched_worker *worker) {
    _cleanup_buffer_ Buffer statm = {0};
    if (worker->most_memory == 0 || file_read_at(AT_FDCWD, "/proc/self/statm", 256, &statm) < 0)
        return false;
    char *rest = strchrnul(buffer_string(&statm), ' ');
    uint64_t resident = strtoull(rest, &rest, 10), shared = strtoull(rest, NULL, 10);
    return saturating_sub(resident, shared) * (uint64_t)getpagesize() > worker->most_memory / 2;
}

static int finish_task(cgsched_worker *worker, const char *error, const struct iovec *parts,
                       size_t n) {
    _cleanup_dict_ Dict answer = {0};
    _cleanup_buffer_ Buffer data = {0};
    Error failure;
    int r = 0;
    if (total_size(parts, n) <= MOST_EMBEDDED)
        join(parts, n, &data);
    else if ((r = write_draft(worker, parts, n)) >= 0)
        dict_add_bool(&answer, "in_file", true);
    if (r < 0) {
        error_format(&failure, ERROR_FAILED, -r, "cannot write its result");
        error = error ?: failure.message;
    }

    if (!dict_has(&answer, "in_file"))
        dict_add_bytes(&answer, "data", buffer_string(&data), data.size);
    if (error)
        dict_add_bytes(&answer, "error", error, strnlen(error, LONGEST_CALL_ERROR));
    dict_add_uint(&answer, "cpu", cpu_time() - worker->cpu_before);
    bool has_stdout = worker_log_end(&worker->logs[0]);
    if (worker_log_end(&worker->logs[1]) || has_stdout)
        dict_add_bool(&answer, "printed", true);
    const Dict prefetched = dict_get_dict(&worker->frame, "prefetched");
    worker->has_next = !dict_has(&answer, "in_file") && dict_next(&prefetched, &worker->next);
    if (worker->has_next) {
        const Dict call = dict_entry_dict(&worker->next);
        dict_add_uint(&answer, "next", dict_get_uint(&call, "id", 0));
    } else if (has_children() || holds_much_memory(worker))
        dict_add_bool(&answer, "last", true);
    return data.failed ? -ENOMEM : write_frame(worker, FRAME_OK, &answer.bytes);
}

static int finish_only_call(cgsched_worker *worker, const char *error, const struct iovec *parts,
                            size_t n) {
    int r = write_draft(worker, parts, n);
    if (r < 0)
        return r;
    worker->in_call = false;
    worker->exit_code = error ? EXIT_FAILURE : EXIT_SUCCESS;
    if (error) /* the record has only the exit code */
        (void)dprintf(STDERR_FILENO, "%s\n", error);
    return 0;
}

int cgsched_worker_finish(cgsched_worker *worker, const char *error, const struct iovec *parts,
                          size_t n) {
    if (!worker->in_call || (worker->mode != MODE_BINARY && getpid() != worker->pid))
        return -EINVAL;
    fflush(stdout);
    fflush(stderr);
    if (worker->mode == MODE_TASK)
        return finish_task(worker, error, parts, n);
    if (worker->mode == MODE_ONCE)
        return finish_only_call(worker, error, parts, n);

    _cleanup_buffer_ Buffer body = {0};
    if ((error ? strlen(error) : total_size(parts, n)) > LIMIT_CALL_BYTES)
        return -E2BIG;
    if (error)
        buffer_puts(&body, error);
    else
        join(parts, n, &body);
    return write_frame(worker, error ? FRAME_ERROR : FRAME_OK, &body);
}

int cgsched_worker_answer(cgsched_worker *worker, const void *data, size_t size) {
    return cgsched_worker_finish(worker, NULL, &(struct iovec){(void *)data, size}, 1);
}

int cgsched_worker_fail(cgsched_worker *worker, const char *message) {
    return cgsched_worker_finish(worker, message, NULL, 0);
}
