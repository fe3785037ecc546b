#include "daemon/exec/start-request.h"

#include <search.h>

#include "daemon/core/actor.h"
#include "daemon/core/expansion.h"
#include "daemon/core/graph.h"
#include "daemon/core/notification.h"
#include "daemon/core/task.h"
#include "daemon/files/file-job.h"
#include "protocol/worker.h"

#define PREFIX "CGSCHED_"
/* The most CGSCHED_INPUT_N variables. The kernel limits the environment to a quarter of the
 * stack's limit, and each exec copies it. */
#define INPUT_VARIABLES 1000

/* Whether cgsched sets this variable for each task, so that the submitter's value must not pass
 * on. */
static bool is_ours(const char *variable) {
    static const char *const names[] = {
        "TASK_ID=", "ATTEMPT=", "CPUS=",   "RESULT=",   "INDEX=", "INPUTS=",
        "DRIVER=",  "ACTOR=",   "WORKER=", "PROTOCOL=", "DIR=",   "WORKER_MEMORY="};
    const char *name = startswith(variable, PREFIX);
    if (!name)
        return false;
    for (size_t i = 0; i < ELEMENTSOF(names); i++)
        if (startswith(name, names[i]))
            return true;
    const char *number = startswith(name, "INPUT_") ?: startswith(variable, SWEEP_VALUE_VARIABLE);
    return number && *number != '=' && number[strspn(number, "0123456789")] == '=';
}

static void add_inputs(StartPlan *plan, const Core *core, const Attempt *attempt,
                       const UserFolder *user_folder) {
    _cleanup_ids_ Ids inputs = {0};
    graph_prerequisites(attempt->task, EDGES_INPUT, &inputs);
    plan->has_inputs = inputs.n > 0;
    if (!plan->has_inputs)
        return;

    _cleanup_free_ char *list =
        user_folder_path(user_folder, FILE_INPUTS, (FileKey){attempt->id, attempt->number});
    string_list_printf(&plan->start_request.environ, PREFIX "INPUTS=%s", list);
    unsigned n = 0;
    TASK_FOREACH (input, core, &inputs) {
        if (n == INPUT_VARIABLES)
            return;
        _cleanup_free_ char *path = data_input_path(user_folder, input);
        string_list_printf(&plan->start_request.environ, PREFIX "INPUT_%u=%s", n++, path);
    }
}

/* The sweep of a task that is starting, with its {%}. */
static Sweep starting_sweep(const Task *task) {
    return sweep_in_slot(&task_batch(task)->sweep, task->attempt ? task->attempt->slot : 0);
}

static void add_row(const Task *task, Buffer *list) {
    const Sweep sweep = starting_sweep(task);
    if (sweep.n_rows == 0)
        return;
    string_list_printf(list, PREFIX "INDEX=%" PRIu64, sweep_index(&sweep, task_row(task)));
    sweep_variables(&sweep, task_row(task), &task->spec->options, list);
}

static void add_identity(StartPlan *plan, const Attempt *attempt, const char *folder) {
    const Batch *batch = task_batch(attempt->task);
    Buffer *list = &plan->start_request.environ;
    uint64_t cpus =
        attempt->executor_kind == EXECUTOR_LOCAL ? attempt->cpus : attempt->task->spec->cpus;
    string_list_printf(list, PREFIX "TASK_ID=%" PRIu64, attempt->id);
    string_list_printf(list, PREFIX "ATTEMPT=%" PRIu32, attempt->number);
    string_list_printf(list, PREFIX "CPUS=%s", format_milli(cpus).text);
    if (folder)
        string_list_printf(list, PREFIX "DIR=%s", folder);
    if (batch->is_pool)
        string_list_printf(list, PREFIX "WORKER=%td", attempt->task - batch->tasks);
    else
        string_list_printf(list, PREFIX "RESULT=%s", plan->result_path);

    const Spec *spec = attempt->task->spec;
    if (!spec->actor)
        return;
    string_list_printf(list, PREFIX "ACTOR=%s", spec->actor);
    string_list_printf(list, PREFIX "PROTOCOL=%s",
                       batch->is_pool ? protocol_names[spec_protocol(spec)] : PROTOCOL_ONCE);
    if (spec->mem > 0 && spec->is_pool_worker)
        string_list_printf(list, PREFIX "WORKER_MEMORY=%" PRIu64, spec->mem);
}

/* Whether it is the TMPDIR that --tmp gave to the task that submitted this one, and so may be gone.
 */
static bool is_other_tasks_tmpdir(const char *variable, const UserFolder *user_folder) {
    const char *path = startswith(variable, "TMPDIR=");
    if (!path)
        return false;
    _cleanup_free_ char *tmp =
        user_folder_path(user_folder, FILE_TMP, file_key_of_name(basename(path)));
    return streq(path, tmp);
}

/* The submitter's variables, in their order. */
static void add_inherited(StartPlan *plan, const Batch *batch, const UserFolder *user_folder) {
    Buffer *list = &plan->start_request.environ;
    STRING_LIST_FOREACH (variable, string_list_of(&batch->environment->list)) {
        if (startswith(variable, "PWD=/") && *plan->start_request.cwd == '/')
            string_list_printf(list, "PWD=%s", plan->start_request.cwd);
        else if (!is_ours(variable) && !is_other_tasks_tmpdir(variable, user_folder))
            string_list_add(list, variable);
    }
}

static int compare_names(const void *a, const void *b) {
    size_t length = strcspn(a, "="), other = strcspn(b, "=");
    return CMP(length, other) ?: memcmp(a, b, length);
}

static void leave_alone(_unused_ void *variable) {
}

static void add_overrides(const Core *core, const Task *task, const char *tmp, Buffer *list) {
    /* Python and gfortran buffer output by themselves, so stdbuf has no effect on them. */
    static const char unbuffered[] = "PYTHONUNBUFFERED=1\0GFORTRAN_UNBUFFERED_PRECONNECTED=y";
    if (task->spec->unbuffered)
        buffer_append(list, unbuffered, sizeof(unbuffered));
    if (tmp)
        string_list_printf(list, "TMPDIR=%s", tmp);
    const Sweep sweep = starting_sweep(task);
    STRING_LIST_FOREACH (pattern, task->spec->env) {
        sweep_expand(&sweep, task_row(task), pattern, SWEEP_PLAIN, list);
        buffer_putc(list, '\0');
    }
    task_add_pattern_variables(task, list);
    notification_add_variables(core, task, list);
}

void environment_override(Buffer *list, StringList overrides) {
    if (overrides.size == 0)
        return;
    _cleanup_buffer_ Buffer all = TAKE(*list, (Buffer){0});
    size_t n_before = all.size;
    buffer_append(&all, overrides.data, overrides.size);
    must(buffer_status(&all));

    void *winners = NULL;
    const StringList given = {all.data + n_before, all.size - n_before};
    STRING_LIST_FOREACH (variable, given) {
        const char **winner = tsearch(variable, &winners, compare_names);
        if (!winner)
            out_of_memory();
        *winner = variable;
    }
    STRING_LIST_FOREACH (variable, string_list_of(&all)) {
        const char **winner = tfind(variable, &winners, compare_names);
        if (!winner || *winner == variable)
            string_list_add(list, variable);
    }
    tdestroy(winners, leave_alone);
}

/* An override replaces our own variables too. */
static void apply_overrides(const Core *core, const Task *task, const char *tmp, Buffer *list) {
    _cleanup_buffer_ Buffer overrides = {0};
    add_overrides(core, task, tmp, &overrides);
    must(buffer_status(&overrides));
    environment_override(list, string_list_of(&overrides));
}

static void add_streams(StartPlan *plan, const Attempt *attempt, const UserFolder *user_folder) {
    const Task *task = attempt->task;
    const Batch *batch = task_batch(task);
    StartRequest *start_request = &plan->start_request;
    bool has_output = task_expand(task, "output", &plan->outputs[0]);
    bool has_error = task_expand(task, "error", &plan->outputs[1]) ||
                     task_expand(task, "output", &plan->outputs[1]);
    if (batch->foreground) {
        memcpy(start_request->fds, batch->stdio, sizeof(start_request->fds));
        start_request->extra_fds = batch->extra_fds;
        start_request->terminal = task->spec->terminal;
    }

    for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++) {
        Buffer *path = &plan->outputs[stream - 1];
        if (stream == STDOUT_FILENO ? has_output : has_error)
            start_request->fds[stream] = -1;
        else if (batch->foreground)
            continue;
        else {
            _cleanup_free_ char *log =
                user_folder_path(user_folder, stream == STDOUT_FILENO ? FILE_STDOUT : FILE_STDERR,
                                 (FileKey){attempt->id, attempt->number});
            buffer_puts(path, log);
            start_request->paths_are_logs[stream] = plan->has_logs = true;
        }
        must(buffer_status(path));
        start_request->paths[stream] = buffer_string(path);
    }
    plan->takes_spares = attempt->executor_kind == EXECUTOR_LOCAL && !batch->is_pool &&
                         start_request->paths_are_logs[STDOUT_FILENO] &&
                         start_request->paths_are_logs[STDERR_FILENO];
}

static void add_stdin(StartPlan *plan, const Task *task) {
    StartRequest *start_request = &plan->start_request;
    if (task_expand(task, "stdin-file", &plan->input))
        start_request->paths[STDIN_FILENO] = buffer_string(&plan->input);
    if (task->spec->stdin_file || task->spec->stdin_data.data)
        start_request->fds[STDIN_FILENO] = -1;
}

static void add_command(StartPlan *plan, const Task *task) {
    static const char line_buffered[] = "/usr/bin/stdbuf\0-oL\0--";
    Buffer *argv = &plan->start_request.argv;
    if (task->spec->unbuffered)
        buffer_append(argv, line_buffered, sizeof(line_buffered));
    if (plan->script_path)
        string_list_add(argv, plan->script_path);

    size_t program = argv->size;
    const Sweep sweep = starting_sweep(task);
    sweep_command(&sweep, task_row(task), &task->spec->options, SWEEP_SHELL, argv);
    must(buffer_status(argv));
    if (plan->script_path) /* the first word only names the script */
        buffer_erase(argv, program, strlen(argv->data + program) + 1);
}

void start_plan_init(StartPlan *plan, const Core *core, const Attempt *attempt,
                     const UserFolder *user_folder, const char *folder) {
    const Task *task = attempt->task;
    const Batch *batch = task_batch(task);
    StartRequest *start_request = &plan->start_request;
    *plan = (StartPlan){
        .start_request = {.spec = task->spec, .fds = {-1, -1, -1}, .held = {-1, -1, -1}},
        .result_path =
            user_folder_path(user_folder, FILE_DRAFT, (FileKey){attempt->id, attempt->number}),
    };

    start_request->cwd = task_expand(task, "cwd", &plan->cwd) ? buffer_string(&plan->cwd) : "/";
    start_request->credentials = user_folder->shared ? &batch->credentials : NULL;
    start_request->result_path = plan->result_path;
    if (inheritance_from_dict(&task->spec->options, &plan->inheritance))
        start_request->inheritance = &plan->inheritance;
    if (task->spec->script.data)
        start_request->script_path = plan->script_path =
            user_folder_path(user_folder, FILE_SCRIPT, (FileKey){attempt->id, attempt->number});
    add_command(plan, task);

    add_inherited(plan, batch, user_folder);
    add_identity(plan, attempt, folder);
    add_row(task, &start_request->environ);
    add_inputs(plan, core, attempt, user_folder);
    _cleanup_free_ char *tmp = NULL;
    if (task->spec->tmp)
        tmp = user_folder_path(user_folder, FILE_TMP, (FileKey){attempt->id, attempt->number});
    apply_overrides(core, task, tmp, &start_request->environ);
    add_streams(plan, attempt, user_folder);
    add_stdin(plan, task);
    if (plan->cwd.failed || plan->input.failed || start_request->argv.failed ||
        start_request->environ.failed)
        out_of_memory();
}

/* Our variables stay the task's, whatever the caller's are. */
static void replace_environment(Buffer *list, StringList variables) {
    _cleanup_buffer_ Buffer of_task = TAKE(*list, (Buffer){0});
    STRING_LIST_FOREACH (variable, variables)
        if (!is_ours(variable))
            string_list_add(list, variable);
    STRING_LIST_FOREACH (variable, string_list_of(&of_task))
        if (is_ours(variable))
            string_list_add(list, variable);
}

void start_plan_for_exec(StartPlan *plan, const Dict *request) {
    static const char *const streams[] = {"stdin", "stdout", "stderr"};
    StartRequest *start_request = &plan->start_request;
    const StringList argv = dict_get_list(request, "argv");
    buffer_truncate(&start_request->argv, 0);
    buffer_append(&start_request->argv, argv.data, argv.size);
    if (dict_has(request, "environ"))
        replace_environment(&start_request->environ, dict_get_list(request, "environ"));
    must(buffer_status(&start_request->argv) ?: buffer_status(&start_request->environ));

    start_request->cwd = dict_get_string(request, "cwd") ?: start_request->cwd;
    start_request->terminal = dict_get_bool(request, "terminal");
    start_request->script_path = NULL; /* the main process is reading that file */
    for (size_t i = 0; i < ELEMENTSOF(streams); i++)
        start_request->fds[i] = (int)dict_get_int(request, streams[i], -1);
    if (inheritance_from_dict(request, &plan->inheritance))
        start_request->inheritance = &plan->inheritance;
}

void start_plan_add_spares(StartPlan *plan, const UserFolder *user_folder, FileKey key) {
    plan->start_request.spares[STDOUT_FILENO] = plan->spares[0] =
        user_folder_path(user_folder, FILE_STDOUT, key);
    plan->start_request.spares[STDERR_FILENO] = plan->spares[1] =
        user_folder_path(user_folder, FILE_STDERR, key);
}

void start_plan_clear(StartPlan *plan) {
    buffer_clear(&plan->start_request.argv);
    buffer_clear(&plan->start_request.environ);
    buffer_clear(&plan->cwd);
    buffer_clear(&plan->input);
    buffer_clear(&plan->outputs[0]);
    buffer_clear(&plan->outputs[1]);
    free(plan->result_path);
    free(plan->script_path);
    free(plan->spares[0]);
    free(plan->spares[1]);
}
