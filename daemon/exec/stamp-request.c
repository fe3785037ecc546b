#include "daemon/exec/stamp-request.h"

#include "base/path.h"
#include "daemon/core/declared-files.h"
#include "daemon/core/expansion.h"
#include "daemon/core/graph.h"
#include "daemon/core/task.h"
#include "daemon/files/data.h"
#include "protocol/pattern.h"
#include "protocol/stamp.h"

static void add_path(Dict *request, const char *key, const UserFolder *user_folder, FileKind kind,
                     const Attempt *attempt) {
    _cleanup_free_ char *path =
        user_folder_path(user_folder, kind, (FileKey){attempt->id, attempt->number});
    dict_add_string(request, key, path);
}

static void append_expanded(const Task *task, StringList patterns, Buffer *list) {
    sweep_expand_words(&task_batch(task)->sweep, task_row(task), patterns, list);
}

static bool mentions_index(const char *text, size_t size) {
    return size > 0 && memmem(text, size, STAMP_INDEX_VARIABLE, strlen(STAMP_INDEX_VARIABLE));
}

/* A row's position counts only where the command asks for it. Otherwise one more file in a list
 * would outdate the work on all that follow it. cgsched-stamp searches the command's scripts. */
static void append_row(const Task *task, const Buffer *argv, Buffer *list) {
    const Spec *spec = task->spec;
    const Sweep *sweep = &task_batch(task)->sweep;
    if (sweep->runs.n > 0 ||
        (sweep->n_rows > 0 && (mentions_index(argv->data, argv->size) ||
                               mentions_index(spec->script.data, spec->script.size) ||
                               mentions_index(spec->stdin_data.data, spec->stdin_data.size))))
        buffer_printf(list, "%" PRIu64 "%c", sweep_index(sweep, task_row(task)), '\0');
    if (sweep->rows.n == 0 || sweep->commands)
        return;
    const char *value = sweep_value(sweep, task_row(task), 0);
    for (size_t n = sweep_row_size(sweep, task_row(task)); n > 0; n--, value += strlen(value) + 1)
        string_list_add(list, value);
}

/* Without the task's id, which a pattern such as %j would put into them. */
static void append_stream_files(const Task *task, Buffer *list) {
    static const char *const keys[] = {"stdin-file", "output", "error"};
    for (size_t i = 0; i < ELEMENTSOF(keys); i++) {
        row_expand_file(&task_batch(task)->sweep, task_row(task), task->spec, keys[i], list);
        buffer_putc(list, '\0');
    }
}

/* A file whose name has the task's id is a log of one run, and no product. */
static void add_stdout_file(const Task *task, const char *cwd, Dict *request) {
    _cleanup_buffer_ Buffer name = {0};
    if (!task_expand(task, "output", &name) ||
        (task->spec->patterns && pattern_uses(task->spec->output, "jAL")))
        return;
    _cleanup_free_ char *path = path_absolute(cwd, buffer_string(&name));
    dict_add_strv(request, "stdout", (char *[]){path, NULL});
}

static void append_input_results(const Core *core, const Task *task, Buffer *out) {
    _cleanup_ids_ Ids inputs = {0};
    graph_prerequisites(task, EDGES_INPUT, &inputs);
    TASK_FOREACH (input, core, &inputs) {
        const Result *result = task_result(input);
        const uint64_t facts[] = {result ? result->size : 0, result ? result->checksum : 0};
        buffer_append(out, facts, sizeof(facts));
    }
}

/* `ret_settings` gets the options that decide what the command does, under the labels by which a
 * change is reported. A stamp is found by the task's outputs, or without those by all its options.
 */
static void add_common(const Attempt *attempt, const UserFolder *user_folder, Dict *request,
                       Dict *ret_settings) {
    const Task *task = attempt->task;
    const Spec *spec = task->spec;
    const Sweep *sweep = &task_batch(task)->sweep;
    _cleanup_buffer_ Buffer cwd = {0}, reads = {0}, writes = {0}, argv = {0}, env = {0}, row = {0},
                            streams = {0}, key = {0};
    if (!task_expand(task, "cwd", &cwd))
        buffer_puts(&cwd, "/");
    row_expand_paths(sweep, task_row(task), spec, spec->reads, &reads);
    if (spec->stdin_file && !streq(spec->stdin_file, "/dev/null"))
        row_expand_paths(sweep, task_row(task), spec,
                         (StringList){spec->stdin_file, strlen(spec->stdin_file) + 1}, &reads);
    row_expand_paths(sweep, task_row(task), spec, spec->writes, &writes);
    sweep_command(sweep, task_row(task), &spec->options, SWEEP_SHELL_SHOWN, &argv);
    append_expanded(task, spec->env, &env);
    append_expanded(task, spec->env_pattern, &env);
    append_row(task, &argv, &row);
    append_stream_files(task, &streams);

    dict_add_list(ret_settings, "its command", string_list_of(&argv));
    dict_add_list(ret_settings, "its row of the sweep", string_list_of(&row));
    dict_add_list(ret_settings, "its --stdin, --output or --error", string_list_of(&streams));
    const Buffer *const options[] = {&cwd, &reads, &argv, &env, &row, &streams};
    for (size_t i = 0; i < ELEMENTSOF(options); i++) {
        must(buffer_status(options[i]));
        if (writes.size > 0)
            continue;
        buffer_printf(&key, "%zu:", options[i]->size);
        buffer_append(&key, buffer_string(options[i]), options[i]->size + 1);
    }
    if (writes.size == 0)
        buffer_printf(&key, "%" PRIx64 "%c",
                      data_checksum(spec->stdin_data.data ?: "", spec->stdin_data.size), '\0');
    must(buffer_status(&key));

    _cleanup_free_ char *stamps = user_folder_stamps(user_folder);
    _cleanup_free_ char *name = xasprintf("%" PRIu64 ".%" PRIu32 " %" PRIu64, attempt->id,
                                          attempt->number, task_batch(task)->submitted_at);
    dict_add_string(request, "stamps", stamps);
    dict_add_list(request, "key", string_list_of(writes.size > 0 ? &writes : &key));
    dict_add_uint(request, "task", attempt->id);
    dict_add_string(request, "attempt", name);
    dict_add_string(request, "cwd", buffer_string(&cwd));
    dict_add_list(request, "reads", string_list_of(&reads));
    dict_add_list(request, "writes", string_list_of(&writes));
    dict_add_list(request, "argv", string_list_of(&argv));
    dict_add_list(request, "env", string_list_of(&env));
    add_stdout_file(task, buffer_string(&cwd), request);
    if (writes.size == 0 && !spec->output)
        add_path(request, "log", user_folder, FILE_STDOUT, attempt);
    add_path(request, "draft", user_folder, FILE_DRAFT, attempt);
}

void stamp_request_check(const Core *core, const Attempt *attempt, const UserFolder *user_folder,
                         Dict *request) {
    const Task *task = attempt->task;
    _cleanup_dict_ Dict settings = {0};
    _cleanup_buffer_ Buffer results = {0};
    dict_add_text(request, "op", STAMP_CHECK);
    add_common(attempt, user_folder, request, &settings);

    append_input_results(core, task, &results);
    dict_add_bytes(&settings, "a result that it takes as input", buffer_string(&results),
                   results.size);
    dict_add_bytes(&settings, "the data on its stdin", task->spec->stdin_data.data ?: "",
                   task->spec->stdin_data.size);
    dict_add_bytes(&settings, "its stored script", task->spec->script.data ?: "",
                   task->spec->script.size);
    must(buffer_status(&results) ?: dict_status(&settings));
    dict_add_dict(request, "settings", &settings);
    dict_add_list(request, "environ", string_list_of(&task_batch(task)->environment->list));
    const Sweep *sweep = &task_batch(task)->sweep;
    if (sweep->n_rows > 0) {
        _cleanup_free_ char *index = xasprintf("%" PRIu64, sweep_index(sweep, task_row(task)));
        dict_add_string(request, "index", index);
    }
    dict_add_list(request, STAMP_REAL_WRITES, dict_get_list(task_detail(task), STAMP_REAL_WRITES));
    dict_add_uint(request, "umask", task->spec->umask);
    dict_add_bool(request, "force", attempt->number > 1);
    add_path(request, "result", user_folder, FILE_RESULT, attempt);
}

/* Why a success cannot stand in for a later run, as far as the daemon knows; or NULL. */
static const char *find_doubt(const Task *task, const Ending *ending) {
    if (task->extra && task->extra->last.n > 0)
        return "it submits tasks, which would be left out";
    if (task->attempt->warned_of > 0 || task->attempt->yielding != PREEMPT_NEVER)
        return "it was warned to stop, and may have ended early";
    if (ending->detail && dict_has(ending->detail, "killed"))
        return "processes that it left were killed, perhaps while they wrote";
    return ending->message;
}

void stamp_request_record(const Attempt *attempt, const UserFolder *user_folder,
                          const Ending *ending, bool is_adopted, Dict *request) {
    _cleanup_dict_ Dict settings = {0};
    dict_add_text(request, "op", STAMP_RECORD);
    add_common(attempt, user_folder, request, &settings);
    dict_add_string(request, "doubt", find_doubt(attempt->task, ending));
    if (ending->result)
        add_path(request, "result", user_folder, FILE_RESULT, attempt);
    if (is_adopted && attempt->executor_kind == EXECUTOR_LOCAL)
        dict_add_uint(request, "ended_at", ending->outcome.ended_at);
}
