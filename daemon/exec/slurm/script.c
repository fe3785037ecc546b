#include "daemon/exec/slurm/script.h"

#include <ctype.h>

#include "base/embed.h"
#include "base/text.h"

#define CENTISECOND (10 * USEC_PER_MSEC)
#define DEFAULT_PATH "/usr/local/bin:/usr/bin:/bin"

EMBED_TEXT(slurm_job_script, "daemon/exec/slurm/job.sh");
EMBED_TEXT(slurm_linger_script, "daemon/exec/slurm/linger.sh");

static int name_size(const char *variable) {
    return (int)strcspn(variable, "=");
}

static bool is_among(const char *variable, const char *const *names) {
    for (; *names; names++) {
        const char *rest = startswith(variable, *names);
        if (rest && *rest == '=')
            return true;
    }
    return false;
}

static bool survives_shell(const char *variable) {
    static const char *const special[] = {
        "_",      "BASHOPTS", "BASHPID", "EUID",      "GROUPS", "IFS", "LINENO",
        "OLDPWD", "OPTARG",   "OPTIND",  "PPID",      "PS1",    "PS2", "PS4",
        "PWD",    "RANDOM",   "SECONDS", "SHELLOPTS", "SHLVL",  "UID", NULL};
    static const char letters[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";
    size_t size = strspn(variable, letters);
    return size > 0 && variable[size] == '=' && !isdigit((unsigned char)*variable) &&
           !is_among(variable, special) && !startswith(variable, "cgsched_");
}

/* The two SBATCH_ variables would change how sbatch submits; the rest name this machine's GPUs. */
bool script_inherits(const char *variable) {
    static const char *const withheld[] = {
        "SBATCH_ARRAY_INX",    "SBATCH_WAIT",          "CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL",
        "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK",     NULL};
    return survives_shell(variable) && !is_among(variable, withheld);
}

/* A newline is set apart in quotes of its own. sbatch refuses a script that has "\r\n", and looks
 * for directives at the start of lines. */
static void add_quoted(Buffer *out, const char *word) {
    for (const char *end;; word = end + 1) {
        end = strchrnul(word, '\n');
        _cleanup_free_ char *line = xasprintf("%.*s", (int)(end - word), word);
        text_append_shell_word(out, line);
        if (!*end)
            return;
        buffer_puts(out, "'\n'");
    }
}

static void add_word(Buffer *out, const char *word) {
    buffer_putc(out, ' ');
    add_quoted(out, word);
}

static void add_for_env(Buffer *out, const char *variable) {
    if (variable[name_size(variable)] == '=')
        add_word(out, variable);
}

void script_begin(Buffer *script, const char *folder, StringList shared) {
    buffer_puts(script, slurm_job_script);
    buffer_puts(script, slurm_linger_script);
    buffer_puts(script, "\ncgsched_folder=");
    add_quoted(script, folder);
    buffer_puts(script, "\ncgsched_exec() {\nexec /usr/bin/env -u _ -u OLDPWD -u PWD -u SHLVL --");
    STRING_LIST_FOREACH (variable, shared)
        if (!survives_shell(variable))
            add_for_env(script, variable);
    buffer_puts(script, " \"$@\"\n}\n");
}

void script_add_input(Buffer *script, const Spec *spec) {
    Bytes input = spec->stdin_data;
    if (!input.data)
        return;
    const unsigned char *bytes = (const unsigned char *)input.data;
    buffer_puts(script, "cgsched_input() {\nprintf '");
    for (size_t i = 0; i < input.size; i++)
        buffer_printf(script, isalnum(bytes[i]) ? "%c" : "\\%03o", bytes[i]);
    buffer_puts(script, "'\n}\n");
}

/* Slurm's variables describe our job array, whose indices count from 0 and which may be only a part
 * of the sweep. A script that reads them means the sweep. */
void script_add_sweep(Buffer *script, const Sweep *sweep) {
    if (sweep->n_rows == 0)
        return;
    uint64_t least = sweep_index(sweep, 0), most = sweep_index(sweep, sweep->n_rows - 1);
    for (size_t i = 1; i < sweep->runs.n; i++) {
        least = MIN(least, sweep->runs.items[i].first);
        most = MAX(most, sweep_index(sweep, sweep->runs.items[i].row - 1));
    }
    buffer_printf(script,
                  "cgsched_set_index() {\nexport SLURM_ARRAY_TASK_ID=\"$1\" "
                  "SLURM_ARRAY_TASK_COUNT=%" PRIu64 " SLURM_ARRAY_TASK_MIN=%" PRIu64
                  " SLURM_ARRAY_TASK_MAX=%" PRIu64 " SLURM_ARRAY_TASK_STEP=%" PRIu64 "\n}\n",
                  sweep->n_rows, least, most, sweep->runs.n == 1 ? sweep->runs.items[0].step : 1);
}

static const char *list_find(StringList list, const char *wanted) {
    STRING_LIST_FOREACH (item, list)
        if (streq(item, wanted))
            return item;
    return NULL;
}

static void unset_all(Buffer *text, StringList variables) {
    STRING_LIST_FOREACH (variable, variables)
        if (script_inherits(variable))
            buffer_printf(text, "unset %.*s\n", name_size(variable), variable);
}

/* The two lists are mostly equal, and in the same order, so one pass finds what they share. */
static void add_difference(Buffer *text, Buffer *for_env, StringList own, StringList shared) {
    _cleanup_buffer_ Buffer exports = {0};
    STRING_LIST_FOREACH (variable, own) {
        const char *found = list_find(shared, variable);
        if (found) {
            size_t skipped = (size_t)(found - shared.data), passed = skipped + strlen(found) + 1;
            unset_all(text, (StringList){shared.data, skipped});
            shared = (StringList){shared.data + passed, shared.size - passed};
        } else if (survives_shell(variable))
            add_word(&exports, variable);
        else
            add_for_env(for_env, variable);
    }
    unset_all(text, shared);
    must(buffer_status(&exports));
    if (exports.size > 0)
        buffer_printf(text, "export%s\n", exports.data);
}

static void add_streams(Buffer *text, const StartRequest *start_request) {
    const char *const streams[] = {
        "stdin", start_request->paths_are_logs[STDOUT_FILENO] ? "stdout-log" : "stdout", "stderr"};
    if (start_request->spec->stdin_data.size > 0)
        buffer_puts(text, "cgsched_open_input\n");
    for (int fd = start_request->spec->stdin_data.size > 0; fd < 3; fd++) {
        buffer_printf(text, "umask %03o; cgsched_open %s",
                      start_request->paths_are_logs[fd] ? 077 : start_request->spec->umask,
                      streams[fd]);
        add_word(text, start_request->paths[fd] ?: "/dev/null");
        buffer_putc(text, '\n');
    }
    buffer_printf(text, "umask %03o\n", start_request->spec->umask);
}

static bool has_path(StringList environment) {
    STRING_LIST_FOREACH (variable, environment)
        if (startswith(variable, "PATH="))
            return true;
    return false;
}

void script_describe_job(SlurmJob *job, const StartRequest *start_request) {
    Buffer *text = &job->text;
    const Task *task = job->attempt->task;
    const Sweep *sweep = &task_batch(task)->sweep;
    _cleanup_buffer_ Buffer for_env = {0};
    const char *program = buffer_string(&start_request->argv);
    StringList environment = string_list_of(&start_request->environ);

    buffer_printf(text, "cgsched_ticket=" TICKET_FORMAT "\n", job->ticket);
    buffer_printf(text,
                  "cgsched_linger_time=%" PRIu64 " cgsched_grace_time=%" PRIu64 " cgsched_result=",
                  DIV_ROUND_UP(task->spec->linger, CENTISECOND),
                  DIV_ROUND_UP(task->spec->grace, CENTISECOND));
    add_quoted(text, start_request->result_path);
    buffer_puts(text, "\ncgsched_launch() {\ncgsched_enter");
    add_word(text, start_request->cwd);
    buffer_putc(text, '\n');
    add_streams(text, start_request);
    if (sweep->n_rows > 0)
        buffer_printf(text, "cgsched_set_index %" PRIu64 "\n", sweep_index(sweep, task_row(task)));
    add_difference(text, &for_env, environment, job_environment(job));

    buffer_puts(text, "cgsched_find");
    add_word(text, program);
    buffer_printf(text, " %s\ncgsched_exec%s", has_path(environment) ? "\"$PATH\"" : DEFAULT_PATH,
                  buffer_string(&for_env));
    int nice = start_request->inheritance ? start_request->inheritance->nice : 0;
    /* Without nice(1) between, env(1) would take such a name for a variable, or for its own flag.
     */
    if (nice > 0 || strchr(program, '=') || streq(program, "-"))
        buffer_printf(text, " /usr/bin/nice -n \"$(cgsched_nice_step %d)\" --", nice);
    STRING_LIST_FOREACH (argument, string_list_of(&start_request->argv))
        add_word(text, argument);
    buffer_puts(text, "\n}\n");
    must(buffer_status(&for_env));
    must(buffer_status(text));
}

void script_add_jobs(Buffer *script, SlurmJob *const *jobs, size_t n) {
    if (n == 1) {
        buffer_printf(script, "%scgsched_main \"$SLURM_JOB_ID\"\n", jobs[0]->text.data);
        return;
    }
    buffer_puts(script, "case $SLURM_ARRAY_TASK_ID in\n");
    for (size_t i = 0; i < n; i++)
        buffer_printf(script, "%" PRIu64 ")\n%s;;\n", jobs[i]->ticket - jobs[0]->ticket,
                      jobs[i]->text.data);
    buffer_puts(script, "esac\ncgsched_main \"${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID\"\n");
}
