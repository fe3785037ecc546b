#include "protocol/sweep.h"

#include <ctype.h>
#include <strings.h>

#include "base/casefold.h"
#include "base/text.h"
#include "protocol/limits.h"

#define LARGEST_INDEX (UINT64_C(1) << 53)
#define COMMAND_STARTERS ";&|(`\n" /* in a shell line, a command follows each of these */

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

static void fold_names(Sweep *sweep) {
    bool needed = false;
    for (size_t i = 0; i < sweep->columns.n; i++) {
        size_t size = strlen(sweep->columns.items[i]);
        needed |= text_plain_length(sweep->columns.items[i], size) < size;
    }
    for (size_t i = 0; needed && i < sweep->columns.n; i++)
        VECTOR_PUSH(&sweep->folded,
                    casefold(sweep->columns.items[i], strlen(sweep->columns.items[i])));
}

static int index_rows(Sweep *sweep, StringList columns, StringList values, Error *error) {
    if (string_list_count(columns) > LIMIT_COLUMNS)
        return error_set(error, ERROR_LIMIT, "the sweep has too many columns: the limit is %d",
                         LIMIT_COLUMNS);
    STRING_LIST_FOREACH (name, columns) {
        for (size_t i = 0; *name && i < sweep->columns.n; i++)
            if (strcasecmp(sweep->columns.items[i], name) == 0)
                return error_set(error, ERROR_INVALID, "two columns are named '%s'", name);
        VECTOR_PUSH(&sweep->columns, name);
    }
    if (sweep->columns.n == 0)
        VECTOR_PUSH(&sweep->columns, "");
    for (size_t i = 0; i < sweep->columns.n; i++)
        sweep->n_nameless += !*sweep->columns.items[i];

    size_t n = string_list_count(values), width = sweep->columns.n, at = 0;
    size_t full = width * sweep->batch;
    assert(full > 0);
    if (n == 0)
        return error_set(error, ERROR_INVALID, "the sweep has no rows");
    if (n % width != 0)
        return error_set(error, ERROR_INVALID, "%zu values do not fill rows of %zu columns", n,
                         width);
    if (DIV_ROUND_UP(n, full) > LIMIT_REQUEST_TASKS)
        return too_many(DIV_ROUND_UP(n, full), error);

    STRING_LIST_FOREACH (value, values) {
        if (at == 0)
            VECTOR_PUSH(&sweep->rows, value);
        at = at + 1 == full ? 0 : at + 1;
    }
    sweep->n_values = n;
    sweep->n_rows = sweep->rows.n;
    fold_names(sweep);
    return 0;
}

/* Whether a word of `size` bytes leaves the place of the program to the next word. */
static bool precedes_program(const char *word, size_t size) {
    static const char *const leaders[] = {"{",   "do",   "then",  "else", "time", "exec",
                                          "env", "nice", "nohup", "sh",   "bash", "-c"};
    for (size_t i = 0; i < ELEMENTSOF(leaders); i++)
        if (strlen(leaders[i]) == size && startswith(word, leaders[i]))
            return true;
    return memchr(word, '=', size) != NULL;
}

static bool is_parallel(const char *word, size_t size) {
    const char *bin = memmem(word, size, "bin/", strlen("bin/"));
    const char *name = bin ? bin + strlen("bin/") : startswith(word, "env_") ?: word;
    return startswith(name, "parallel") == word + size && strchr(" \t", word[size]);
}

/* Whether GNU parallel is the program, or one of the commands of a shell line. */
static bool runs_parallel(StringList argv) {
    bool is_program = true; /* the next word */
    STRING_LIST_FOREACH (argument, argv)
        for (const char *p = argument; *p;) {
            size_t size = strcspn(p, " \t'\"" COMMAND_STARTERS);
            if (size == 0)
                is_program |= strchr(COMMAND_STARTERS, *p) != NULL;
            else if (is_program && is_parallel(p, size))
                return true;
            else
                is_program = is_program && precedes_program(p, size);
            p += MAX(size, 1);
        }
    return false;
}

/* Whether the program gets its value through a {} in its command, variables, folder or stdin. */
static bool passes_marker(const Dict *options) {
    static const char *const keys[] = {"argv", "env", "cwd", "stdin-file", NULL};
    const char *folder = dict_get_string(options, "folder") ?: "";
    DICT_FOREACH (entry, options) {
        if (text_index(keys, entry.key) < 0 || entry.size == 0)
            continue;
        size_t skipped =
            streq(entry.key, "cwd") && startswith(entry.value, folder) ? strlen(folder) : 0;
        if (memmem((const char *)entry.value + skipped, entry.size - skipped, "{}", strlen("{}")))
            return true;
    }
    return false;
}

/* While a task gets one nameless value at most, {} is enough to reach it, and the command may have
 * its own use for other braces: those of an inner parallel, or the {1} of a format string. */
static void choose_symbols(Sweep *sweep, const Dict *options) {
    bool has_several = sweep->n_nameless * sweep->batch > 1;
    sweep->has_modifiers = sweep->rows.n > 0;
    sweep->has_symbols = sweep->n_rows > 0 && !dict_has(options, "replace") &&
                         (has_several || !runs_parallel(dict_get_list(options, "argv")));
    sweep->has_positions = has_several || (!sweep->commands && !passes_marker(options));
}

void sweep_save_symbols(const Sweep *sweep, Dict *record) {
    if (sweep->has_modifiers)
        dict_add_bool(record, "modifiers", true);
    if (sweep->has_symbols)
        dict_add_bool(record, "symbols", true);
    if (sweep->has_symbols && sweep->has_positions)
        dict_add_bool(record, "positions", true);
}

void sweep_restore_symbols(Sweep *sweep, const Dict *record) {
    sweep->has_modifiers = dict_get_bool(record, "modifiers");
    sweep->has_symbols = dict_get_bool(record, "symbols");
    sweep->has_positions = dict_get_bool(record, "positions");
}

int sweep_init(Sweep *sweep, const Dict *options, Error *error) {
    const char *array = dict_get_string(options, "array");
    const char *marker = dict_get_string(options, "replace");
    *sweep = (Sweep){.is_literal = dict_get_bool(options, "literal"),
                     .commands = dict_get_bool(options, "commands"),
                     .batch = MAX(dict_get_uint(options, "batch", 1), 1)};
    bool has_rows = sweep->commands || dict_has(options, "rows") || dict_has(options, "columns");

    if (array && has_rows)
        return error_set(error, ERROR_INVALID, "a sweep is an array or has rows, not both");
    if (dict_has(options, "batch") && (!has_rows || sweep->commands))
        return error_set(error, ERROR_INVALID,
                         "batch: only rows of values can be batched, not an array or commands");
    int r = array ? parse_array(sweep, array, error) : 0;
    if (has_rows)
        r = index_rows(sweep, dict_get_list(options, "columns"), dict_get_list(options, "rows"),
                       error);
    if (r < 0)
        return r;

    choose_symbols(sweep, options);
    if (array || sweep->n_nameless > 0)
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

size_t sweep_row_size(const Sweep *sweep, uint64_t row) {
    size_t full = sweep->batch * sweep->columns.n;
    return MIN(full, sweep->n_values - row * full);
}
