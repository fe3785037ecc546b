#include "daemon/core/expansion.h"

#include "protocol/pattern.h"
#include "protocol/placeholder.h"

static const char *const expanded_keys[] = {
    "argv", "env",    "cwd",         "output", "error",  "stdin-file",   "name",
    "key",  "notify", "env-pattern", "reads",  "writes", "timeout-note", NULL};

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
    bool applies = streq(key, "stdin-file")
                       ? spec->literal
                       : spec->patterns && (streq(key, "output") || streq(key, "error"));
    return (applies || streq(key, "timeout-note")) && spec_string(spec, key);
}

static void expand_patterns(const Sweep *sweep, uint64_t row, const Spec *spec, const char *text,
                            PatternValues values, Buffer *out) {
    _cleanup_buffer_ Buffer name = {0};
    if (pattern_uses(text, "x"))
        append_job_name(sweep, row, spec, &name);
    values.name = buffer_string(&name);
    pattern_expand(text, &values, sweep, row, out);
}

void row_expand_file(const Sweep *sweep, uint64_t row, const Spec *spec, const char *key,
                     Buffer *out) {
    if (has_patterns(spec, key))
        expand_patterns(sweep, row, spec, spec_string(spec, key), (PatternValues){0}, out);
    else
        row_expand(sweep, row, spec, key, out);
}

static uint32_t count_restarts(const Task *task) {
    return task->attempt || task_has_ended(task) ? MAX(task->n_attempts, 1) - 1 : task->n_attempts;
}

/* `gpus` is for %g, and may be NULL. */
static void task_expand_patterns(const Task *task, uint32_t restarts, const char *text,
                                 const char *gpus, Buffer *out) {
    const Batch *batch = task_batch(task);
    /* The options that it was submitted with, so that a new name does not move its files. */
    const Spec *spec = batch->specs.items[0];
    _cleanup_free_ char *uid = xasprintf("%u", (unsigned)batch->owner->uid);
    const PatternValues values = {.id = task_id(task),
                                  .first_id = batch->first,
                                  .last_id = batch_last(batch),
                                  .user = spec->user_name ?: uid,
                                  .restarts = restarts,
                                  .gpus = gpus};
    expand_patterns(&batch->sweep, task_row(task), spec, text, values, out);
}

bool task_expand_attempt(const Task *task, uint32_t attempt, const char *key, Buffer *out) {
    if (!has_patterns(task->spec, key))
        return row_expand(&task_batch(task)->sweep, task_row(task), task->spec, key, out);
    task_expand_patterns(task, attempt - 1, spec_string(task->spec, key), NULL, out);
    return true;
}

bool task_expand(const Task *task, const char *key, Buffer *out) {
    return task_expand_attempt(task, count_restarts(task) + 1, key, out);
}

void task_add_pattern_variables(const Task *task, Buffer *list) {
    _cleanup_buffer_ Buffer gpus = {0};
    for (uint64_t rest = task->attempt ? task->attempt->gpu_mask : 0; rest != 0; rest &= rest - 1)
        buffer_printf(&gpus, "%s%d", gpus.size > 0 ? "," : "", __builtin_ctzll(rest));
    STRING_LIST_FOREACH (text, task->spec->env_pattern) {
        if (count_restarts(task) == 0 && pattern_uses(text, "r"))
            continue;
        task_expand_patterns(task, count_restarts(task), text, buffer_string(&gpus), list);
        buffer_putc(list, '\0');
    }
}

void expansion_mark_patterns(const Sweep *sweep, Dict *options) {
    if (pattern_applies(sweep, dict_get_string(options, "output")) ||
        pattern_applies(sweep, dict_get_string(options, "error")))
        dict_add_bool(options, "patterns", true);
}

/* How often the placeholders in some options use each thing that a row has. */
typedef struct Tally {
    uint64_t of_column[LIMIT_COLUMNS], of_nameless, of_position, of_index, of_number;
    /* The words that are repeated for each value of a list: their size, and their placeholders
     * that stand for one value. */
    uint64_t repeated_bytes, repeated_values;
    bool found;
} Tally;

static void tally_word(const Sweep *sweep, const char *word, Tally *tally) {
    uint64_t n_single = 0;
    bool is_repeated = false;
    for (const char *p = word; *p;) {
        Placeholder placeholder;
        size_t length = placeholder_match(sweep, word, p, &placeholder);
        p += MAX(length, 1);
        if (length == 0)
            continue;
        if (placeholder.kind == PLACEHOLDER_COLUMN)
            tally->of_column[placeholder.number]++;
        tally->of_nameless += placeholder.kind == PLACEHOLDER_NAMELESS;
        tally->of_position += placeholder.kind == PLACEHOLDER_POSITION;
        tally->of_index += placeholder.kind == PLACEHOLDER_INDEX;
        tally->of_number += placeholder.kind > PLACEHOLDER_INDEX;
        tally->found = true;
        is_repeated |= placeholder_is_list(sweep, placeholder);
        n_single += !placeholder_is_list(sweep, placeholder);
    }
    tally->repeated_bytes += is_repeated ? strlen(word) + 1 : 0;
    tally->repeated_values += is_repeated ? n_single : 0;
}

static uint64_t count_digits(uint64_t number) {
    uint64_t n = 1;
    while ((number /= 10) > 0)
        n++;
    return n;
}

/* A part of a path counts as the whole value, and a position as the row's longest. */
static uint64_t most_added_by_row(const Sweep *sweep, uint64_t row, const Tally *tally) {
    const char *value = sweep->rows.items[row];
    uint64_t added = 0, longest = count_digits(sweep->n_rows), n = sweep_row_size(sweep, row);
    for (size_t i = 0, column = 0; i < n; i++) {
        size_t length = strlen(value);
        added += length * (tally->of_column[column] +
                           (*sweep->columns.items[column] ? 0 : tally->of_nameless));
        longest = MAX(longest, length);
        value += length + 1;
        column = column + 1 == sweep->columns.n ? 0 : column + 1;
    }
    uint64_t each_copy = tally->repeated_bytes + tally->repeated_values * longest;
    return added + tally->of_position * longest + MIN(each_copy, UINT32_MAX) * (n - 1);
}

/* Of an array, the largest index of each range will do. */
static uint64_t last_row_of_run(const Sweep *sweep, size_t run) {
    return (run + 1 < sweep->runs.n ? sweep->runs.items[run + 1].row : sweep->n_rows) - 1;
}

uint64_t expansion_most_added(const Sweep *sweep, const Dict *options, const char *const *keys) {
    if (sweep->n_rows == 0)
        return 0;
    Tally tally = {0};
    DictEntry option;
    for (; *keys; keys++)
        if (dict_find(options, *keys, &option))
            STRING_LIST_FOREACH (word, ((StringList){option.value, option.size}))
                tally_word(sweep, word, &tally);

    uint64_t most = 0;
    for (size_t run = 0; tally.found && run < sweep->runs.n; run++)
        most = MAX(most,
                   tally.of_index * count_digits(sweep_index(sweep, last_row_of_run(sweep, run))));
    for (size_t row = 0; tally.found && row < sweep->rows.n; row++)
        most = MAX(most, most_added_by_row(sweep, row, &tally));
    return most + tally.of_number * count_digits(sweep->n_rows);
}

bool expansion_uses_slot(const Sweep *sweep, const Spec *spec) {
    const StringList lists[] = {spec->argv, spec->env};
    for (size_t i = 0; sweep->has_symbols && i < ELEMENTSOF(lists); i++)
        STRING_LIST_FOREACH (word, lists[i])
            if (placeholder_is_used(sweep, word, PLACEHOLDER_SLOT))
                return true;
    return false;
}

/* The other options are filled in also while the task has no slot, to show it or to find its
 * files. */
int expansion_check_slot(const Sweep *sweep, const Dict *options, Error *error) {
    for (const char *const *key = expanded_keys; sweep->has_symbols && *key; key++) {
        DictEntry option;
        if (streq(*key, "argv") || streq(*key, "env") || !dict_find(options, *key, &option))
            continue;
        STRING_LIST_FOREACH (word, ((StringList){option.value, option.size}))
            if (placeholder_is_used(sweep, word, PLACEHOLDER_SLOT))
                return error_set(error, ERROR_INVALID,
                                 "%s: {%%} is known only once a task starts, so it works only in "
                                 "the command and in -e\nthe task's number is {#}",
                                 *key);
    }
    return 0;
}

int expansion_check_size(const Sweep *sweep, const Dict *options, Error *error) {
    uint64_t added = expansion_most_added(sweep, options, expanded_keys);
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
