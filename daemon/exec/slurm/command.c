#include "daemon/exec/slurm/command.h"

#include <signal.h>

#include "base/embed.h"
#include "daemon/exec/runner.h"
#include "daemon/exec/slurm/script.h"

#define COMMAND_TIMEOUT (120 * USEC_PER_SEC)
#define LONGEST_COMPLAINT 600

EMBED_TEXT(slurm_client_script, "daemon/exec/slurm/client.sh");

bool text_mentions(const char *text, const char *const *phrases) {
    for (; *phrases; phrases++)
        if (strcasestr(text, *phrases))
            return true;
    return false;
}

/* Defaults such as SQUEUE_PARTITION and SCANCEL_STATE would hide our jobs. */
static bool is_passed(const Command *command, const char *variable) {
    if (!script_inherits(variable))
        return false;
    return streq(command->verb, "submit") ||
           !(startswith(variable, "SQUEUE_") || startswith(variable, "SCANCEL_") ||
             startswith(variable, "SCONTROL_"));
}

static const Credentials *credentials_for(const Cluster *cluster, const SlurmJob *job) {
    if (!cluster->slurm->config.shared)
        return NULL;
    return job ? &task_batch(job->attempt->task)->credentials : &cluster->credentials;
}

/* A command that could not be started looks to its caller like one that was killed. */
static void report_unstarted(Cluster *cluster, const Command *command, int cause) {
    ChildResult result = {.exit_code = 128 + SIGKILL};
    buffer_printf(&result.errors, "cannot start a command: %s", strerror(-cause));
    if (command->done)
        command->done(cluster, &result);
    buffer_clear(&result.errors);
}

/* A command with a job has the environment of that job's submitter, whose PATH, ENV or LD_PRELOAD
 * can make it run any code. The others run only client.sh and the system's tools. */
static int start_child(Cluster *cluster, const Command *command, ChildRequest request,
                       Child **ret) {
    const SlurmConfig *config = &cluster->slurm->config;
    Executor *local = runner_executor(config->runner, EXECUTOR_LOCAL);
    if (config->shared && command->job)
        return local->ops->start_helper(local, cluster->credentials.uid, request, command->done,
                                        cluster, ret);
    return child_start(config->loop, &request, command->done, cluster, ret);
}

void command_start(Cluster *cluster, const Command *command, Child **ret) {
    _cleanup_buffer_ Buffer words = {0}, variables = {0};
    const char *const first[] = {"/bin/sh",       "-c",          slurm_client_script,
                                 "cgsched-slurm", command->verb, cluster->folder};
    for (size_t i = 0; i < ELEMENTSOF(first); i++)
        string_list_add(&words, first[i]);
    STRING_LIST_FOREACH (argument, command->arguments)
        string_list_add(&words, argument);
    StringList environment = command->job ? job_environment(command->job) : (StringList){0};
    STRING_LIST_FOREACH (variable, environment)
        if (is_passed(command, variable))
            string_list_add(&variables, variable);

    _cleanup_free_ char **argv = string_list_to_strv(string_list_of(&words));
    _cleanup_free_ char **envp = string_list_to_strv(string_list_of(&variables));
    if (words.failed || variables.failed || !argv || !envp)
        out_of_memory();

    /* sbatch hands its own limits on to the job, as far as the cluster's settings let it. */
    Inheritance inheritance;
    bool inherits =
        command->job && streq(command->verb, "submit") &&
        inheritance_from_dict(&command->job->attempt->task->spec->options, &inheritance);

    const ChildRequest request = {
        .argv = argv,
        .environ = envp,
        .credentials = credentials_for(cluster, command->job),
        .inheritance = inherits ? &inheritance : NULL,
        .input = command->input,
        .timeout = COMMAND_TIMEOUT,
    };
    int r = start_child(cluster, command, request, ret);
    if (r < 0)
        report_unstarted(cluster, command, r);
}

char *command_complaint(const ChildResult *result) {
    if (result->timed_out)
        return xasprintf("no answer in %s", format_duration(COMMAND_TIMEOUT).text);

    _cleanup_free_ char *text = xstrdup(buffer_string(&result->errors));
    _cleanup_buffer_ Buffer out = {0};
    char *rest = text;
    for (char *line; out.size < LONGEST_COMPLAINT && (line = strsep(&rest, "\n"));) {
        const char *label = strstr(line, "error: ");
        const char *said = label ? label + strlen("error: ") : line;
        if (*said)
            buffer_printf(&out, "%s%.*s", out.size > 0 ? "; " : "", LONGEST_COMPLAINT, said);
    }
    if (out.size == 0)
        buffer_printf(&out, "exit code %d, without a message", result->exit_code);
    must(buffer_status(&out));
    return buffer_steal(&out);
}
