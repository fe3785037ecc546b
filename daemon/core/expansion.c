#include "daemon/core/expansion.h"

#include "protocol/pattern.h"

const char *cwd_after_folder(const Spec *spec) {
    return spec->cwd && spec->folder ? startswith(spec->cwd, spec->folder) ?: spec->cwd : spec->cwd;
}

/* Appends an option of one row, with its placeholders filled in. False if it is not set. */
static bool row_expand(const Sweep *sweep, uint64_t row, const Spec *spec, const char *key,
                       Buffer *out) {
    const char *text = spec_string(spec, key);
    if (!text)
        return false;
    const char *rest = streq(key, "cwd") ? cwd_after_folder(spec) : text;
    buffer_append(out, text, (size_t)(rest - text));
    sweep_expand(sweep, row, rest, SWEEP_PLAIN, out);
    return true;
}

/* Without a name, as in Slurm, it is named after its program. */
static void append_job_name(const Sweep *sweep, uint64_t row, const Spec *spec, Buffer *out) {
    if (row_expand(sweep, row, spec, "name", out))
        return;
    _cleanup_buffer_ Buffer argv = {0};
    sweep_command(sweep, row, &spec->options, SWEEP_SHELL, &argv);
    const char *program = basename(buffer_string(&argv));
    buffer_append(out, program, strnlen(program, LIMIT_LABEL_BYTES));
}

static bool has_patterns(const Spec *spec, const char *key) {
    return spec->patterns && (streq(key, "output") || streq(key, "error")) &&
           spec_string(spec, key);
}

static void expand_patterns(const Sweep *sweep, uint64_t row, const Spec *spec, const char *key,
                            PatternValues values, Buffer *out) {
    const char *text = spec_string(spec, key);
    _cleanup_buffer_ Buffer name = {0};
    if (pattern_uses(text, "x"))
        append_job_name(sweep, row, spec, &name);
    values.name = buffer_string(&name);
    pattern_expand(text, &values, sweep, row, out);
}

void row_expand_file(const Sweep *sweep, uint64_t row, const Spec *spec, const char *key,
                     Buffer *out) {
    if (has_patterns(spec, key))
        expand_patterns(sweep, row, spec, key, (PatternValues){0}, out);
    else
        row_expand(sweep, row, spec, key, out);
}

bool task_expand(const Task *task, const char *key, Buffer *out) {
    const Batch *batch = task_batch(task);
    if (!has_patterns(task->spec, key))
        return row_expand(&batch->sweep, task_row(task), task->spec, key, out);

    /* The options that it was submitted with, so that a new name does not move its files. */
    const Spec *spec = batch->specs.items[0];
    _cleanup_free_ char *uid = xasprintf("%u", (unsigned)batch->owner->uid);
    const PatternValues values = {
        .id = task_id(task), .first_id = batch->first, .user = spec->user_name ?: uid};
    expand_patterns(&batch->sweep, task_row(task), spec, key, values, out);
    return true;
}

void expansion_mark_patterns(const Sweep *sweep, Dict *options) {
    if (pattern_applies(sweep, dict_get_string(options, "output")) ||
        pattern_applies(sweep, dict_get_string(options, "error")))
        dict_add_bool(options, "patterns", true);
}

/* Adds up how often each column's placeholder stands in an option. Returns whether any does. */
static bool count_placeholders(const Sweep *sweep, const DictEntry *option, uint64_t *counts) {
    const char *end = (const char *)option->value + option->size;
    bool found = false;
    for (const char *word = option->value; word < end; word += strlen(word) + 1)
        for (const char *p = word; *p;) {
            size_t column, length = sweep_match(sweep, word, p, &column);
            if (length > 0)
                counts[column]++;
            found |= length > 0;
            p += MAX(length, 1);
        }
    return found;
}

/* Of an array, the largest index of each range will do. */
static uint64_t last_row_of_run(const Sweep *sweep, size_t run) {
    return (run + 1 < sweep->runs.n ? sweep->runs.items[run + 1].row : sweep->n_rows) - 1;
}

uint64_t expansion_most_added(const Sweep *sweep, const Dict *options, const char *const *keys) {
    if (sweep->n_rows == 0)
        return 0;
    uint64_t counts[LIMIT_COLUMNS] = {0}, most = 0;
    bool found = false;
    DictEntry option;
    for (; *keys; keys++)
        found |= dict_find(options, *keys, &option) && count_placeholders(sweep, &option, counts);

    for (size_t run = 0; found && run < sweep->runs.n; run++)
        most = MAX(most, counts[0] * strlen(sweep_text(sweep, last_row_of_run(sweep, run), 0,
                                                       &(SweepDigits){0})));
    for (size_t row = 0; found && row < sweep->rows.n; row++) {
        const char *value = sweep->rows.items[row];
        uint64_t added = 0;
        for (size_t column = 0; column < sweep->columns.n; column++) {
            size_t length = strlen(value);
            added += counts[column] * length;
            value += length + 1;
        }
        most = MAX(most, added);
    }
    return most;
}

int expansion_check_size(const Sweep *sweep, const Dict *options, Error *error) {
    static const char *const keys[] = {"argv",       "env",  "cwd", "output", "error",
                                       "stdin-file", "name", "key", "notify", NULL};
    uint64_t added = expansion_most_added(sweep, options, keys);
    if (added <= LIMIT_FILLED_BYTES)
        return 0;
    return error_set(error, ERROR_LIMIT,
                     "a row of the sweep fills its placeholders with %s: the limit is %s\n"
                     "put large values in files, and sweep over their names",
                     format_size(added).text, format_size(LIMIT_FILLED_BYTES).text);
}

static int check_row(const Sweep *sweep, uint64_t row, const char *text, const char *key,
                     Buffer *scratch, Error *error) {
    buffer_truncate(scratch, 0);
    if (!sweep_expand(sweep, row, text, SWEEP_PLAIN, scratch))
        return 0;
    if (scratch->size > LIMIT_LABEL_BYTES)
        return error_set(error, ERROR_LIMIT,
                         "row %" PRIu64 " of the sweep makes a %s of %zu bytes: the limit is %d\n"
                         "use a shorter value in --%s",
                         row + 1, key, scratch->size, LIMIT_LABEL_BYTES, key);
    return 1;
}

int expansion_check_label(const Sweep *sweep, const Dict *options, const char *key, Error *error) {
    const char *text = dict_get_string(options, key);
    _cleanup_buffer_ Buffer scratch = {0};
    int r = text != NULL; /* and 0 once it is known to have no placeholder */
    for (uint64_t row = 0; r > 0 && row < sweep->rows.n; row++)
        r = check_row(sweep, row, text, key, &scratch, error);
    for (size_t run = 0; r > 0 && run < sweep->runs.n; run++)
        r = check_row(sweep, last_row_of_run(sweep, run), text, key, &scratch, error);
    return MIN(r, 0);
}
