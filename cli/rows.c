#include "cli/rows.h"

#include <ctype.h>

#include "base/limits.h"
#include "base/units.h"
#include "cli/input.h"

void rows_clear(Rows *rows) {
    buffer_clear(&rows->columns);
    buffer_clear(&rows->values);
    *rows = (Rows){0};
}

static int check_size(uint64_t n, uint64_t bytes, Error *error) {
    if (n > LIMIT_REQUEST_TASKS)
        return error_set(error, ERROR_LIMIT,
                         "%" PRIu64 " tasks are too many for one request: the limit is %d", n,
                         LIMIT_REQUEST_TASKS);
    if (bytes > LIMIT_ROWS_BYTES)
        return error_set(error, ERROR_LIMIT, "the sweep's values take %s: the limit is %s",
                         format_size(bytes).text, format_size(LIMIT_ROWS_BYTES).text);
    return 0;
}

static void add_value(Rows *rows, const char *value, size_t size) {
    buffer_append(&rows->values, value, size);
    buffer_putc(&rows->values, '\0');
    rows->n++;
}

int rows_from_lines(Rows *rows, const char *path, bool nul_separated, Error *error) {
    _cleanup_buffer_ Buffer text = {0};
    int r = nul_separated ? input_read_bytes(path, LIMIT_ROWS_BYTES, &text, error)
                          : input_read_text(path, &text, error);
    if (r < 0) {
        if (!nul_separated && strstr(error->message, "NUL"))
            error_format(error, ERROR_INVALID, 0, "%s\nfor names that end in a NUL, add -0",
                         error->message);
        return r;
    }

    string_list_add(&rows->columns, "");
    rows->width = 1;
    for (size_t at = 0, size; at < text.size; at += size + 1) {
        const char *line = text.data + at;
        size = (size_t)(strchrnul(line, nul_separated ? '\0' : '\n') - line);
        if (size > (nul_separated ? 0 : strspn(line, " \t")))
            add_value(rows, line, size);
    }
    if (rows->n == 0)
        return error_set(error, ERROR_INVALID, "%s is empty, so there is nothing to queue",
                         input_name(path));
    return check_size(rows->n, rows->values.size, error);
}

static bool take_digits(const char **cursor, uint64_t *ret) {
    size_t n = strspn(*cursor, "0123456789");
    *ret = strtoull(*cursor, NULL, 10);
    *cursor += n;
    return n > 0 && n < 19;
}

/* Returns 1 if the item is a range such as 1-5, 08-12 or 0-100:25, whose values it adds. */
static int add_range(Rows *rows, const char *item, size_t size, Error *error) {
    const char *p = item;
    uint64_t first, last, step = 1;
    if (!take_digits(&p, &first))
        return 0;
    int padding = *item == '0' ? (int)(p - item) : 0;
    if (*p++ != '-' || !take_digits(&p, &last) || (*p == ':' && (p++, !take_digits(&p, &step))) ||
        p != item + size)
        return 0;

    if (last < first || step == 0)
        return error_set(error, ERROR_INVALID,
                         "the range '%.*s' has no values; if it is text, write its - as \\-",
                         (int)size, item);
    int r = check_size(rows->n + (last - first) / step + 1, 0, error);
    for (uint64_t value = first; r >= 0 && value <= last; value += step) {
        char digits[32];
        add_value(rows, digits,
                  (size_t)snprintf(digits, sizeof(digits), "%0*" PRIu64, padding, value));
    }
    return r < 0 ? r : 1;
}

/* Takes one value, in which \, and \- stand for themselves. */
static const char *take_item(const char *p, Buffer *value) {
    for (; *p && *p != ','; p++) {
        p += *p == '\\' && (p[1] == ',' || p[1] == '-');
        buffer_putc(value, *p);
    }
    return p;
}

int rows_from_axis(Rows *rows, const char *text, Error *error) {
    size_t name_size = strcspn(text, "={}");
    if (name_size == 0 || text[name_size] != '=' || !text[name_size + 1])
        return error_set(error, ERROR_INVALID, "'%s' is not NAME=VALUES, such as lr=0.1,0.01",
                         text);
    buffer_append(&rows->columns, text, name_size);
    buffer_putc(&rows->columns, '\0');
    rows->width = 1;

    for (const char *end = text + name_size; *end;) {
        _cleanup_buffer_ Buffer value = {0};
        const char *item = end + 1;
        end = take_item(item, &value);
        if (!*item)
            return error_set(error, ERROR_INVALID, "'%s' ends in a comma: leave out spaces", text);
        int r = add_range(rows, item, (size_t)(end - item), error);
        if (r < 0)
            return r;
        if (r == 0)
            add_value(rows, value.data, value.size);
    }
    return 0;
}

static size_t row_size(const char *row, size_t width) {
    size_t size = 0;
    while (width-- > 0)
        size += strlen(row + size) + 1;
    return size;
}

int rows_cross(Rows *rows, const Rows *more, Error *error) {
    /* No columns are one row of nothing. */
    uint64_t n = MAX(rows->n, 1);
    int r = check_size(n * more->n, rows->values.size * more->n + more->values.size * n, error);
    if (r < 0)
        return r;

    _cleanup_buffer_ Buffer before = TAKE(rows->values, (Buffer){0});
    const char *left = buffer_string(&before);
    for (uint64_t i = 0; i < n; i++) {
        size_t left_size = row_size(left, rows->width);
        for (size_t at = 0, size; at < more->values.size; at += size) {
            size = row_size(more->values.data + at, more->width);
            buffer_append(&rows->values, left, left_size);
            buffer_append(&rows->values, more->values.data + at, size);
        }
        left += left_size;
    }
    buffer_append(&rows->columns, more->columns.data, more->columns.size);
    rows->width += more->width;
    rows->n = n * more->n;
    return 0;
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
