#include "cli/args/rows.h"

#include "base/text.h"
#include "base/units.h"
#include "cli/output/message.h"
#include "protocol/limits.h"

void rows_clear(Rows *rows) {
    buffer_clear(&rows->columns);
    buffer_clear(&rows->values);
    *rows = (Rows){0};
}

int rows_check_size(uint64_t n, uint64_t bytes, Error *error) {
    if (n > LIMIT_REQUEST_TASKS)
        return error_set(error, ERROR_LIMIT,
                         "%" PRIu64 " tasks are too many for one request: the limit is %d", n,
                         LIMIT_REQUEST_TASKS);
    if (bytes > LIMIT_ROWS_BYTES)
        return error_set(error, ERROR_LIMIT, "the sweep's values take %s: the limit is %s",
                         format_size(bytes).text, format_size(LIMIT_ROWS_BYTES).text);
    return 0;
}

void rows_add_value(Rows *rows, const char *value, size_t size) {
    buffer_append(&rows->values, value, size);
    buffer_putc(&rows->values, '\0');
    rows->n++;
}

static bool is_blank(const char *line) {
    return line[strspn(line, " \t")] == '\0';
}

/* Puts a NUL in place of each delimiter. Line ends at the end of the file are dropped, unless
 * the delimiter has one. */
static void split(Buffer *text, const char *delimiter) {
    size_t length = strlen(delimiter), size = 0;
    while (text->size > 0 && text->data[text->size - 1] == '\n' && !strchr(delimiter, '\n'))
        buffer_truncate(text, text->size - 1);
    for (size_t at = 0; at < text->size;) {
        bool is_delimiter = text->data[at] == *delimiter && startswith(text->data + at, delimiter);
        text->data[size++] = is_delimiter ? '\0' : text->data[at];
        at += is_delimiter ? length : 1;
    }
    buffer_truncate(text, size);
}

/* Reads a file as a list of strings, one for each line. */
static int read_lines(InputFile file, LineFormat format, Buffer *lines, Error *error) {
    if (format.nul_separated)
        return input_read_bytes(file.path, LIMIT_ROWS_BYTES, lines, error);

    int r = input_read_text(file, LIMIT_ROWS_BYTES, TEXT_ANY_BYTES, lines, error);
    if (r < 0 && error->kind == ERROR_INVALID && !file.encoding)
        error_format(error, ERROR_INVALID, 0, "%s\nfor names that end in a NUL, add -0",
                     error->message);
    if (r >= 0)
        split(lines, format.delimiter ?: "\n");
    /* Blank lines at the end are never values. */
    while (r >= 0 && lines->size > 1 && !lines->data[lines->size - 1] &&
           !lines->data[lines->size - 2] && !format.delimiter)
        buffer_truncate(lines, lines->size - 1);
    return r;
}

static const char *find_warning(const char *line, LineKind kind) {
    static const char *const setters[] = {"cd ",   "export ", "source ",         ". ",
                                          "set -", "module ", "conda activate ", NULL};
    if (is_blank(line))
        return "this is blank, and is passed on so that --link keeps the lines in step";
    if (!utf8_is_valid(line, strlen(line)))
        return "this is not UTF-8, and is passed on byte for byte\n"
               "if it is text in another encoding, name that with --encoding NAME";
    if (strchr(line, '\x1b'))
        return "this has a terminal's escape code in it, which is passed on";
    if (kind != LINES_OF_COMMANDS && strchr(" \t", line[strlen(line) - 1]))
        return "this ends in a space, which is passed on";
    if (kind != LINES_OF_COMMANDS)
        return *line == '#' ? "this begins with #, but is a value like any other line" : NULL;
    for (const char *const *setter = setters; *setter; setter++)
        if (startswith(line + strspn(line, " \t"), *setter) && !strpbrk(line, ";&|"))
            return "this has no effect on the other lines, as each is a task of its own";
    return strstr(line, "<<") && !strstr(line, "<<<") && !strstr(line, "((")
               ? "a here-document cannot span lines, as each is a task of its own"
               : NULL;
}

static bool is_continued(const char *line) {
    size_t size = strlen(line), n = 0;
    while (n < size && line[size - 1 - n] == '\\')
        n++;
    return n % 2 == 1;
}

static bool is_skipped(const char *line, LineFormat format) {
    if (format.kind == LINES_IN_STEP || (format.kind == LINES_OF_VALUES && format.delimiter))
        return false;
    if (format.nul_separated)
        return !*line;
    return is_blank(line) || (format.kind == LINES_OF_COMMANDS && !format.delimiter &&
                              line[strspn(line, " \t")] == '#');
}

int rows_from_lines(Rows *rows, InputFile file, LineFormat format, Error *error) {
    _cleanup_buffer_ Buffer lines = {0};
    bool has_lines = !format.nul_separated && !format.delimiter;
    int r = read_lines(file, format, &lines, error);
    if (r < 0)
        return r;

    string_list_add(&rows->columns, "");
    rows->width = 1;
    size_t number = 0;
    const char *name = input_name(file.path), *warning = NULL;
    STRING_LIST_FOREACH (line, string_list_of(&lines)) {
        number++;
        if (is_skipped(line, format))
            continue;
        if (format.kind == LINES_OF_COMMANDS && has_lines && is_continued(line))
            return error_set(error, ERROR_INVALID,
                             "%s, line %zu: it ends in a backslash, but each line is a task of its "
                             "own\nwrite the command on one line",
                             name, number);
        if (!warning && has_lines && (warning = find_warning(line, format.kind)))
            message("%s, line %zu: %s", name, number, warning);
        if (!warning && format.delimiter && (warning = strchr(line, '\n')))
            message("%s: value %zu has a line end in it, which is passed on", name, number);
        if (rows->n == LIMIT_REQUEST_TASKS * format.batch)
            return error_set(error, ERROR_LIMIT,
                             "%s has too many lines for one request: the limit is %d", name,
                             LIMIT_REQUEST_TASKS);
        rows_add_value(rows, line, strlen(line));
    }
    if (rows->values.size == rows->n)
        return error_set(error, ERROR_INVALID, "%s is empty, so there is nothing to queue", name);
    return rows_check_size(0, rows->values.size, error);
}

static size_t row_size(const char *row, size_t width) {
    size_t size = 0;
    while (width-- > 0)
        size += strlen(row + size) + 1;
    return size;
}

static void add_columns(Rows *rows, const Rows *more, uint64_t n) {
    buffer_append(&rows->columns, more->columns.data, more->columns.size);
    rows->width += more->width;
    rows->n = n;
}

int rows_cross(Rows *rows, const Rows *more, uint64_t batch, Error *error) {
    /* Rows without columns count as one empty row, so that the product is `more`. */
    uint64_t n = MAX(rows->n, 1);
    int r = rows_check_size(DIV_ROUND_UP(n * more->n, batch),
                            rows->values.size * more->n + more->values.size * n, error);
    if (r < 0)
        return r;

    _cleanup_buffer_ Buffer before = TAKE(rows->values, (Buffer){0});
    const char *left = buffer_string(&before);
    if (rows->width == 0)
        buffer_append(&rows->values, more->values.data, more->values.size);
    for (uint64_t i = 0; rows->width > 0 && i < n; i++) {
        size_t left_size = row_size(left, rows->width);
        for (size_t at = 0, size; at < more->values.size; at += size) {
            size = row_size(more->values.data + at, more->width);
            buffer_append(&rows->values, left, left_size);
            buffer_append(&rows->values, more->values.data + at, size);
        }
        left += left_size;
    }
    add_columns(rows, more, n * more->n);
    return 0;
}

/* Appends the row at `*at`, and moves on to the next, or from the last to the first. */
static void take_row(const Buffer *values, size_t width, size_t *at, Buffer *out) {
    size_t size = row_size(buffer_string(values) + *at, width);
    buffer_append(out, buffer_string(values) + *at, size);
    *at = *at + size < values->size ? *at + size : 0;
}

int rows_link(Rows *rows, const Rows *more, Error *error) {
    _cleanup_buffer_ Buffer before = TAKE(rows->values, (Buffer){0});
    uint64_t n = MAX(rows->n, more->n);
    size_t left = 0, right = 0;
    for (uint64_t i = 0; i < n && rows->values.size <= LIMIT_ROWS_BYTES; i++) {
        take_row(&before, rows->width, &left, &rows->values);
        take_row(&more->values, more->width, &right, &rows->values);
    }
    add_columns(rows, more, n);
    return rows_check_size(0, rows->values.size, error);
}

int rows_into_request(const Rows *rows, cgsched_options *request, Error *error) {
    must(buffer_status(&rows->values));
    _cleanup_free_ char **values = string_list_to_strv(string_list_of(&rows->values));
    if (!values)
        out_of_memory();
    STRING_LIST_FOREACH (name, string_list_of(&rows->columns))
        if (*name || rows->width > 1)
            cgsched_options_set(request, "columns", name);
    cgsched_options_set_strings(request, "rows", values);
    if (cgsched_options_error(request))
        return error_set(error, ERROR_INVALID, "%s", cgsched_options_error(request));
    return 0;
}
