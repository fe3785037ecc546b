#include "daemon/core/expansion.h"

#include "base/pattern.h"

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

/* The name that it was submitted with, so that a new one does not move its files. Without one, as
 * in Slurm, it is named after its program. */
static void append_job_name(const Task *task, Buffer *out) {
    const Batch *batch = task_batch(task);
    const Dict *options = &batch->specs.items[0]->options;
    if (row_expand(&batch->sweep, task_row(task), options, "name", out))
        return;
    _cleanup_buffer_ Buffer argv = {0};
    sweep_command(&batch->sweep, task_row(task), options, SWEEP_SHELL, &argv);
    buffer_puts(out, basename(buffer_string(&argv)));
}

bool task_expand(const Task *task, const char *key, Buffer *out) {
    const Batch *batch = task_batch(task);
    const Dict *options = &task->spec->options;
    const char *text = dict_get_string(options, key);
    if (!text || !(streq(key, "output") || streq(key, "error")) ||
        !dict_get_bool(options, "patterns"))
        return row_expand(&batch->sweep, task_row(task), options, key, out);

    _cleanup_buffer_ Buffer name = {0}, uid = {0};
    if (pattern_uses(text, "x"))
        append_job_name(task, &name);
    buffer_printf(&uid, "%u", (unsigned)batch->owner->uid);
    const PatternValues values = {task_id(task), batch->first, buffer_string(&name),
                                  dict_get_string(options, "user-name") ?: uid.data};
    pattern_expand(text, &values, &batch->sweep, task_row(task), out);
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
