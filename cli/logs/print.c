/* A progress bar is a line that is redrawn: a carriage return comes before or after each of its
 * states. */
#include "cli/logs/print.h"

#include "cli/output/format.h"

#define BAR_INTERVAL USEC_PER_SEC
/* How many bytes a tail searches backwards, enough to find the lines before a long progress bar. */
#define TAIL_WINDOW (4 << 20)

/* Positions in a line. */
typedef struct Span {
    size_t start, end;
} Span;

int log_print_bytes(Log *log, FILE *out) {
    char chunk[LOG_CHUNK];
    /* Stop at the present size, so that a task that prints without pause does not starve the
     * others. */
    off_t size = log_size(log);
    do {
        ssize_t n = log_peek(log, chunk);
        if (n <= 0)
            return (int)n;
        fwrite(chunk, 1, (size_t)n, out);
        log_consume(log, chunk, (size_t)n);
    } while (log->offset < size && !ferror(out));
    return 0;
}

/* The last text between carriage returns: all of a line that has none. */
static Span latest_state(const char *line, size_t size) {
    while (size > 0 && line[size - 1] == '\r')
        size--;
    const char *before = memrchr(line, '\r', size);
    return (Span){before ? (size_t)(before + 1 - line) : 0, size};
}

/* Whether this state of a progress bar was printed already. Its line begins `at` bytes past the
 * log's offset. */
static bool was_shown(const Log *log, size_t at, Span state) {
    off_t line = log->offset + (off_t)at;
    return state.end > state.start && log->shown.start == line + (off_t)state.start &&
           log->shown.end == line + (off_t)state.end;
}

static void end_line(LinePrinter *printer) {
    if (TAKE_PTR(printer->open_line))
        putc('\n', printer->out);
}

static void print_state(const Log *log, LinePrinter *printer, const char *line, Span state) {
    if (printer->open_line != log || state.start > 0)
        end_line(printer);
    if (!printer->open_line)
        fputs(printer->prefix, printer->out);
    fwrite(line + state.start, 1, state.end - state.start, printer->out);
    printer->open_line = log;
}

/* Prints the lines that have ended, and returns their size. */
static size_t print_ended(const Log *log, LinePrinter *printer, const char *chunk, size_t size) {
    size_t at = 0;
    for (const char *newline; (newline = memchr(chunk + at, '\n', size - at));) {
        size_t length = (size_t)(newline - chunk) - at;
        Span state = latest_state(chunk + at, length);
        if (!was_shown(log, at, state)) {
            /* A line that only ends in CRLF is no bar, and stays as it is. */
            print_state(log, printer, chunk + at, state.start == 0 ? (Span){0, length} : state);
            end_line(printer);
        }
        at += length + 1;
    }
    return at;
}

static void show_bar(Log *log, LinePrinter *printer, const char *line, Span state) {
    usec_t now = clock_now(CLOCK_MONOTONIC);
    if (log->shown.time > 0 && now - log->shown.time < BAR_INTERVAL)
        return;
    print_state(log, printer, line, state);
    end_line(printer);
    log->shown.start = log->offset + (off_t)state.start;
    log->shown.end = log->offset + (off_t)state.end;
    log->shown.time = now;
}

/* Handles a chunk without a newline. Returns how many of its bytes can be consumed. */
static size_t print_unended(Log *log, LinePrinter *printer, const char *chunk, size_t size,
                            bool last) {
    Span state = latest_state(chunk, size);
    size_t length = state.end - state.start;
    /* Earlier states are dropped. One carriage return stays, to mark the rest as a bar. */
    if (state.start > 1)
        return state.start - 1;
    if (size == LOG_CHUNK) {
        if (length > 0)
            print_state(log, printer, chunk, state);
        return length > 0 ? state.end : size;
    }

    bool is_new = !was_shown(log, 0, state);
    if (last && is_new)
        print_state(log, printer, chunk, printer->mixes ? state : (Span){state.start, size});
    else if (is_new && length > 0 && length < size)
        show_bar(log, printer, chunk, state);
    return last ? size : 0;
}

int log_print_lines(Log *log, LinePrinter *printer, bool last) {
    char chunk[LOG_CHUNK];
    off_t size = log_size(log);
    if (printer->id_width > 0)
        snprintf(printer->prefix, sizeof(printer->prefix), "%s%*" PRIu64 ":%s ",
                 colour_on(STDOUT_FILENO, (Colour)(COLOUR_GREEN + log->id % 5)), printer->id_width,
                 log->id, colour_off(STDOUT_FILENO));

    ssize_t n;
    while ((n = log_peek(log, chunk)) > 0) {
        size_t used = print_ended(log, printer, chunk, (size_t)n)
                          ?: print_unended(log, printer, chunk, (size_t)n, last);
        log_consume(log, chunk, used);
        if (used == 0 || log->offset >= size || ferror(printer->out))
            break;
    }
    if (last && printer->mixes && printer->open_line == log)
        end_line(printer);
    return (int)MIN(n, 0);
}

void log_append_tail(Log *log, uint64_t lines, size_t most_bytes, Buffer *out) {
    _cleanup_free_ char *text = NULL;
    size_t size = 0;
    LinePrinter printer = {.out = open_memstream(&text, &size), .mixes = true};
    if (!printer.out)
        out_of_memory();
    /* Suppress these messages: callers draw their own screen or page, which a message would
     * spoil. */
    log->told_of_cap = log->told_of_truncation = true;
    log_seek_tail(log, lines, TAIL_WINDOW);
    log_print_lines(log, &printer, true);
    if (fclose(printer.out) != 0)
        out_of_memory();

    for (size_t at = saturating_sub(size, most_bytes); at < size; at++)
        if (text[at] != '\r')
            buffer_putc(out, text[at]);
}
