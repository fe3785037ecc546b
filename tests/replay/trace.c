#include "tests/replay/trace.h"

#include <csv.h>
#include <fcntl.h>

#include "base/text.h"
#include "base/textfile.h"
#include "base/units.h"

#define LARGEST_TRACE ((size_t)1 << 30)

typedef enum Field {
    FIELD_PROCESS,
    FIELD_CPUS,
    FIELD_MEMORY,
    FIELD_REALTIME,
    FIELD_PEAK,
    FIELD_TIME, /* from here on a trace may lack them */
    FIELD_STATUS,
    FIELD_COUNT,
} Field;

static const char *const field_names[FIELD_COUNT + 1] = {"process",  "cpus", "memory", "realtime",
                                                         "peak_rss", "time", "status"};

typedef struct Reader {
    Trace *trace;
    Error *error;
    int result;
    size_t n_rows, n_columns;
    VECTOR(char *) cells;
    size_t columns[FIELD_COUNT]; /* counted from 1; 0 if there is none */
} Reader;

static void on_cell(void *data, size_t size, void *userdata) {
    VECTOR_PUSH(&((Reader *)userdata)->cells,
                xasprintf("%.*s", (int)size, data ? (char *)data : ""));
}

static int read_header(Reader *reader) {
    reader->n_columns = reader->cells.n;
    for (size_t i = 0; i < reader->cells.n; i++) {
        int field = text_index(field_names, reader->cells.items[i]);
        if (field >= 0)
            reader->columns[field] = i + 1;
    }
    for (Field field = 0; field < FIELD_TIME; field++)
        if (reader->columns[field] == 0)
            return error_set(reader->error, ERROR_INVALID,
                             "there is no column '%s': add it to trace.fields", field_names[field]);
    return 0;
}

/* NULL if the value is missing. */
static char *cell(const Reader *reader, Field field) {
    char *text = reader->columns[field] > 0 ? reader->cells.items[reader->columns[field] - 1] : "";
    return *text == '\0' || streq(text, "-") ? NULL : text;
}

/* A raw value is in bytes or milliseconds. Otherwise it is like "1.5 GB" or "2m 3s". */
static int read_amount(const Reader *reader, Field field, uint64_t *ret) {
    bool is_time = field == FIELD_REALTIME || field == FIELD_TIME;
    char *text = cell(reader, field), *to = text;
    for (const char *from = text; from && (*to = *from); from++)
        to += *from != ' ';
    int r = 0;
    if (!text)
        *ret = 0;
    else if (parse_milli(text, ret, NULL) >= 0)
        *ret /= is_time || field == FIELD_CPUS ? 1 : MILLI;
    else if (field == FIELD_CPUS)
        r = parse_milli(text, ret, reader->error);
    else
        r = is_time ? parse_duration(text, ret, reader->error)
                    : parse_size(text, ret, reader->error);
    if (r < 0)
        error_prefix(reader->error, "%s: ", field_names[field]);
    return r;
}

static int read_task(Reader *reader) {
    if (reader->cells.n != reader->n_columns)
        return error_set(reader->error, ERROR_INVALID, "it has %zu values, and the header has %zu",
                         reader->cells.n, reader->n_columns);
    const char *status = cell(reader, FIELD_STATUS);
    if ((status && !streq(status, "COMPLETED") && !streq(status, "CACHED")) ||
        !cell(reader, FIELD_PROCESS) || !cell(reader, FIELD_PEAK) ||
        !cell(reader, FIELD_REALTIME)) {
        reader->trace->n_left_out++;
        return 0;
    }

    TraceTask task = {0};
    int r = read_amount(reader, FIELD_CPUS, &task.cpus)
                ?: read_amount(reader, FIELD_MEMORY, &task.memory)
                ?: read_amount(reader, FIELD_PEAK, &task.peak)
                ?: read_amount(reader, FIELD_REALTIME, &task.duration)
                ?: read_amount(reader, FIELD_TIME, &task.time_limit);
    if (r < 0)
        return r;
    task.process = xstrdup(cell(reader, FIELD_PROCESS));
    VECTOR_PUSH(&reader->trace->tasks, task);
    return 0;
}

static void on_row(_unused_ int end, void *userdata) {
    Reader *reader = userdata;
    if (reader->result >= 0) {
        reader->result = reader->n_rows++ == 0 ? read_header(reader) : read_task(reader);
        if (reader->result < 0)
            error_prefix(reader->error, "row %zu: ", reader->n_rows);
    }
    while (reader->cells.n > 0)
        free(reader->cells.items[--reader->cells.n]);
}

static int is_blank(unsigned char c) {
    return c == ' ';
}

int trace_read(const char *path, Trace *trace, Error *error) {
    _cleanup_close_ int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set_errno(error, errno, "cannot open %s", path);
    _cleanup_buffer_ Buffer text = {0};
    int r = textfile_read(fd, path, LARGEST_TRACE, NULL, TEXT_ANY_BYTES, &text, error);
    if (r < 0)
        return r;

    const char *header = buffer_string(&text);
    Reader reader = {.trace = trace, .error = error};
    struct csv_parser parser;
    csv_init(&parser, 0);
    csv_set_delim(&parser, (unsigned char)header[strcspn(header, ",\t")] ?: ',');
    csv_set_space_func(&parser, is_blank);
    csv_parse(&parser, header, text.size, on_cell, on_row, &reader);
    csv_fini(&parser, on_cell, on_row, &reader);
    csv_free(&parser);
    VECTOR_CLEAR(&reader.cells);

    if (reader.result >= 0 && trace->tasks.n == 0)
        reader.result = error_set(error, ERROR_INVALID, "it has no completed task");
    if (reader.result < 0)
        error_prefix(error, "%s: ", path);
    return reader.result;
}

void trace_clear(Trace *trace) {
    for (size_t i = 0; i < trace->tasks.n; i++)
        free(trace->tasks.items[i].process);
    VECTOR_CLEAR(&trace->tasks);
}
