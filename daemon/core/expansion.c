#include "daemon/core/expansion.h"

#include "protocol/pattern.h"

const char *cwd_after_folder(const Dict *options) {
    const char *cwd = dict_get_string(options, "cwd"), *folder = dict_get_string(options, "folder");
    return cwd && folder ? startswith(cwd, folder) ?: cwd : cwd;
}

bool row_expand(const Sweep *sweep, uint64_t row, const Dict *options, const char *key,
                Buffer *out) {
    const char *text = dict_get_string(options, key);
    if (!text)
        return false;
    const char *rest = streq(key, "cwd") ? cwd_after_folder(options) : text;
    buffer_append(out, text, (size_t)(rest - text));
    sweep_expand(sweep, row, rest, SWEEP_PLAIN, out);
    return true;
}

/* Without a name, as in Slurm, it is named after its program. */
static void append_job_name(const Sweep *sweep, uint64_t row, const Dict *options, Buffer *out) {
    if (row_expand(sweep, row, options, "name", out))
        return;
    _cleanup_buffer_ Buffer argv = {0};
    sweep_command(sweep, row, options, SWEEP_SHELL, &argv);
    buffer_puts(out, basename(buffer_string(&argv)));
}

static bool has_patterns(const Dict *options, const char *key) {
    return (streq(key, "output") || streq(key, "error")) && dict_has(options, key) &&
           dict_get_bool(options, "patterns");
}

static void expand_patterns(const Sweep *sweep, uint64_t row, const Dict *options, const char *key,
                            PatternValues values, Buffer *out) {
    const char *text = dict_get_string(options, key);
    _cleanup_buffer_ Buffer name = {0};
    if (pattern_uses(text, "x"))
        append_job_name(sweep, row, options, &name);
    values.name = buffer_string(&name);
    pattern_expand(text, &values, sweep, row, out);
}

void row_expand_file(const Sweep *sweep, uint64_t row, const Dict *options, const char *key,
                     Buffer *out) {
    if (has_patterns(options, key))
        expand_patterns(sweep, row, options, key, (PatternValues){0}, out);
    else
        row_expand(sweep, row, options, key, out);
}

bool task_expand(const Task *task, const char *key, Buffer *out) {
    const Batch *batch = task_batch(task);
    if (!has_patterns(&task->spec->options, key))
        return row_expand(&batch->sweep, task_row(task), &task->spec->options, key, out);

    /* The options that it was submitted with, so that a new name does not move its files. */
    const Dict *options = &batch->specs.items[0]->options;
    _cleanup_free_ char *uid = xasprintf("%u", (unsigned)batch->owner->uid);
    const PatternValues values = {.id = task_id(task),
                                  .first_id = batch->first,
                                  .user = dict_get_string(options, "user-name") ?: uid};
    expand_patterns(&batch->sweep, task_row(task), options, key, values, out);
    return true;
}

void expansion_mark_patterns(const Sweep *sweep, Dict *options) {
    if (pattern_applies(sweep, dict_get_string(options, "output")) ||
        pattern_applies(sweep, dict_get_string(options, "error")))
        dict_add_bool(options, "patterns", true);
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
    /* Of an array, the largest index of each range will do. */
    for (size_t i = 1; r > 0 && i <= sweep->runs.n; i++)
        r = check_row(sweep, (i < sweep->runs.n ? sweep->runs.items[i].row : sweep->n_rows) - 1,
                      text, key, &scratch, error);
    return MIN(r, 0);
}
