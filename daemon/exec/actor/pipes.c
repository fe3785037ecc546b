/* The daemon's ends of a worker's stdin and stdout.
 *
 * The keeper holds them too, with a memory file that says how far the call in flight has come. The
 * answer is read straight into that file. So a later daemon carries on from the very byte, unless
 * this one died inside a read or a write. */

#include <fcntl.h>
#include <stdatomic.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/crash.h"
#include "daemon/core/attempt.h"
#include "daemon/exec/actor/calls.h"

#define PATIENCE (3 * USEC_PER_SEC)
#define KEPT_BYTES 65536 /* of the note and the request, from one call to the next */

enum {
    HELD_STDIN,
    HELD_STDOUT,
    HELD_NOTE,
};

/* An upgraded daemon reads this too: another layout needs another size. */
typedef struct Note {
    TaskId call;
    uint32_t attempt;
    uint32_t n_written, n_read;
    uint32_t in_transfer;  /* so the counts may be behind */
    uint32_t has_answered; /* any call, in its whole life */
    char output[PROTOCOL_MOST_BYTES];
} Note;

struct Pipes {
    Execution *worker;
    Protocol protocol;
    Watch stdin_watch, stdout_watch;
    Note *note;
    Buffer request; /* empty between calls */
    Timer patience; /* for the rest of an answer, or for the exit that follows a closed pipe */
    bool closed;
    bool condemned; /* its output counts no more */
};

static void on_stdin(void *userdata, unsigned revents);
static void on_stdout(void *userdata, unsigned revents);
static void on_patience_over(void *userdata);

/* Takes the two descriptors of the pipes, if it succeeds. */
static int pipes_new(Execution *worker, const int held[START_HELD]) {
    struct stat status;
    if (held[HELD_STDIN] < 0 || held[HELD_STDOUT] < 0 || fstat(held[HELD_NOTE], &status) < 0 ||
        status.st_size != sizeof(Note))
        return -EBADF;
    Note *note = mmap(NULL, sizeof(Note), PROT_READ | PROT_WRITE, MAP_SHARED, held[HELD_NOTE], 0);
    if (note == MAP_FAILED)
        return -errno;

    Loop *loop = worker->runner->config.loop;
    Pipes *pipes = worker->pipes = xnew(Pipes);
    pipes->worker = worker;
    pipes->protocol = task_batch(worker->attempt->task)->actor->protocol;
    pipes->note = note;
    watch_start(&pipes->stdin_watch, loop, held[HELD_STDIN], 0, on_stdin, pipes);
    watch_start(&pipes->stdout_watch, loop, held[HELD_STDOUT], POLLIN, on_stdout, pipes);
    return 0;
}

void pipes_free(Pipes *pipes) {
    if (!pipes)
        return;
    watch_close(&pipes->stdin_watch);
    watch_close(&pipes->stdout_watch);
    timer_stop(&pipes->patience);
    munmap(pipes->note, sizeof(Note));
    buffer_clear(&pipes->request);
    free(pipes);
}

int pipes_open(Execution *worker, StartRequest *start_request) {
    int in[2] = {-1, -1}, out[2] = {-1, -1};
    int note_fd = memfd_create("cgsched-call", MFD_CLOEXEC);
    int r = note_fd < 0 || ftruncate(note_fd, sizeof(Note)) < 0 || pipe2(in, O_CLOEXEC) < 0 ||
                    pipe2(out, O_CLOEXEC) < 0 || fcntl(in[1], F_SETFL, O_NONBLOCK) < 0 ||
                    fcntl(out[0], F_SETFL, O_NONBLOCK) < 0
                ? -errno
                : 0;

    start_request->fds[STDIN_FILENO] = in[0];
    start_request->fds[STDOUT_FILENO] = out[1];
    start_request->paths[STDOUT_FILENO] = NULL;
    start_request->held[HELD_STDIN] = in[1];
    start_request->held[HELD_STDOUT] = out[0];
    start_request->held[HELD_NOTE] = note_fd;
    if (r < 0 || (r = pipes_new(worker, start_request->held)) < 0) {
        safe_close(in[1]);
        safe_close(out[0]);
        pipes_handed_over(start_request);
    }
    return r;
}

void pipes_handed_over(const StartRequest *start_request) {
    safe_close(start_request->fds[STDIN_FILENO]);
    safe_close(start_request->fds[STDOUT_FILENO]);
    safe_close(start_request->held[HELD_NOTE]);
}

/* The worker's call, once that is stored and until it is answered. */
static Attempt *due_call(const Execution *worker) {
    Attempt *call = worker->attempt->partner;
    const Execution *execution = call ? call->run : NULL;
    return execution && execution->stage == STAGE_HANDED ? call : NULL;
}

static Attempt *sent_call(const Pipes *pipes) {
    return pipes->request.size > 0 ? due_call(pipes->worker) : NULL;
}

static void condemn(Pipes *pipes, const char *message) {
    pipes->condemned = true;
    watch_set_events(&pipes->stdin_watch, 0);
    watch_set_events(&pipes->stdout_watch, 0);
    timer_stop(&pipes->patience);
    core_worker_fault(pipes->worker->runner->core, pipes->worker->attempt, message);
}

static void be_patient(Pipes *pipes) {
    timer_start(&pipes->patience, pipes->worker->runner->config.loop,
                clock_now(CLOCK_MONOTONIC) + PATIENCE, on_patience_over, pipes);
}

/* Most likely it is exiting, and its exit status will say more. */
static void note_closed(Pipes *pipes, Watch *watch) {
    watch_set_events(watch, 0);
    if (!TAKE(pipes->closed, true))
        be_patient(pipes);
}

/* The fences keep the compiler from moving the note's other changes across this one. */
static void mark_transfer(Note *note, bool in_transfer) {
    atomic_signal_fence(memory_order_seq_cst);
    note->in_transfer = in_transfer;
    atomic_signal_fence(memory_order_seq_cst);
}

static void send_request(Pipes *pipes) {
    Note *note = pipes->note;
    size_t left = saturating_sub(pipes->request.size, note->n_written);
    ssize_t n = 0;
    if (left > 0) {
        mark_transfer(note, true);
        n = write(pipes->stdin_watch.fd, pipes->request.data + note->n_written, left);
        note->n_written += (uint32_t)MAX(n, 0);
        mark_transfer(note, false);
    }
    if (n < 0 && errno != EAGAIN)
        note_closed(pipes, &pipes->stdin_watch);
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

/* A line has no tag. But one that comes before the question was read is not the answer to it. */
static bool is_premature(const Pipes *pipes) {
    return pipes->note->n_written < pipes->request.size ||
           (pipes->protocol == PROTOCOL_LINES && bytes_in_pipe(&pipes->stdin_watch) > 0);
}

static void examine(Pipes *pipes, Attempt *call, size_t seen) {
    const Note *note = pipes->note;
    Answer answer = {0};
    Error error;
    int r = protocol_decode(pipes->protocol, call->id, note->output, note->n_read, seen, &answer,
                            &error);
    if (r > 0 && is_premature(pipes))
        r = protocol_blame("printed this before it had read the call (only answers may go to "
                           "stdout; print the rest to stderr)",
                           note->output, note->n_read, &error);

    if (r < 0)
        condemn(pipes, error.message);
    else if (r == 0)
        be_patient(pipes);
    else {
        if (!pipes->closed)
            timer_stop(&pipes->patience);
        pipes->note->has_answered = true;
        if (pipes->request.capacity > KEPT_BYTES)
            buffer_clear(&pipes->request);
        buffer_truncate(&pipes->request, 0);
        call_conclude(call, &answer);
        crash_point("runner-after-answer");
    }
    buffer_clear(&answer.bytes);
}

static ssize_t receive_stray(Pipes *pipes) {
    char stray[256];
    Error error;
    ssize_t n = read(pipes->stdout_watch.fd, stray, sizeof(stray));
    if (n > 0) {
        protocol_blame("printed this while it had no call (only answers may go to stdout; print "
                       "the rest to stderr)",
                       stray, (size_t)n, &error);
        condemn(pipes, error.message);
    }
    return n;
}

static ssize_t receive_answer(Pipes *pipes, Attempt *call) {
    Note *note = pipes->note;
    size_t seen = note->n_read;
    mark_transfer(note, true);
    ssize_t n = read(pipes->stdout_watch.fd, note->output + seen, sizeof(note->output) - seen);
    crash_point("runner-in-read");
    note->n_read += (uint32_t)MAX(n, 0);
    mark_transfer(note, false);
    if (n > 0)
        examine(pipes, call, seen);
    return n;
}

/* Returns whether there was anything. */
static bool receive(Pipes *pipes) {
    Attempt *call = sent_call(pipes);
    ssize_t n = call ? receive_answer(pipes, call) : receive_stray(pipes);
    if (n == 0)
        note_closed(pipes, &pipes->stdout_watch);
    return n > 0;
}

static void on_stdout(void *userdata, _unused_ unsigned revents) {
    receive(userdata);
}

static void on_patience_over(void *userdata) {
    Pipes *pipes = userdata;
    const Attempt *worker = pipes->worker->attempt;
    if (worker->stop > STOP_SOFT || receive(pipes))
        return;

    Error error;
    if (worker->paused)
        be_patient(pipes);
    else if (pipes->closed)
        condemn(pipes, "the worker closed its stdin or stdout, but did not exit");
    else {
        protocol_blame(pipes->protocol == PROTOCOL_BINARY
                           ? "wrote half a frame, and then nothing for 3s"
                           : "printed half a line, and then nothing for 3s (end each answer with a "
                             "newline, and flush it)",
                       pipes->note->output, pipes->note->n_read, &error);
        condemn(pipes, error.message);
    }
}

/* The last call's end is stored by now, so its answer can go. */
static void begin_note(Note *note, const Attempt *call) {
    if (note->n_read > KEPT_BYTES)
        (void)madvise((char *)note + KEPT_BYTES, sizeof(Note) - KEPT_BYTES, MADV_REMOVE);
    mark_transfer(note, true);
    note->call = call->id;
    note->attempt = call->number;
    note->n_written = note->n_read = 0;
    mark_transfer(note, false);
}

void pipes_serve(Pipes *pipes) {
    Attempt *call = pipes && !pipes->condemned ? due_call(pipes->worker) : NULL;
    if (!call || pipes->request.size > 0)
        return;

    Note *note = pipes->note;
    bool is_new = note->call != call->id || note->attempt != call->number;
    /* What is there before the call is sent would pass for its answer. */
    if (is_new && receive_stray(pipes) > 0)
        return;

    /* It was checked at submit, but perhaps for an earlier actor of this name. */
    Error error;
    size_t size;
    const char *input = call_input(call, &size);
    if (actor_check_input(pipes->protocol, input, size, &error) < 0) {
        execution_fail(call->run, REASON_START, error.message);
        return;
    }
    protocol_encode(pipes->protocol, call->id, input, size, &pipes->request);

    if (is_new)
        begin_note(note, call);
    crash_point("runner-before-send");
    send_request(pipes);
    crash_point("runner-after-send");
    if (note->n_read > 0)
        examine(pipes, call, 0);
}

void pipes_adopt(Execution *worker, const int held[START_HELD]) {
    int r = pipes_new(worker, held);
    for (int i = r < 0 ? 0 : HELD_NOTE; i < START_HELD; i++)
        safe_close(held[i]);
    if (r >= 0 && !worker->pipes->note->in_transfer) {
        pipes_serve(worker->pipes);
        return;
    }

    pipes_free(TAKE_PTR(worker->pipes));
    if (due_call(worker))
        execution_fail(due_call(worker)->run, REASON_LOST,
                       r < 0 ? "the keeper died, and its worker's pipes went with it"
                             : "the daemon died in the middle of talking to its worker");
    core_worker_reset(worker->runner->core, worker->attempt);
}

void pipes_drain(Pipes *pipes) {
    while (pipes && !pipes->condemned && sent_call(pipes) && receive(pipes)) {
    }
    Attempt *call = pipes && !pipes->condemned ? sent_call(pipes) : NULL;
    if (!call || pipes->worker->attempt->stop != STOP_NONE)
        return;

    /* A worker may exit after any answer, and the next call is on its way by then. One that never
     * answers takes the call with it, or a crash at start-up would not be heard of for long. */
    const Note *note = pipes->note;
    if (note->has_answered && note->n_read == 0 &&
        bytes_in_pipe(&pipes->stdin_watch) == note->n_written)
        execution_abandon(call->run);
}
