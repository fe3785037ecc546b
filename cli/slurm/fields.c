#include "cli/slurm/fields.h"

#include <stdio.h>

#include "base/text.h"
#include "cli/slurm/values.h"

#define WIDEST 10000
#define DEFAULT_WIDTH 20 /* in -O */

void format_clear(Format *format) {
    for (size_t i = 0; i < format->columns.n; i++)
        free(format->columns.items[i].suffix);
    VECTOR_CLEAR(&format->columns);
}

const Field *field_find(const Field *fields, const char *name, char letter) {
    for (const Field *field = fields; field->name || field->letter; field++)
        if (name ? field->name && strcasecmp(field->name, name) == 0
                 : letter && field->letter == letter)
            return field;
    return NULL;
}

static void add_column(Format *format, FormatColumn column, const char *suffix, size_t length) {
    column.suffix = xasprintf("%.*s", (int)length, suffix);
    VECTOR_PUSH(&format->columns, column);
}

/* Takes ".18" or "18", or nothing. */
static const char *take_width(const char *text, FormatColumn *column) {
    column->is_right = *text == '.';
    text += column->is_right;
    size_t n = strspn(text, "0123456789");
    column->width = n > 0 ? (int)MIN(strtoul(text, NULL, 10), WIDEST) : 0;
    return text + n;
}

int format_parse_letters(Format *format, const Field *fields, const char *text, Error *error) {
    for (const Field *field = fields; strcasecmp(text, "%all") == 0; field++) {
        if (!field->name && !field->letter)
            return 0;
        if (field->letter && format->columns.n > 0)
            add_column(format, (FormatColumn){0}, "|", 1);
        if (field->letter)
            add_column(format, (FormatColumn){.field = field}, "", 0);
    }

    add_column(format, (FormatColumn){0}, text, strcspn(text, "%"));
    for (const char *p = text; (p = strchr(p, '%')); p++) {
        FormatColumn column = {0};
        if (!p[1] || p[1] == '%') /* Slurm drops these */
            continue;
        p = take_width(p + 1 + (p[1] == '#'), &column);
        column.field = field_find(fields, NULL, *p);
        if (!column.field)
            return error_set(error, ERROR_INVALID, "Invalid format specification: %%%.1s", p);
        add_column(format, column, p + 1, strcspn(p + 1, "%"));
    }
    return 0;
}

int format_parse_names(Format *format, const Field *fields, const char *text, Error *error) {
    ITEM_FOREACH (item, text, ",") {
        char *rest = item;
        FormatColumn column = {.field = field_find(fields, strsep(&rest, ":"), 0),
                               .width = DEFAULT_WIDTH};
        if (!column.field)
            return error_set(error, ERROR_INVALID, "Invalid format specification: %s", item);
        const char *suffix = rest ? take_width(rest, &column) : "";
        add_column(format, column, suffix, strlen(suffix));
    }
    return 0;
}

static const Field *find_by_prefix(const Field *fields, const char *name) {
    for (const Field *field = fields; *name && field->name; field++)
        if (strncasecmp(field->name, name, strlen(name)) == 0)
            return field;
    return NULL;
}

static void add_listed(Format *format, const Field *field, const char *width,
                       const char *delimiter) {
    long number = (width ? strtol(width, NULL, 10) : 0) ?: field->width;
    number = MAX(MIN(number, WIDEST), -WIDEST);
    const FormatColumn column = {
        .field = field, .width = delimiter ? 0 : (int)labs(number), .is_right = number > 0};
    add_column(format, column, delimiter ?: " ", strlen(delimiter ?: " "));
}

int format_parse_list(Format *format, const Field *fields, const char *text, const char *delimiter,
                      bool delimiter_ends, Error *error) {
    format->is_ruled = !delimiter;
    ITEM_FOREACH (item, text, ", ") {
        char *width = item;
        const char *name = strsep(&width, "%");
        bool is_all = strcasecmp(name, "ALL") == 0;
        for (const Field *field = fields; is_all && field->name; field++)
            add_listed(format, field, width, delimiter);
        if (is_all)
            continue;
        const Field *field = field_find(fields, name, 0) ?: find_by_prefix(fields, name);
        if (!field)
            return error_set(error, ERROR_INVALID, "Invalid field requested: \"%s\"", name);
        add_listed(format, field, width, delimiter);
    }
    if (format->columns.n == 0)
        return error_set(error, ERROR_INVALID, "the format has no field");
    if (delimiter && !delimiter_ends)
        *format->columns.items[format->columns.n - 1].suffix = '\0';
    return 0;
}

void format_parse_template(Format *format, const Field *fields, const char *text) {
    add_column(format, (FormatColumn){0}, text, strcspn(text, "{"));
    for (const char *p = text; (p = strchr(p, '{'));) {
        size_t length = strcspn(++p, "}");
        _cleanup_free_ char *name = xasprintf("%.*s", (int)length, p);
        const FormatColumn column = {.field = field_find(fields, name, 0)};
        assert(column.field);
        p += length + 1;
        add_column(format, column, p, strcspn(p, "{"));
    }
}

void field_append(const Field *field, const void *row, Buffer *out) {
    _cleanup_buffer_ Buffer value = {0};
    if (field->print)
        field->print(row, field->argument, &value);
    if (value.size == 0 && field->if_empty)
        buffer_puts(&value, field->if_empty);
    text_append_printable(out, buffer_string(&value), value.size);
}

/* The size of the text's first `n` characters. `ret_count` gets how many there were. */
static size_t measure(const Buffer *text, int n, int *ret_count) {
    size_t size = 0;
    for (*ret_count = 0; size < text->size && *ret_count < n; ++*ret_count)
        size += utf8_decode(text->data + size, text->size - size, NULL) ?: 1;
    return size;
}

static void append_cell(const Format *format, const FormatColumn *column, const Buffer *value,
                        bool is_value, Buffer *out) {
    if (column->width == 0) {
        buffer_puts(out, buffer_string(value));
        return;
    }
    int count;
    size_t size = measure(value, column->width, &count);
    if (size < value->size && is_value && column->field->is_never_cut)
        buffer_puts(out, value->data);
    else if (size < value->size && is_value && format->is_ruled)
        buffer_printf(out, "%.*s+", (int)measure(value, column->width - 1, &count), value->data);
    else
        buffer_printf(out, "%*s%.*s%*s", column->is_right ? column->width - count : 0, "",
                      (int)size, buffer_string(value), column->is_right ? 0 : column->width - count,
                      "");
}

void format_append(const Format *format, const void *row, Buffer *out) {
    _cleanup_buffer_ Buffer value = {0};
    for (size_t i = 0; i < format->columns.n; i++) {
        const FormatColumn *column = &format->columns.items[i];
        buffer_truncate(&value, 0);
        if (column->field && row)
            field_append(column->field, row, &value);
        else if (column->field)
            buffer_puts(&value, column->field->title ?: column->field->name);
        append_cell(format, column, &value, row, out);
        buffer_puts(out, column->suffix);
    }
}

void format_print(const Format *format, const void *row) {
    _cleanup_buffer_ Buffer line = {0};
    format_append(format, row, &line);
    must(buffer_status(&line));
    puts(buffer_string(&line));
}

void format_print_header(const Format *format) {
    format_print(format, NULL);
    if (!format->is_ruled)
        return;
    for (size_t i = 0; i < format->columns.n; i++) {
        for (int n = 0; n < format->columns.items[i].width; n++)
            putchar('-');
        putchar(' ');
    }
    putchar('\n');
}
