/* A job's environment: what --export passes on, and the SLURM_* variables. */
#include <pwd.h>

#include "base/file.h"
#include "base/text.h"
#include "cli/output/format.h"
#include "cli/slurm/job-request.h"
#include "cli/slurm/machine.h"
#include "cli/slurm/values.h"
#include "protocol/limits.h"

#define STANDARD_PATH "/usr/local/bin:/usr/bin:/bin"

static void describe_place(JobRequest *job) {
    static const char *const nodes[] = {"SLURM_JOB_NODELIST", "SLURM_NODELIST",
                                        "SLURM_SUBMIT_HOST"};
    _cleanup_free_ char *folder = getcwd(NULL, 0);
    string_list_printf(&job->variables, "SLURM_CLUSTER_NAME=" CLUSTER_NAME);
    string_list_printf(&job->variables, "SLURM_JOB_NAME=%s", job->name);
    string_list_printf(&job->variables, "SLURM_JOB_PARTITION=%s", job->partition);
    string_list_printf(&job->variables, "SLURM_JOB_UID=%u", (unsigned)geteuid());
    string_list_printf(&job->variables, "SLURM_JOB_GID=%u", (unsigned)getegid());
    string_list_printf(&job->variables, "SLURM_JOB_USER=%s", format_user(geteuid()).text);
    string_list_printf(&job->variables, "SLURM_JOB_NUM_NODES=1");
    string_list_printf(&job->variables, "SLURM_NNODES=1");
    for (size_t i = 0; i < ELEMENTSOF(nodes); i++)
        string_list_printf(&job->variables, "%s=%s", nodes[i], machine_node_name());
    if (folder)
        string_list_printf(&job->variables, "SLURM_SUBMIT_DIR=%s", folder);
}

static void describe_shape(JobRequest *job) {
    const JobShape *shape = &job->shape;
    string_list_printf(&job->variables, "SLURM_CPUS_ON_NODE=%" PRIu64, shape->cpus);
    string_list_printf(&job->variables, "SLURM_JOB_CPUS_PER_NODE=%" PRIu64, shape->cpus);
    string_list_printf(&job->variables, "SLURM_TASKS_PER_NODE=%" PRIu64,
                       shape->has_n_tasks ? shape->n_tasks : shape->cpus / shape->cpus_per_task);
    if (shape->has_n_tasks) {
        string_list_printf(&job->variables, "SLURM_NTASKS=%" PRIu64, shape->n_tasks);
        string_list_printf(&job->variables, "SLURM_NPROCS=%" PRIu64, shape->n_tasks);
    }
    if (shape->gpus > 0)
        string_list_printf(&job->variables, "SLURM_GPUS_ON_NODE=%" PRIu64, shape->gpus);
    if (shape->memory_per_cpu > 0)
        string_list_printf(&job->variables, "SLURM_MEM_PER_CPU=%" PRIu64,
                           shape->memory_per_cpu / MIB);
    else if (shape->memory > 0)
        string_list_printf(&job->variables, "SLURM_MEM_PER_NODE=%" PRIu64, shape->memory / MIB);
}

void job_request_describe(JobRequest *job, const SlurmCall *call) {
    static const char *const echoed[][2] = {
        {"account", "JOB_ACCOUNT"},
        {"cpus-per-gpu", "CPUS_PER_GPU"},
        {"cpus-per-task", "CPUS_PER_TASK"},
        {"dependency", "JOB_DEPENDENCY"},
        {"gpu-bind", "GPU_BIND"},
        {"gpus", "GPUS"},
        {"gpus-per-node", "GPUS_PER_NODE"},
        {"gpus-per-task", "GPUS_PER_TASK"},
        {"ntasks-per-gpu", "NTASKS_PER_GPU"},
        {"ntasks-per-node", "NTASKS_PER_NODE"},
        {"qos", "JOB_QOS"},
        {"reservation", "JOB_RESERVATION"},
    };
    describe_place(job);
    describe_shape(job);
    for (size_t i = 0; i < ELEMENTSOF(echoed); i++) {
        const char *value = slurm_value(call, echoed[i][0]);
        if (value && *value)
            string_list_printf(&job->variables, "SLURM_%s=%s", echoed[i][1], value);
    }
    if (slurm_given(call, "overcommit"))
        string_list_printf(&job->variables, "SLURM_OVERCOMMIT=1");
}

/* Whether the variable tells of the job or step that the caller runs in. Slurm lets these leak into
 * a job that is submitted from there, where they are wrong. */
static bool is_of_callers_job(const char *variable) {
    static const char *const prefixes[] = {
        "ARRAY_",  "CPUS_",  "DISTRIBUTION=", "EXPORT_ENV=", "GPU_BIND=", "GPUS",
        "GTIDS=",  "JOB",    "LAUNCH_",       "LOCALID=",    "MEM_PER_",  "NODEID=",
        "NPROCS=", "NTASKS", "OPEN_MODE=",    "OVERCOMMIT=", "PROCID=",   "RESTART_COUNT=",
        "SRUN_",   "STEP",   "TASK"};
    const char *name = startswith(variable, "SLURM_");
    for (size_t i = 0; name && i < ELEMENTSOF(prefixes); i++)
        if (startswith(name, prefixes[i]))
            return getenv("SLURM_JOB_ID") != NULL;
    return false;
}

/* As Slurm does, this asks the user's login shell. A NUL parts the variables from its greetings. */
static void add_login_environment(Buffer *list) {
    const struct passwd *user = getpwuid(geteuid());
    if (!user)
        return;
    const char *shell = *user->pw_shell ? user->pw_shell : "/bin/sh";
    size_t start = list->size;
    buffer_printf(list, "HOME=%s%cUSER=%s%cLOGNAME=%s%cSHELL=%s%cPATH=" STANDARD_PATH "%c",
                  user->pw_dir, 0, user->pw_name, 0, user->pw_name, 0, shell, 0, 0);
    must(buffer_status(list));

    _cleanup_buffer_ Buffer line = {0}, output = {0};
    buffer_puts(&line, "cd / && exec </dev/null 2>/dev/null /usr/bin/env -i");
    STRING_LIST_FOREACH (variable, ((StringList){list->data + start, list->size - start})) {
        buffer_putc(&line, ' ');
        text_append_shell_word(&line, variable);
    }
    buffer_puts(
        &line,
        " /bin/sh -c 'exec \"$SHELL\" -l -c \"/usr/bin/printf \\\\\\\\0; /usr/bin/env -0\"'");
    FILE *pipe = popen(buffer_string(&line), "re"); // NOLINT(cert-env33-c)
    if (!pipe)
        return;
    int r = fd_read_all(fileno(pipe), LIMIT_COMMAND_BYTES, &output);
    size_t greeting = strlen(buffer_string(&output)) + 1;
    if (pclose(pipe) == 0 && r >= 0 && greeting < output.size &&
        output.data[output.size - 1] == '\0')
        buffer_append(list, output.data + greeting, output.size - greeting);
}

/* Appends the items of --export's list. Quotes keep a comma in an item. As in Slurm, they are
 * removed only if they enclose the whole item, so that a value such as JSON keeps its own. */
static void split_exports(const char *text, Buffer *items) {
    for (const char *start = text, *end;; start = end + 1) {
        for (end = start; *end && *end != ','; end++)
            if (*end == '\'' || *end == '"')
                end = strchr(end + 1, *end) ?: end;
        size_t size = (size_t)(end - start);
        bool is_quoted = size >= 2 && strchr("'\"", *start) && end[-1] == *start;
        buffer_append(items, start + is_quoted, is_quoted ? size - 2 : size);
        buffer_putc(items, '\0');
        if (!*end)
            return;
    }
}

static void add_exported(const SlurmCall *call, Buffer *list) {
    const char *text = slurm_value(call, "export") ?: "ALL";
    _cleanup_buffer_ Buffer items = {0};
    split_exports(text, &items);
    bool all = false;
    STRING_LIST_FOREACH (item, string_list_of(&items))
        all |= strcasecmp(item, "ALL") == 0;

    if (streq(call->command->name, "sbatch") &&
        (slurm_given(call, "get-user-env") || (!all && strcasecmp(text, "NIL") != 0)))
        add_login_environment(list);
    for (char **variable = environ; *variable; variable++)
        if ((all || startswith(*variable, "SLURM_")) && !is_of_callers_job(*variable))
            string_list_add(list, *variable);
    STRING_LIST_FOREACH (item, string_list_of(&items))
        if (strchr(item, '=') && *item != '=')
            string_list_add(list, item);
        else if (getenv(item))
            buffer_printf(list, "%s=%s%c", item, getenv(item), 0);
    if (strcasecmp(text, "ALL") != 0)
        buffer_printf(list, "SLURM_EXPORT_ENV=%s%c", text, 0);
}

static int compare_names(const char *a, const char *b) {
    size_t length = strcspn(a, "="), other = strcspn(b, "=");
    return CMP(length, other) ?: memcmp(a, b, length);
}

/* Variables of one name keep their order, as they lie in one list. */
static int compare_variables(const void *a, const void *b) {
    const char *first = *(char *const *)a, *second = *(char *const *)b;
    return compare_names(first, second) ?: CMP(first, second);
}

/* A job must find this srun, even if sbatch was run as `cgsched sbatch`. */
static void add_path(const char *path, Buffer *list) {
    const char *folder = machine_command_folder(), *rest = folder ? startswith(path, folder) : NULL;
    if (!folder || (rest && (!*rest || *rest == ':')))
        buffer_printf(list, "PATH=%s%c", path, 0);
    else
        buffer_printf(list, "PATH=%s:%s%c", folder, path, 0);
}

int job_environment(const JobRequest *job, const SlurmCall *call, Buffer *list, Error *error) {
    _cleanup_buffer_ Buffer all = {0};
    string_list_add(&all, "PATH=" STANDARD_PATH);
    string_list_add(&all, "TMPDIR=/tmp");
    add_exported(call, &all);
    buffer_append(&all, job->variables.data, job->variables.size);
    must(buffer_status(&all));
    if (all.size > LIMIT_COMMAND_BYTES)
        return error_set(error, ERROR_LIMIT, "the environment is too large: the limit is %s",
                         format_size(LIMIT_COMMAND_BYTES).text);

    _cleanup_vector_ VECTOR(const char *) sorted = {0};
    STRING_LIST_FOREACH (variable, string_list_of(&all))
        VECTOR_PUSH(&sorted, variable);
    if (sorted.items)
        qsort(sorted.items, sorted.n, sizeof(*sorted.items), compare_variables);
    for (size_t i = 0; i < sorted.n; i++) {
        const char *variable = sorted.items[i], *path = startswith(variable, "PATH=");
        if (i + 1 < sorted.n && compare_names(variable, sorted.items[i + 1]) == 0)
            continue;
        if (path)
            add_path(path, list);
        else
            string_list_add(list, variable);
    }
    return 0;
}

int job_request_add_environment(JobRequest *job, const SlurmCall *call, Error *error) {
    _cleanup_buffer_ Buffer list = {0};
    int r = job_environment(job, call, &list, error);
    if (r < 0)
        return r;
    _cleanup_free_ char **variables = string_list_to_strv(string_list_of(&list));
    if (!variables)
        out_of_memory();
    cgsched_options_set_strings(job->options, "environ", variables);
    cgsched_options_set_strings(
        job->options, "env-pattern",
        (char *[]){"SLURM_JOB_ID=%j", "SLURM_JOBID=%j", "SLURM_RESTART_COUNT=%r", NULL});
    if (job->shape.gpus > 0)
        cgsched_options_set(job->options, "env-pattern", "SLURM_JOB_GPUS=%g");
    return 0;
}
