#include "protocol/sweep.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "base/casefold.h"
#include "base/text.h"
#include "protocol/limits.h"

#define LARGEST_INDEX (UINT64_C(1) << 53)

void sweep_clear(Sweep *sweep) {
    for (size_t i = 0; i < sweep->folded.n; i++)
        free(sweep->folded.items[i]);
    free(sweep->folded.items);
    free(sweep->runs.items);
    free(sweep->columns.items);
    free(sweep->rows.items);
    *sweep = (Sweep){0};
}

static int too_many(uint64_t n, Error *error) {
    return error_set(error, ERROR_LIMIT,
                     "%" PRIu64 " tasks are too many for one request: the limit is %d", n,
                     LIMIT_REQUEST_TASKS);
}

static bool take_number(const char **cursor, uint64_t *ret) {
    if (!isdigit((unsigned char)**cursor))
        return false;
    char *end;
    *ret = MIN(strtoull(*cursor, &end, 10), LARGEST_INDEX);
    *cursor = end;
    return true;
}

/* If `mark` is next, takes it and the number that must follow. */
static bool take_optional(const char **cursor, char mark, uint64_t *ret) {
    if (**cursor != mark)
        return true;
    ++*cursor;
    return take_number(cursor, ret);
}

static int bad_array(const char *text, Error *error) {
    return error_set(error, ERROR_INVALID,
                     "'%s' is not an array such as 0-99, 1,5,9, 0-99:10 or 0-99%%4", text);
}

static int parse_array(Sweep *sweep, const char *text, Error *error) {
    const char *p = text;
    for (;; p++) {
        SweepRun run = {.row = sweep->n_rows, .step = 1};
        if (!take_number(&p, &run.first))
            return bad_array(text, error);
        uint64_t last = run.first;
        if (!take_optional(&p, '-', &last) || !take_optional(&p, ':', &run.step) || run.step == 0)
            return bad_array(text, error);
        if (last < run.first)
            return error_set(error, ERROR_INVALID,
                             "the array '%s' runs backwards: write %" PRIu64 "-%" PRIu64, text,
                             last, run.first);

        sweep->n_rows += (last - run.first) / run.step + 1;
        if (sweep->n_rows > LIMIT_REQUEST_TASKS)
            return too_many(sweep->n_rows, error);
        if (last == LARGEST_INDEX)
            return error_set(error, ERROR_INVALID, "an index of the array '%s' is too large", text);
        VECTOR_PUSH(&sweep->runs, run);
        if (*p != ',')
            break;
    }

    bool throttled = *p == '%';
    if (!take_optional(&p, '%', &sweep->max_running) || *p || (throttled && !sweep->max_running))
        return bad_array(text, error);
    return 0;
}

static bool is_ascii(const char *text, size_t size) {
    return text_plain_length(text, size) == size;
}

static void fold_names(Sweep *sweep) {
    bool needed = false;
    for (size_t i = 0; i < sweep->columns.n; i++)
        needed |= !is_ascii(sweep->columns.items[i], strlen(sweep->columns.items[i]));
    for (size_t i = 0; needed && i < sweep->columns.n; i++)
        VECTOR_PUSH(&sweep->folded,
                    casefold(sweep->columns.items[i], strlen(sweep->columns.items[i])));
}

static int index_rows(Sweep *sweep, StringList columns, StringList values, Error *error) {
    if (string_list_count(columns) > LIMIT_COLUMNS)
        return error_set(error, ERROR_LIMIT, "the sweep has too many columns: the limit is %d",
                         LIMIT_COLUMNS);
    STRING_LIST_FOREACH (name, columns) {
        for (size_t i = 0; i < sweep->columns.n; i++)
            if (strcasecmp(sweep->columns.items[i], name) == 0)
                return error_set(error, ERROR_INVALID, "two columns are named '%s'", name);
        VECTOR_PUSH(&sweep->columns, name);
    }
    if (sweep->columns.n == 0)
        VECTOR_PUSH(&sweep->columns, "");

    size_t n = string_list_count(values), width = sweep->columns.n, at = 0;
    if (n == 0)
        return error_set(error, ERROR_INVALID, "the sweep has no rows");
    if (n % width != 0)
        return error_set(error, ERROR_INVALID, "%zu values do not fill rows of %zu columns", n,
                         width);
    if (n / width > LIMIT_REQUEST_TASKS)
        return too_many(n / width, error);

    STRING_LIST_FOREACH (value, values)
        if (at++ % width == 0)
            VECTOR_PUSH(&sweep->rows, value);
    sweep->n_rows = sweep->rows.n;
    fold_names(sweep);
    return 0;
}

static size_t nameless_column(const Sweep *sweep) {
    size_t i = 0;
    while (i < sweep->columns.n && *sweep->columns.items[i])
        i++;
    return i;
}

int sweep_init(Sweep *sweep, const Dict *options, Error *error) {
    const char *array = dict_get_string(options, "array");
    const char *marker = dict_get_string(options, "replace");
    *sweep = (Sweep){.commands = dict_get_bool(options, "commands")};
    bool has_rows = sweep->commands || dict_has(options, "rows") || dict_has(options, "columns");

    if (array && has_rows)
        return error_set(error, ERROR_INVALID, "a sweep is an array or has rows, not both");
    int r = array ? parse_array(sweep, array, error) : 0;
    if (has_rows)
        r = index_rows(sweep, dict_get_list(options, "columns"), dict_get_list(options, "rows"),
                       error);
    if (r < 0)
        return r;

    if (array || nameless_column(sweep) < sweep->columns.n)
        sweep->marker = marker ?: "{}";
    if (marker && (!sweep->marker || sweep->commands))
        return error_set(error, ERROR_INVALID,
                         "replace: only an array, or rows without a column's name, have a {}");
    return 0;
}

uint64_t sweep_index(const Sweep *sweep, uint64_t row) {
    if (sweep->runs.n == 0)
        return row;

    const SweepRun *run = sweep->runs.items;
    for (size_t n = sweep->runs.n; n > 1; n -= n / 2)
        if (run[n / 2].row <= row)
            run += n / 2;
    return run->first + (row - run->row) * run->step;
}

const char *sweep_value(const Sweep *sweep, uint64_t row, size_t column) {
    assert(row < sweep->rows.n && column < sweep->columns.n);
    const char *value = sweep->rows.items[row];
    while (column-- > 0)
        value += strlen(value) + 1;
    return value;
}

/* An exact spelling is tried before case folding: "Maße" and "Masse" fold alike, and can both be
 * columns. */
static size_t match_name(const Sweep *sweep, const char *name, size_t *ret_column) {
    for (size_t i = 0; i < sweep->columns.n; i++) {
        size_t size = strlen(sweep->columns.items[i]);
        *ret_column = i;
        if (size > 0 && strncasecmp(name, sweep->columns.items[i], size) == 0 && name[size] == '}')
            return size;
    }

    size_t size = strcspn(name, "{}");
    if (size == 0 || name[size] != '}' || (sweep->folded.n == 0 && is_ascii(name, size)))
        return 0;
    _cleanup_free_ char *folded = casefold(name, size);
    for (size_t i = 0; i < sweep->columns.n; i++) {
        *ret_column = i;
        if (strcasecmp(folded,
                       sweep->folded.n ? sweep->folded.items[i] : sweep->columns.items[i]) == 0)
            return size;
    }
    return 0;
}

size_t sweep_match(const Sweep *sweep, const char *text, const char *p, size_t *ret_column) {
    /* "${name}" is a shell variable, not a placeholder. */
    size_t size =
        *p == '{' && !(p > text && p[-1] == '$') ? match_name(sweep, p + 1, ret_column) : 0;
    if (size > 0)
        return size + 2;
    if (!sweep->marker || *p != *sweep->marker || !startswith(p, sweep->marker))
        return 0;
    *ret_column = nameless_column(sweep);
    return strlen(sweep->marker);
}

const char *sweep_text(const Sweep *sweep, uint64_t row, size_t column, SweepDigits *digits) {
    if (sweep->runs.n == 0)
        return sweep_value(sweep, row, column);
    snprintf(digits->text, sizeof(digits->text), "%" PRIu64, sweep_index(sweep, row));
    return digits->text;
}

bool sweep_expand(const Sweep *sweep, uint64_t row, const char *text, SweepQuoting quoting,
                  Buffer *out) {
    assert(quoting == SWEEP_PLAIN);
    bool found = false;
    for (const char *p = text; *p;) {
        size_t column, length = sweep_match(sweep, text, p, &column);
        if (length == 0) {
            buffer_putc(out, *p++);
            continue;
        }
        buffer_puts(out, sweep_text(sweep, row, column, &(SweepDigits){0}));
        found = true;
        p += length;
    }
    return found;
}
