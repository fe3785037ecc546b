/* The keeper holds the pipes too, with a memory file (Progress) that says how far the present
 * call has come. The answer is read straight into that file. So a later daemon carries on from
 * the very byte, unless this one died inside a read or a write. */

#include "daemon/exec/actor/pipes.h"

#include <fcntl.h>
#include <limits.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/crash.h"
#include "daemon/core/attempt.h"
#include "daemon/core/call-prefetch.h"

#define STALL_TIMEOUT (3 * USEC_PER_SEC)
#define PREFETCH_WINDOW (5 * USEC_PER_MSEC) /* in which a worker may begin prefetched calls */
/* How much memory the Progress and the request each keep from one call to the next. */
#define KEPT_BYTES 65536

enum {
    HELD_STDIN,
    HELD_STDOUT,
    HELD_PROGRESS,
};

/* A daemon of a later release reads this too, and tells layouts apart only by their size. */
typedef struct Progress {
    TaskId call;
    uint32_t attempt;
    uint32_t n_written, n_read;
    uint32_t in_transfer;  /* in a read or write, so the counts may be behind */
    uint32_t has_answered; /* the worker has answered some call, ever */
    char output[PROTOCOL_MOST_BYTES];
} Progress;

struct Pipes {
    PipesConfig config;
    Protocol protocol;
    Watch stdin_watch, stdout_watch;
    Progress *progress;
    Buffer request;    /* empty between calls */
    Timer stall_timer; /* for the rest of an answer, or for the exit that follows a closed pipe */
    size_t n_decoded;  /* of the output: the answers to earlier calls of the same frame */
    Timer prefetch_timer;
    Debit memory; /* for a long answer */
    bool closed;
    bool faulted; /* it broke the protocol, so its output is ignored */
};

static void on_stdin(void *userdata, unsigned revents);
static void on_stdout(void *userdata, unsigned revents);
static void on_stalled(void *userdata);

/* Takes the two descriptors of the pipes, if it succeeds. */
static int pipes_new(const PipesConfig *config, const int held[PIPES_HELD], Pipes **ret) {
    struct stat status;
    if (held[HELD_STDIN] < 0 || held[HELD_STDOUT] < 0 || fstat(held[HELD_PROGRESS], &status) < 0 ||
        status.st_size != sizeof(Progress))
        return -EBADF;
    Progress *progress =
        mmap(NULL, sizeof(Progress), PROT_READ | PROT_WRITE, MAP_SHARED, held[HELD_PROGRESS], 0);
    if (progress == MAP_FAILED)
        return -errno;

    Pipes *pipes = *ret = xnew(Pipes);
    pipes->config = *config;
    pipes->protocol = spec_protocol(config->worker->task->spec);
    pipes->progress = progress;
    watch_start(&pipes->stdin_watch, config->loop, held[HELD_STDIN], 0, on_stdin, pipes);
    watch_start(&pipes->stdout_watch, config->loop, held[HELD_STDOUT], POLLIN, on_stdout, pipes);
    return 0;
}

void pipes_free(Pipes *pipes) {
    if (!pipes)
        return;
    watch_close(&pipes->stdin_watch);
    watch_close(&pipes->stdout_watch);
    timer_stop(&pipes->stall_timer);
    timer_stop(&pipes->prefetch_timer);
    munmap(pipes->progress, sizeof(Progress));
    debit_clear(&pipes->memory);
    buffer_clear(&pipes->request);
    free(pipes);
}

int pipes_open(const PipesConfig *config, int stdio[2], int held[PIPES_HELD], Pipes **ret) {
    int in[2] = {-1, -1}, out[2] = {-1, -1};
    int progress_fd = memfd_create("cgsched-call", MFD_CLOEXEC);
    int r = progress_fd < 0 || ftruncate(progress_fd, sizeof(Progress)) < 0 ||
                    pipe2(in, O_CLOEXEC) < 0 || pipe2(out, O_CLOEXEC) < 0 ||
                    fcntl(in[1], F_SETFL, O_NONBLOCK) < 0 || fcntl(out[0], F_SETFL, O_NONBLOCK) < 0
                ? -errno
                : 0;

    stdio[STDIN_FILENO] = in[0];
    stdio[STDOUT_FILENO] = out[1];
    held[HELD_STDIN] = in[1];
    held[HELD_STDOUT] = out[0];
    held[HELD_PROGRESS] = progress_fd;
    if (r < 0 || (r = pipes_new(config, held, ret)) < 0) {
        safe_close(in[1]);
        safe_close(out[0]);
        pipes_close_unused(stdio, held);
    }
    return r;
}

void pipes_close_unused(const int stdio[2], const int held[PIPES_HELD]) {
    safe_close(stdio[STDIN_FILENO]);
    safe_close(stdio[STDOUT_FILENO]);
    safe_close(held[HELD_PROGRESS]);
}

int pipes_adopt(const PipesConfig *config, const int held[PIPES_HELD], Pipes **ret) {
    int r = pipes_new(config, held, ret);
    for (int i = r < 0 ? 0 : HELD_PROGRESS; i < PIPES_HELD; i++)
        safe_close(held[i]);
    return r;
}

bool pipes_were_interrupted(const Pipes *pipes) {
    return pipes->progress->in_transfer;
}

static Attempt *due_call(const Pipes *pipes) {
    return pipes->config.due_call(pipes->config.worker);
}

static Attempt *sent_call(const Pipes *pipes) {
    return pipes->request.size > 0 ? due_call(pipes) : NULL;
}

static void report_fault(Pipes *pipes, const char *message) {
    pipes->faulted = true;
    watch_set_events(&pipes->stdin_watch, 0);
    watch_set_events(&pipes->stdout_watch, 0);
    timer_stop(&pipes->stall_timer);
    core_worker_fault(pipes->config.core, pipes->config.worker, message);
}

static void start_stall_timer(Pipes *pipes) {
    timer_start(&pipes->stall_timer, pipes->config.loop, clock_now(CLOCK_MONOTONIC) + STALL_TIMEOUT,
                on_stalled, pipes);
}

/* The worker closed a pipe. Most likely it is exiting, and its exit status will say more, so
 * that is awaited. */
static void on_closed(Pipes *pipes, Watch *watch) {
    watch_set_events(watch, 0);
    if (!TAKE(pipes->closed, true))
        start_stall_timer(pipes);
}

/* The fences keep the compiler from moving the progress's other changes across this one. */
static void mark_transfer(Progress *progress, bool in_transfer) {
    atomic_signal_fence(memory_order_seq_cst);
    progress->in_transfer = in_transfer;
    atomic_signal_fence(memory_order_seq_cst);
}

static void send_request(Pipes *pipes) {
    Progress *progress = pipes->progress;
    size_t left = saturating_sub(pipes->request.size, progress->n_written);
    ssize_t n = 0;
    if (left > 0) {
        mark_transfer(progress, true);
        n = write(pipes->stdin_watch.fd, pipes->request.data + progress->n_written, left);
        progress->n_written += (uint32_t)MAX(n, 0);
        mark_transfer(progress, false);
    }
    if (n < 0 && errno != EAGAIN)
        on_closed(pipes, &pipes->stdin_watch);
    else
        watch_set_events(&pipes->stdin_watch, n == (ssize_t)left ? 0 : POLLOUT);
}

static void on_stdin(void *userdata, _unused_ unsigned revents) {
    send_request(userdata);
}

static size_t bytes_in_pipe(const Watch *watch) {
    int n = 0;
    return ioctl(watch->fd, FIONREAD, &n) < 0 ? 0 : (size_t)n;
}

/* A line does not say which call it answers. But one that comes before the call was read cannot
 * be its answer. */
static bool is_premature(const Pipes *pipes) {
    return pipes->progress->n_written < pipes->request.size ||
           (pipes->protocol == PROTOCOL_LINES && bytes_in_pipe(&pipes->stdin_watch) > 0);
}

static void give_back_prefetched(Pipes *pipes) {
    timer_stop(&pipes->prefetch_timer);
    for (Attempt *call;
         (call = LIST_FIRST(&pipes->config.worker->prefetched_calls, Attempt, worker_link));)
        pipes->config.give_back(call);
}

/* Like protocol_decode(), but the answers to prefetched calls may follow. Moves `n_decoded` past
 * what it has used. */
static int decode_task_frame(Pipes *pipes, const Attempt *call, Answer *answer, Error *error) {
    const char *data = pipes->progress->output + pipes->n_decoded;
    size_t left = pipes->progress->n_read - pipes->n_decoded;
    TaskId id;
    size_t size = protocol_frame_size(data, left, &id);
    int r = protocol_decode(PROTOCOL_TASK, call->id, data, size ?: left, 0, answer, error);
    if (r <= 0)
        return r;
    if (answer->is_skipped && !call->is_prefetched_call)
        return protocol_blame("skipped its call", data, size, error);

    /* The next one has been given back, so the worker must be about to say that it skips that. */
    if (answer->next > 0 && !call_prefetch_find(pipes->config.worker, answer->next)) {
        _cleanup_(answer_clear) Answer skip = {0};
        r = protocol_decode(PROTOCOL_TASK, TAKE(answer->next, 0), data + size, left - size, 0,
                            &skip, error);
        if (r <= 0 || !skip.is_skipped)
            return r <= 0 ? r : protocol_blame("began a call too late", data, left, error);
        size = left;
    }
    if (answer->next == 0 && size < left)
        return protocol_blame("wrote more after its answer", data + size, left - size, error);
    pipes->n_decoded += size;
    return 1;
}

/* Returns the worker's next call, if it has gone on to a prefetched one. */
static Attempt *take_answer(Pipes *pipes, Attempt *call, Answer *answer) {
    if (!pipes->closed)
        timer_stop(&pipes->stall_timer);
    pipes->progress->has_answered = true;
    if (answer->next == 0) {
        if (pipes->request.capacity > KEPT_BYTES)
            buffer_clear(&pipes->request);
        buffer_truncate(&pipes->request, 0);
        give_back_prefetched(pipes);
    }
    if (answer->is_skipped)
        pipes->config.give_back(call);
    else
        pipes->config.on_answer(call, answer);
    crash_point("runner-after-answer");

    Attempt *next =
        answer->next > 0 ? call_prefetch_find(pipes->config.worker, answer->next) : NULL;
    if (next)
        pipes->config.promote(next);
    return next;
}

static void decode_answers(Pipes *pipes, Attempt *call, size_t seen) {
    const Progress *progress = pipes->progress;
    while (call && pipes->n_decoded < progress->n_read) {
        _cleanup_(answer_clear) Answer answer = {0};
        Error error;
        int r = pipes->protocol == PROTOCOL_TASK
                    ? decode_task_frame(pipes, call, &answer, &error)
                    : protocol_decode(pipes->protocol, call->id, progress->output, progress->n_read,
                                      seen, &answer, &error);
        if (r > 0 && is_premature(pipes))
            r = protocol_blame("printed this before it had read the call (only answers may go to "
                               "stdout; print the rest to stderr)",
                               progress->output, progress->n_read, &error);
        if (r < 0)
            report_fault(pipes, error.message);
        else if (r == 0)
            start_stall_timer(pipes);
        call = r > 0 ? take_answer(pipes, call, &answer) : NULL;
    }
}

static ssize_t receive_stray(Pipes *pipes) {
    char stray[256];
    Error error;
    ssize_t n = read(pipes->stdout_watch.fd, stray, sizeof(stray));
    if (n > 0) {
        protocol_blame("printed this while it had no call (only answers may go to stdout; print "
                       "the rest to stderr)",
                       stray, (size_t)n, &error);
        report_fault(pipes, error.message);
    }
    return n;
}

/* Returns false if the answer so far has passed the owner's quota of memory. */
static bool charge_answer(Pipes *pipes, const Attempt *call) {
    Ledger *ledger = &task_batch(call->task)->owner->ledger;
    uint64_t size = saturating_sub(pipes->progress->n_read, KEPT_BYTES);
    Error error;
    debit_clear(&pipes->memory);
    int r = ledger_check(ledger, QUOTA_MEMORY, size, &error);
    debit_set(&pipes->memory, ledger, QUOTA_MEMORY, size);
    if (r >= 0)
        return true;
    error_prefix(&error, "the worker's answer is too long: ");
    report_fault(pipes, error.message);
    return false;
}

static ssize_t receive_answer(Pipes *pipes, Attempt *call) {
    Progress *progress = pipes->progress;
    size_t seen = progress->n_read;
    mark_transfer(progress, true);
    ssize_t n =
        read(pipes->stdout_watch.fd, progress->output + seen, sizeof(progress->output) - seen);
    crash_point("runner-in-read");
    progress->n_read += (uint32_t)MAX(n, 0);
    mark_transfer(progress, false);
    if (n > 0 && charge_answer(pipes, call))
        decode_answers(pipes, call, seen);
    return n;
}

/* Returns whether there was anything. */
static bool receive(Pipes *pipes) {
    Attempt *call = sent_call(pipes);
    ssize_t n = call ? receive_answer(pipes, call) : receive_stray(pipes);
    if (n == 0)
        on_closed(pipes, &pipes->stdout_watch);
    return n > 0;
}

static void on_stdout(void *userdata, _unused_ unsigned revents) {
    receive(userdata);
}

static void on_stalled(void *userdata) {
    Pipes *pipes = userdata;
    const Attempt *worker = pipes->config.worker;
    if (worker->stop > STOP_SOFT || receive(pipes))
        return;

    Error error;
    if (worker->paused)
        start_stall_timer(pipes);
    else if (pipes->closed)
        report_fault(pipes, "the worker closed its stdin or stdout, but did not exit");
    else {
        protocol_blame(pipes->protocol >= PROTOCOL_BINARY
                           ? "wrote half a frame, and then nothing for 3s"
                           : "printed half a line, and then nothing for 3s (end each answer with a "
                             "newline, and flush it)",
                       pipes->progress->output, pipes->progress->n_read, &error);
        report_fault(pipes, error.message);
    }
}

/* The last call's end is stored by now, so its answer can go. */
static void reset_progress(Progress *progress, const Attempt *call) {
    if (progress->n_read > KEPT_BYTES)
        (void)madvise((char *)progress + KEPT_BYTES, sizeof(Progress) - KEPT_BYTES, MADV_REMOVE);
    mark_transfer(progress, true);
    progress->call = call->id;
    progress->attempt = call->number;
    progress->n_written = progress->n_read = 0;
    mark_transfer(progress, false);
}

/* A call's input: its row's first value in a sweep, and otherwise its `payload`. */
static const char *call_input(const Attempt *call, size_t *ret_size) {
    const Sweep *sweep = &task_batch(call->task)->sweep;
    if (sweep->n_rows == 0) {
        *ret_size = call->task->spec->payload.size;
        return call->task->spec->payload.data ?: "";
    }
    const char *value = sweep_value(sweep, task_row(call->task), 0);
    *ret_size = strlen(value);
    return value;
}

bool pipes_have_sent(const Pipes *pipes, const Attempt *call) {
    return call->is_prefetched_call ||
           (pipes && pipes->progress->call == call->id && pipes->progress->attempt == call->number);
}

/* No prefetched call can begin from now on, but for one whose turn the answers so far show. */
static void on_prefetch_expired(void *userdata) {
    Pipes *pipes = userdata;
    while (!pipes->faulted && sent_call(pipes) && receive(pipes)) {
    }
    if (!pipes->faulted)
        give_back_prefetched(pipes);
}

static usec_t start_prefetch_timer(Pipes *pipes) {
    usec_t until = clock_now(CLOCK_MONOTONIC) + PREFETCH_WINDOW;
    timer_start(&pipes->prefetch_timer, pipes->config.loop, until, on_prefetch_expired, pipes);
    return until;
}

static void describe_call(const Pipes *pipes, const Attempt *call, Dict *frame) {
    size_t size;
    const char *input = call_input(call, &size);
    dict_add_uint(frame, "attempt", call->number);
    pipes->config.describe_files(call, frame);
    dict_add_bytes(frame, "payload", input, size);
}

/* They go only if the pipe takes the frame in one write, as a later daemon could not make the same
 * frame again to send the rest. */
static void add_prefetched(Pipes *pipes, Dict *frame) {
    _cleanup_dict_ Dict calls = {0};
    bool is_called_off = false;
    LIST_FOREACH (call, &pipes->config.worker->prefetched_calls, Attempt, worker_link) {
        _cleanup_dict_ Dict item = {0};
        dict_add_uint(&item, "id", call->id);
        describe_call(pipes, call, &item);
        dict_push(&calls, &item);
        is_called_off |= call->stop != STOP_NONE;
    }
    if (calls.bytes.size == 0)
        return;
    int capacity = fcntl(pipes->stdin_watch.fd, F_GETPIPE_SZ);
    if (is_called_off ||
        frame->bytes.size + calls.bytes.size + PIPE_BUF > (size_t)MAX(capacity, 0)) {
        give_back_prefetched(pipes);
        return;
    }
    dict_add_array(frame, "prefetched", &calls);
    dict_add_uint(frame, "until", start_prefetch_timer(pipes));
}

static void encode_task(Pipes *pipes, const Attempt *call, bool is_new) {
    _cleanup_dict_ Dict frame = {0};
    describe_call(pipes, call, &frame);
    if (is_new)
        add_prefetched(pipes, &frame);
    must(dict_status(&frame));
    protocol_encode(PROTOCOL_TASK, call->id, frame.bytes.data, frame.bytes.size, &pipes->request);
}

/* Goes on where an earlier daemon was, which has stored the ends of the calls before this one. */
static void resume_prefetched(Pipes *pipes, const Attempt *call) {
    const Progress *progress = pipes->progress;
    TaskId id;
    if (!list_is_empty(&pipes->config.worker->prefetched_calls))
        start_prefetch_timer(pipes);
    if (!call->is_prefetched_call)
        return;
    buffer_truncate(&pipes->request, 1); /* it went with another call, and all of it */
    for (size_t size; (size = protocol_frame_size(progress->output + pipes->n_decoded,
                                                  progress->n_read - pipes->n_decoded, &id)) > 0 &&
                      id != call->id;)
        pipes->n_decoded += size;
}

int pipes_serve(Pipes *pipes, Error *error) {
    Attempt *call = pipes && !pipes->faulted ? due_call(pipes) : NULL;
    if (!call || pipes->request.size > 0)
        return 0;

    Progress *progress = pipes->progress;
    bool is_new = !pipes_have_sent(pipes, call);
    /* Output that is there before the call is sent would be mistaken for its answer. */
    if (is_new && receive_stray(pipes) > 0)
        return 0;

    /* The input was checked at submit, but perhaps for an earlier actor of this name. */
    size_t size;
    const char *input = call_input(call, &size);
    int r = actor_check_input(pipes->protocol, input, size, error);
    if (r < 0)
        return r;
    if (pipes->protocol == PROTOCOL_TASK)
        encode_task(pipes, call, is_new);
    else
        protocol_encode(pipes->protocol, call->id, input, size, &pipes->request);

    if (is_new) {
        reset_progress(progress, call);
        debit_clear(&pipes->memory);
        pipes->n_decoded = 0;
    } else
        resume_prefetched(pipes, call);
    crash_point("runner-before-send");
    send_request(pipes);
    crash_point("runner-after-send");
    if (progress->n_read > 0)
        decode_answers(pipes, call, 0);
    return 0;
}

Attempt *pipes_drain(Pipes *pipes) {
    while (pipes && !pipes->faulted && sent_call(pipes) && receive(pipes)) {
    }
    if (pipes && !pipes->faulted)
        give_back_prefetched(pipes);
    Attempt *call = pipes && !pipes->faulted ? sent_call(pipes) : NULL;
    if (!call || pipes->config.worker->stop != STOP_NONE)
        return NULL;

    /* A worker may exit after any answer, when the next call is already in its pipe. That call
     * is given back. But if the worker never answered at all, the call fails with it, so that a
     * crash at start-up is noticed soon. */
    const Progress *progress = pipes->progress;
    bool unread = progress->n_read == 0 && progress->has_answered &&
                  bytes_in_pipe(&pipes->stdin_watch) == progress->n_written;
    return unread ? call : NULL;
}
