#include "daemon/core/work.h"

#include "daemon/core/expansion.h"
#include "daemon/core/graph.h"

#define RANGES_SHOWN 4

typedef struct Row {
    const Sweep *sweep;
    uint64_t number;
    const Spec *spec;
} Row;

void work_init(Work *work, const Sweep *sweep, const Spec *spec, const Dict *edges) {
    _cleanup_ids_ Ids each = {0};
    *work = (Work){.sweep = sweep, .spec = spec};
    dict_get_ids(edges, "input", &work->inputs);
    dict_get_ids(edges, "input-each", &each);
    IDS_FOREACH (id, &each)
        VECTOR_PUSH(&work->input_each, id);
}

void work_clear(Work *work) {
    ids_clear(&work->inputs);
    free(work->input_each.items);
}

static bool buffers_equal(const Buffer *a, const Buffer *b) {
    return a->size == b->size && memcmp(buffer_string(a), buffer_string(b), a->size) == 0;
}

static void append_command(Row row, Buffer *out) {
    sweep_command(row.sweep, row.number, &row.spec->options, SWEEP_SHELL_SHOWN, out);
    buffer_append(out, row.spec->script.data ?: "", row.spec->script.size);
    /* A call's row is its payload. */
    if (!row.spec->actor)
        return;
    string_list_add(out, row.spec->actor);
    if (row.spec->payload.data)
        buffer_append(out, row.spec->payload.data, row.spec->payload.size);
    else if (row.sweep->rows.n > 0)
        buffer_puts(out, sweep_value(row.sweep, row.number, 0));
}

static bool command_differs(Row ours, Row theirs, Buffer *difference) {
    _cleanup_buffer_ Buffer a = {0}, b = {0};
    append_command(ours, &a);
    append_command(theirs, &b);
    if (buffers_equal(&a, &b) && ours.spec->worker == theirs.spec->worker)
        return false;
    buffer_puts(difference, "another command");
    return true;
}

/* Leaves out what cannot change a path's meaning: "." and empty parts. */
static void append_path(Row row, const char *key, Buffer *out) {
    _cleanup_buffer_ Buffer path = {0};
    row_expand_file(row.sweep, row.number, row.spec, key, &path);
    buffer_puts(out, *buffer_string(&path) == '/' ? "/" : "");
    for (char *rest = path.data, *part; (part = strsep(&rest, "/"));)
        if (*part && !streq(part, "."))
            buffer_printf(out, "%s%s", out->size > 0 && !streq(out->data, "/") ? "/" : "", part);
}

static bool path_differs(Row ours, Row theirs, Buffer *difference) {
    static const char *const paths[][2] = {{"cwd", "folder"},
                                           {"stdin-file", "--stdin file"},
                                           {"output", "--output"},
                                           {"error", "--error"}};
    for (size_t i = 0; i < ELEMENTSOF(paths); i++) {
        _cleanup_buffer_ Buffer a = {0}, b = {0};
        append_path(ours, paths[i][0], &a);
        append_path(theirs, paths[i][0], &b);
        if (buffers_equal(&a, &b))
            continue;
        if (b.size == 0)
            buffer_printf(difference, "no %s", paths[i][1]);
        else
            buffer_printf(difference, "another %s, %s", paths[i][1], b.data);
        return true;
    }
    return false;
}

static size_t name_size(const char *variable) {
    return strcspn(variable, "=");
}

/* By name, and then by their place in the list. */
static int compare_variables(const void *a, const void *b) {
    const char *x = *(char *const *)a, *y = *(char *const *)b;
    return strncmp(x, y, MIN(name_size(x), name_size(y)) + 1) ?: CMP(x, y);
}

/* Appends the last value of each variable, in the order of their names. The library may have added
 * PWD, which only spells the folder. */
static void append_variables(Row row, Buffer *out) {
    _cleanup_buffer_ Buffer all = {0};
    STRING_LIST_FOREACH (variable, row.spec->env)
        if (!startswith(variable, "PWD=")) {
            sweep_expand(row.sweep, row.number, variable, SWEEP_PLAIN, &all);
            buffer_putc(&all, '\0');
        }
    buffer_append(&all, row.spec->env_pattern.data ?: "", row.spec->env_pattern.size);
    _cleanup_free_ char **sorted = string_list_to_strv(string_list_of(&all));
    if (!sorted)
        out_of_memory();
    qsort(sorted, string_list_count(string_list_of(&all)), sizeof(*sorted), compare_variables);
    for (char **p = sorted; *p; p++)
        if (!p[1] || strncmp(p[0], p[1], name_size(*p) + 1) != 0)
            string_list_add(out, *p);
}

static bool variable_differs(Row ours, Row theirs, Buffer *difference) {
    _cleanup_buffer_ Buffer a = {0}, b = {0};
    append_variables(ours, &a);
    append_variables(theirs, &b);
    if (buffers_equal(&a, &b))
        return false;

    size_t at = 0;
    while (at < a.size && at < b.size && streq(a.data + at, b.data + at))
        at += strlen(a.data + at) + 1;
    const char *x = buffer_string(&a) + at, *y = buffer_string(&b) + at;
    if (at == b.size || (at < a.size && strncmp(x, y, name_size(x) + 1) < 0))
        buffer_printf(difference, "no -e %.*s", (int)name_size(x), x);
    else
        buffer_printf(difference, "-e %s", y);
    return true;
}

static bool stdin_differs(Row ours, Row theirs, Buffer *difference) {
    Bytes a = ours.spec->stdin_data, b = theirs.spec->stdin_data;
    if (a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0))
        return false;
    buffer_puts(difference, "other input on stdin");
    return true;
}

static bool inputs_differ(const Ids *ours, const Task *task, EdgeKind kind, Buffer *difference) {
    _cleanup_ids_ Ids theirs = {0};
    graph_prerequisites(task, 1U << kind, &theirs);
    if (ours->n == theirs.n &&
        (ours->n == 0 || memcmp(ours->ranges, theirs.ranges, ours->n * sizeof(IdRange)) == 0))
        return false;
    buffer_puts(difference, theirs.n > 0 ? "another input, task " : "no such input");
    ids_format(&theirs, RANGES_SHOWN, difference);
    return true;
}

bool work_differs(Work *work, uint64_t row, const Task *task, Buffer *difference) {
    const Batch *batch = task_batch(task);
    const Row ours = {work->sweep, row, work->spec};
    const Row theirs = {&batch->sweep, task_row(task), batch->specs.items[0]};
    TaskId input = row < work->input_each.n ? work->input_each.items[row] : 0;
    const Ids each = {.ranges = &(IdRange){input, input}, .n = input > 0};

    if ((work->spec->every > 0) != batch->recurs) {
        buffer_puts(difference, batch->recurs ? "--every" : "no --every");
        return true;
    }
    if (command_differs(ours, theirs, difference) || path_differs(ours, theirs, difference) ||
        variable_differs(ours, (Row){theirs.sweep, theirs.number, task->spec}, difference) ||
        inputs_differ(&each, task, EDGE_INPUT_EACH, difference))
        return true;
    /* These are the same for a whole batch, and can be large. */
    return TAKE(work->checked, batch) != batch &&
           (stdin_differs(ours, theirs, difference) ||
            inputs_differ(&work->inputs, task, EDGE_INPUT, difference));
}
