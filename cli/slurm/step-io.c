#include "cli/slurm/step-io.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <termios.h>

#include "cli/output/message.h"

#define CHUNK_SIZE 65536
/* How far the input of one rank may get ahead of that of another, which may never read. */
#define MOST_INPUT_AHEAD (64 << 20)
/* At a rank's end. A process that it left behind could go on writing for ever. */
#define MOST_FINAL_CHUNKS 64

int step_io_open(StepIo *io, const Step *step, Error *error) {
    *io = (StepIo){.step = step,
                   .ranks = xcalloc(step->n_ranks, sizeof(RankIo)),
                   .has_labels = slurm_given(step->call, "label") && !step->has_terminal,
                   .is_unbuffered = slurm_given(step->call, "unbuffered") && !step->has_terminal};
    const RankOutput none = {.target = -1, .pipe = -1};
    for (uint64_t i = 0; i < step->n_ranks; i++)
        io->ranks[i] = (RankIo){.input = -1, .input_pipe = -1, .outputs = {none, none}};
    return step_io_open_files(io, error);
}

static void rank_io_clear(RankIo *rank) {
    closep(&rank->input);
    closep(&rank->input_pipe);
    for (size_t i = 0; i < ELEMENTSOF(rank->outputs); i++) {
        closep(&rank->outputs[i].target);
        closep(&rank->outputs[i].pipe);
        buffer_clear(&rank->outputs[i].line);
    }
}

void step_io_clear(StepIo *io) {
    for (uint64_t i = 0; io->ranks && i < io->step->n_ranks; i++)
        rank_io_clear(&io->ranks[i]);
    free(io->ranks);
    buffer_clear(&io->input);
}

/* Returns the rank's end. Ours is the other one, and does not block. */
static int open_pipe(int theirs, int *ret_ours) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return -errno;
    *ret_ours = ends[!theirs];
    fcntl(*ret_ours, F_SETFL, O_NONBLOCK);
    return ends[theirs];
}

/* The same with a terminal that changes no byte. Programs do not hold back what they write to a
 * terminal, which is how Slurm's --unbuffered works too. */
static int open_raw_terminal(int *ret_ours) {
    struct termios modes;
    int ours = *ret_ours = posix_openpt(O_RDWR | O_NOCTTY | O_CLOEXEC | O_NONBLOCK);
    if (ours < 0 || unlockpt(ours) < 0 || tcgetattr(ours, &modes) < 0)
        return -errno;
    cfmakeraw(&modes);
    tcsetattr(ours, TCSANOW, &modes);
    int theirs = ioctl(ours, TIOCGPTPEER, O_RDWR | O_NOCTTY | O_CLOEXEC);
    return theirs < 0 ? -errno : theirs;
}

static bool is_same_file(int a, int b) {
    struct stat first, second;
    return fstat(a, &first) == 0 && fstat(b, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

static int connect_output(const StepIo *io, RankOutput *output, bool wants_terminal) {
    if (wants_terminal)
        return open_raw_terminal(&output->pipe);
    return io->has_labels || output->is_shared || output->is_log ? open_pipe(1, &output->pipe)
                                                                 : TAKE_FD(output->target);
}

int step_io_connect(StepIo *io, uint64_t number, int fds[static 3]) {
    RankIo *rank = &io->ranks[number];
    RankOutput *out = &rank->outputs[0], *err = &rank->outputs[1];
    bool is_one_file = is_same_file(out->target, err->target);

    fds[0] = rank->input >= 0 ? TAKE_FD(rank->input) : open_pipe(0, &rank->input_pipe);
    fds[1] = connect_output(io, out, io->is_unbuffered);
    if (fds[0] < 0 || fds[1] < 0)
        return MIN(fds[0], fds[1]);
    if (!is_one_file) {
        fds[2] = connect_output(io, err, false);
        return MIN(fds[2], 0);
    }
    /* One pipe for both keeps their lines in order. */
    fds[2] = fcntl(fds[1], F_DUPFD_CLOEXEC, 3);
    return fds[2] < 0 ? -errno : 0;
}

/* ---- Output ---- */

/* The caller's stream may be one that does not block. */
static int write_all(int fd, const char *data, size_t size) {
    while (size > 0) {
        ssize_t n = write(fd, data, size);
        if (n < 0 && errno != EAGAIN)
            return -errno;
        if (n < 0)
            poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, -1);
        data += MAX(n, 0);
        size -= (size_t)MAX(n, 0);
    }
    return 0;
}

static void append_with_labels(const StepIo *io, uint64_t rank, RankOutput *output, size_t size,
                               Buffer *out) {
    int width = snprintf(NULL, 0, "%" PRIu64, io->step->n_ranks - 1);
    for (const char *p = output->line.data, *end = p + size, *next; p < end; p = next) {
        const char *newline = memchr(p, '\n', (size_t)(end - p));
        next = newline ? newline + 1 : end;
        if (!TAKE(output->is_mid_line, !newline))
            buffer_printf(out, "%*" PRIu64 ": ", width, rank);
        buffer_append(out, p, (size_t)(next - p));
    }
    must(buffer_status(out));
}

/* Writes the first `size` bytes of `line`. If that fails, the rank's own writes fail from now on.
 */
static void pass_on(StepIo *io, uint64_t rank, RankOutput *output, size_t size) {
    if (size == 0)
        return;
    _cleanup_buffer_ Buffer labelled = {0};
    if (io->has_labels)
        append_with_labels(io, rank, output, size, &labelled);
    int r = io->has_labels ? write_all(output->target, labelled.data, labelled.size)
                           : write_all(output->target, output->line.data, size);
    buffer_erase(&output->line, 0, r < 0 ? output->line.size : size);
    if (r == 0)
        return;
    closep(&output->pipe);
    if (r != -EPIPE && !TAKE(io->has_lost_data, true))
        message("cannot write the output of task %" PRIu64 ": %s", rank, strerror(-r));
}

static void end_output(StepIo *io, uint64_t rank, RankOutput *output) {
    if (output->pipe < 0)
        return;
    if (io->has_labels && (output->line.size > 0 || output->is_mid_line))
        buffer_putc(&output->line, '\n');
    pass_on(io, rank, output, output->line.size);
    closep(&output->pipe);
}

/* Returns whether there may be more to read at once. */
static bool read_output(StepIo *io, uint64_t rank, RankOutput *output) {
    char chunk[CHUNK_SIZE];
    ssize_t size = output->pipe < 0 ? 0 : read(output->pipe, chunk, sizeof(chunk));
    if (size <= 0) {
        if (size == 0 || errno != EAGAIN)
            end_output(io, rank, output);
        return false;
    }

    Buffer *line = &output->line;
    buffer_append(line, chunk, (size_t)size);
    must(buffer_status(line));
    const char *newline = memrchr(line->data, '\n', line->size);
    size_t whole = newline ? (size_t)(newline + 1 - line->data) : 0;
    bool wants_lines = !io->is_unbuffered && (io->has_labels || output->is_shared);
    pass_on(io, rank, output, wants_lines && line->size - whole < CHUNK_SIZE ? whole : line->size);
    return true;
}

void step_io_finish(StepIo *io, uint64_t number) {
    RankIo *rank = &io->ranks[number];
    for (size_t i = 0; i < ELEMENTSOF(rank->outputs); i++) {
        for (int n = 0; n < MOST_FINAL_CHUNKS && read_output(io, number, &rank->outputs[i]); n++)
            ;
        end_output(io, number, &rank->outputs[i]);
    }
    rank_io_clear(rank);
}

/* ---- Input ---- */

static void read_input(StepIo *io) {
    char chunk[CHUNK_SIZE];
    ssize_t size = read(STDIN_FILENO, chunk, sizeof(chunk));
    if (size < 0 && errno == EAGAIN)
        return;
    if (size < 0) { /* the ranks cannot tell this from the end of their input */
        message("cannot read the input of the tasks: %s", strerror(errno));
        io->has_lost_data = true;
    }
    io->input_has_ended = size <= 0;
    buffer_append(&io->input, chunk, (size_t)MAX(size, 0));
    must(buffer_status(&io->input));
}

static void copy_input(const StepIo *io, RankIo *rank) {
    ssize_t size =
        write(rank->input_pipe, io->input.data + rank->n_copied, io->input.size - rank->n_copied);
    if (size >= 0)
        rank->n_copied += (size_t)size;
    else if (errno != EAGAIN)
        closep(&rank->input_pipe);
}

/* Closes the pipes that have had all, and forgets what every rank has taken. */
static void settle_input(StepIo *io) {
    size_t least = io->input.size;
    for (RankIo *rank = io->ranks; rank < io->ranks + io->step->n_ranks; rank++) {
        if (io->input_has_ended && rank->n_copied == io->input.size)
            closep(&rank->input_pipe);
        if (rank->input_pipe >= 0)
            least = MIN(least, rank->n_copied);
    }
    if (least == 0 || least < io->input.size / 2) /* or moving the rest would cost too much */
        return;
    buffer_erase(&io->input, 0, least);
    for (RankIo *rank = io->ranks; rank < io->ranks + io->step->n_ranks; rank++)
        rank->n_copied -= MIN(least, rank->n_copied);
}

static bool is_in_background(void) {
    pid_t foreground = tcgetpgrp(STDIN_FILENO);
    return foreground > 0 && foreground != getpgrp();
}

/* ---- The loop ---- */

bool step_io_prepare(const StepIo *io, struct pollfd *fds) {
    bool wants_input = false;
    for (uint64_t i = 0; i < io->step->n_ranks; i++) {
        const RankIo *rank = &io->ranks[i];
        struct pollfd *own = fds + 1 + 3 * i;
        bool has_all = rank->n_copied == io->input.size;
        wants_input |= rank->input_pipe >= 0 && has_all;
        own[0] = (struct pollfd){.fd = has_all ? -1 : rank->input_pipe, .events = POLLOUT};
        own[1] = (struct pollfd){.fd = rank->outputs[0].pipe, .events = POLLIN};
        own[2] = (struct pollfd){.fd = rank->outputs[1].pipe, .events = POLLIN};
    }
    wants_input &= !io->input_has_ended && io->input.size < MOST_INPUT_AHEAD;
    /* Reading the terminal from the background would stop srun, and nothing tells it of an `fg`. */
    bool must_wait = wants_input && is_in_background();
    fds[0] = (struct pollfd){.fd = wants_input && !must_wait ? STDIN_FILENO : -1, .events = POLLIN};
    return must_wait;
}

void step_io_pump(StepIo *io, const struct pollfd *fds) {
    if (fds[0].revents && !is_in_background())
        read_input(io);
    for (uint64_t i = 0; i < io->step->n_ranks; i++) {
        RankIo *rank = &io->ranks[i];
        const struct pollfd *own = fds + 1 + 3 * i;
        if (own[0].revents)
            copy_input(io, rank);
        for (size_t k = 0; k < ELEMENTSOF(rank->outputs); k++)
            if (own[1 + k].revents)
                read_output(io, i, &rank->outputs[k]);
    }
    settle_input(io);
}
