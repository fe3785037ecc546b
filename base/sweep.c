#include "base/sweep.h"

#include <ctype.h>
#include <stdio.h>
#include <strings.h>

#include "base/limits.h"
#include "base/text.h"

#define LARGEST_INDEX (UINT64_C(1) << 53)
#define MAX_SHELL_NESTING 32

void sweep_clear(Sweep *sweep) {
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
    return 0;
}

int sweep_init(Sweep *sweep, const Dict *options, Error *error) {
    const char *array = dict_get_string(options, "array");
    *sweep = (Sweep){.commands = dict_get_bool(options, "commands")};
    bool has_rows = sweep->commands || dict_has(options, "rows") || dict_has(options, "columns");

    if (array && has_rows)
        return error_set(error, ERROR_INVALID, "a sweep is an array or has rows, not both");
    if (array)
        return parse_array(sweep, array, error);
    if (has_rows)
        return index_rows(sweep, dict_get_list(options, "columns"), dict_get_list(options, "rows"),
                          error);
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

/* Returns the length of the placeholder at p, or 0. "${name}" is the shell's. */
static size_t match_placeholder(const Sweep *sweep, const char *text, const char *p,
                                size_t *ret_column) {
    if (*p != '{')
        return 0;
    if (sweep->runs.n > 0)
        return p[1] == '}' ? 2 : 0;

    for (size_t i = 0; i < sweep->columns.n; i++) {
        const char *name = sweep->columns.items[i];
        size_t n = strlen(name);
        if (strncasecmp(p + 1, name, n) == 0 && p[n + 1] == '}' &&
            !(n > 0 && p > text && p[-1] == '$')) {
            *ret_column = i;
            return n + 2;
        }
    }
    return 0;
}

/* Which quotes a script is inside: a stack of ', ", ` and (. */
typedef struct Quotes {
    char open[MAX_SHELL_NESTING + 1];
    size_t depth;
    bool escaped;
} Quotes;

static void quotes_advance(Quotes *quotes, char previous, char c) {
    char inside = quotes->open[quotes->depth];
    if (TAKE(quotes->escaped, false))
        return;

    bool opens = c == '`' || (c == '(' && previous == '$') || (inside != '"' && strchr("'\"(", c));
    if (c == (inside == '(' ? ')' : inside))
        quotes->depth--;
    else if (inside == '\'')
        return;
    else if (c == '\\')
        quotes->escaped = true;
    else if (opens && quotes->depth < MAX_SHELL_NESTING)
        quotes->open[++quotes->depth] = c;
}

static void append_value(const char *value, size_t column, SweepQuoting quoting, char inside,
                         Buffer *out) {
    if (quoting == SWEEP_PLAIN || text_is_shell_safe(value)) {
        buffer_puts(out, value);
        return;
    }

    /* Step out of the quotes that are open, and back in. */
    const char *step = inside == '\'' ? "'" : inside == '"' ? "\"" : "";
    buffer_puts(out, step);
    if (quoting == SWEEP_SHELL)
        buffer_printf(out, "\"${" SWEEP_VALUE_VARIABLE "%zu}\"", column);
    else
        text_append_shell_word(out, value);
    buffer_puts(out, step);
}

bool sweep_expand(const Sweep *sweep, uint64_t row, const char *text, SweepQuoting quoting,
                  Buffer *out) {
    Quotes quotes = {0};
    bool found = false;

    for (const char *p = text; *p;) {
        size_t column = 0, length = match_placeholder(sweep, text, p, &column);
        if (length == 0) {
            quotes_advance(&quotes, p > text ? p[-1] : *p, *p);
            buffer_putc(out, *p++);
            continue;
        }

        if (sweep->runs.n > 0)
            buffer_printf(out, "%" PRIu64, sweep_index(sweep, row));
        else
            append_value(sweep_value(sweep, row, column), column, quoting,
                         quotes.open[quotes.depth], out);
        quotes.escaped = false;
        found = true;
        p += length;
    }
    return found;
}

void sweep_command(const Sweep *sweep, uint64_t row, const Dict *options, SweepQuoting quoting,
                   Buffer *list) {
    bool bash = dict_get_bool(options, "bash");
    bool shell = bash || sweep->commands || dict_get_bool(options, "shell");
    if (shell) {
        string_list_add(list, bash ? "bash" : "/bin/sh");
        string_list_add(list, "-c");
    }
    if (sweep->commands) {
        string_list_add(list, sweep_value(sweep, row, 0));
        return;
    }

    StringList argv = dict_get_list(options, "argv");
    STRING_LIST_FOREACH (word, argv) {
        sweep_expand(sweep, row, word, shell ? quoting : SWEEP_PLAIN, list);
        bool is_last = word + strlen(word) + 1 == argv.data + argv.size;
        buffer_putc(list, shell && !is_last ? ' ' : '\0');
    }
}

int sweep_check_script(const Sweep *sweep, const Dict *options, Error *error) {
    if (!dict_get_bool(options, "shell") && !dict_get_bool(options, "bash"))
        return 0;
    STRING_LIST_FOREACH (word, dict_get_list(options, "argv")) {
        Quotes quotes = {0};
        for (const char *p = word; *p; p++) {
            size_t column;
            if (quotes.depth == MAX_SHELL_NESTING && match_placeholder(sweep, word, p, &column))
                return error_set(error, ERROR_INVALID, "a placeholder is nested too deeply");
            quotes_advance(&quotes, p > word ? p[-1] : *p, *p);
        }
    }
    return 0;
}
