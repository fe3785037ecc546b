/* `sbatch`: queues a batch script. */
#include "cli/slurm/sbatch.h"

#include "base/text.h"
#include "cli/args/input.h"
#include "cli/output/format.h"
#include "cli/output/message.h"
#include "cli/slurm/file-pattern.h"
#include "cli/slurm/job-request.h"
#include "cli/slurm/machine.h"
#include "cli/slurm/script.h"
#include "cli/slurm/values.h"
#include "protocol/limits.h"

static const SlurmOption sbatch_options[] = {
    SLURM_OPTION("wrap", 0, "LINE", "run a line with sh, in place of a script"),
    SLURM_OPTION("array", 'a', "INDEXES",
                 "a job for each index: 0-99, 1,5,9, 0-99:10; %N runs N at once",
                 .variable = "ARRAY_INX"),
    SLURM_OPTION("output", 'o', "FILE", "its stdout and stderr (default: slurm-%j.out)",
                 .variable = "OUTPUT"),
    SLURM_OPTION("error", 'e', "FILE", "its stderr", .variable = "ERROR"),
    SLURM_OPTION("input", 'i', "FILE", "its stdin", .variable = "INPUT"),
    SLURM_OPTION("open-mode", 0, "MODE", "append to those files, or truncate them",
                 .variable = "OPEN_MODE"),
    SLURM_OPTION("get-user-env", 0, "[MODE]", "add the variables of your login shell",
                 .variable = "GET_USER_ENV"),
    SLURM_OPTION("no-requeue", 0, NULL, "have 'scontrol requeue' refuse it",
                 .variable = "NO_REQUEUE"),
    SLURM_OPTION("requeue", 0, NULL, NULL, .variable = "REQUEUE"),
    SLURM_OPTION("ignore-pbs", 0, NULL, NULL, .variable = "IGNORE_PBS"),
    SLURM_OPTION("parsable", 0, NULL, "print only the id"),
    SLURM_OPTION("wait", 'W', NULL, "return when it has ended, with its exit code",
                 .variable = "WAIT"),
    SLURM_OPTION("help", 'h', NULL, NULL),
    SLURM_IGNORED("batch", 0, "LIST"),
    SLURM_REFUSED("export-file", 0, "FILE", "give the variables with --export"),
    {0},
};

static int read_script(SlurmCall *call, Buffer *script, Buffer *notes, Error *error) {
    const char *line = slurm_value(call, "wrap"), *path = call->operands[0];
    if (line && path)
        return error_set(error, ERROR_FAILED,
                         "--wrap takes no script or arguments\nput the whole line in quotes");
    if (line) {
        buffer_printf(script, "#!/bin/sh\n%s\n", line);
        return 0;
    }
    if (streq_or_null(path, ":"))
        return error_set(error, ERROR_NOT_SUPPORTED,
                         "a heterogeneous job cannot be honoured: submit each part by itself");

    /* As in Slurm, a bare name may also be in PATH. */
    _cleanup_free_ char *found = NULL;
    if (path && !strchr(path, '/') && access(path, F_OK) < 0)
        found = machine_find_in_path(path, R_OK);
    int r = input_read_bytes(found ?: path ?: "-", LIMIT_SCRIPT_BYTES, script, error);
    if (r < 0) {
        error->kind = ERROR_FAILED;
        return r;
    }
    return script_read_options(call, script, notes, error);
}

static int add_array(JobRequest *job, const char *text, Error *error) {
    _cleanup_ids_ Ids indexes = {0};
    uint64_t throttle;
    int r = slurm_parse_indexes(text, &indexes, &throttle, error);
    if (r < 0) {
        error_prefix(error, "--array: ");
        error->kind = ERROR_FAILED;
        return r;
    }

    _cleanup_buffer_ Buffer array = {0};
    slurm_format_indexes(&indexes, &array);
    cgsched_options_set(job->options, "array", buffer_string(&array));
    if (throttle > 0)
        cgsched_options_set_int(job->options, "max-running", (int64_t)throttle);
    cgsched_options_set_strings(
        job->options, "env-pattern",
        (char *[]){"SLURM_ARRAY_JOB_ID=%L", "SLURM_ARRAY_TASK_ID=%a", NULL});
    string_list_printf(&job->variables, "SLURM_ARRAY_TASK_COUNT=%" PRIu64, ids_count(&indexes));
    string_list_printf(&job->variables, "SLURM_ARRAY_TASK_MIN=%" PRIu64, indexes.ranges[0].first);
    string_list_printf(&job->variables, "SLURM_ARRAY_TASK_MAX=%" PRIu64,
                       indexes.ranges[indexes.n - 1].last);
    string_list_printf(&job->variables, "SLURM_ARRAY_TASK_STEP=%" PRIu64,
                       slurm_index_step(&indexes));
    return 0;
}

static void add_file(JobRequest *job, const char *key, const char *pattern) {
    const FileValues values = {
        .is_array = cgsched_options_has(job->options, "array"), .name = job->name, .step = -1};
    _cleanup_buffer_ Buffer path = {0};
    if (!pattern || !*pattern)
        return;
    file_pattern_expand(strcasecmp(pattern, "none") == 0 ? "/dev/null" : pattern, &values, &path);
    cgsched_options_set(job->options, key, buffer_string(&path));
}

/* Scripts and tools look for these words in a job's output. */
static void add_timeout_note(JobRequest *job) {
    _cleanup_free_ char *note =
        xasprintf("slurmstepd: error: *** JOB %%j ON %s CANCELLED AT %%FT%%T DUE TO TIME LIMIT ***",
                  machine_node_name());
    cgsched_options_set(job->options, "timeout-note", note);
}

static int add_files(JobRequest *job, const SlurmCall *call, Error *error) {
    const char *mode = slurm_value(call, "open-mode");
    add_file(job, "output",
             cgsched_options_has(job->options, "array") ? "slurm-%A_%a.out" : "slurm-%j.out");
    add_file(job, "output", slurm_value(call, "output"));
    add_file(job, "error", slurm_value(call, "error"));
    add_file(job, "stdin-file", slurm_value(call, "input"));
    /* A step's --output, or another element of an array, may name the same file. */
    cgsched_options_set_flag(job->options, "shared-output", true);
    if (!mode)
        return 0;
    if (!*mode || !strchr("aAtT", *mode))
        return error_set(error, ERROR_INVALID, "--open-mode: '%s' is not append or truncate", mode);
    cgsched_options_set_flag(job->options, "append", strchr("aA", *mode));
    string_list_printf(&job->variables, "SLURM_OPEN_MODE=%c", strchr("aA", *mode) ? 'a' : 't');
    return 0;
}

static void add_command(JobRequest *job, const SlurmCall *call, const Buffer *script) {
    static const char *const rank[] = {"SLURM_GTIDS", "SLURM_LOCALID", "SLURM_NODEID",
                                       "SLURM_PROCID"};
    script_append_for_job(script, &job->preamble);
    must(buffer_status(&job->preamble));
    cgsched_options_set_bytes(job->options, "script", job->preamble.data, job->preamble.size);
    /* The first word only names the script. */
    const char *line = slurm_value(call, "wrap"), *path = call->operands[0];
    _cleanup_free_ char *full_path = path ? realpath(path, NULL) : NULL;
    cgsched_options_set(job->options, "argv", full_path ?: path ?: line && *line ? line : "stdin");
    cgsched_options_set_strings(job->options, "argv", call->operands + (path != NULL));

    const SlurmGiven *never = slurm_find(call, "no-requeue"), *may = slurm_find(call, "requeue");
    if (never &&
        (!may || never->source > may->source || (never->source == may->source && never > may)))
        job_request_tag(job, "requeue", "0");
    string_list_printf(&job->variables, "ENVIRONMENT=BATCH");
    string_list_printf(&job->variables, "HOSTNAME=%s", machine_node_name());
    string_list_printf(&job->variables, "SLURMD_NODENAME=%s", machine_node_name());
    for (size_t i = 0; i < ELEMENTSOF(rank); i++)
        string_list_printf(&job->variables, "%s=0", rank[i]);
}

static int take_highest_code(const cgsched_record *task, void *userdata) {
    int *highest = userdata, code = (int)cgsched_record_int(task, "exit_code", 0);
    *highest = MAX(*highest, code ?: task_state(task) != STATE_DONE);
    return 0;
}

/* Returns the highest of the exit codes; a job that failed without one counts as 1. */
static int wait_for_job(const SlurmCall *call, const cgsched_range *ids, Error *error) {
    _cleanup_options_ cgsched_options *selection = xoptions(NULL);
    _cleanup_record_ cgsched_record *reply = NULL;
    int highest = 0;
    fflush(stdout);
    cgsched_options_set_ids(selection, "ids", ids, 1);
    int r = cgsched_wait(call->client, selection, &reply);
    cgsched_options_set(selection, "state", "failed,cancelled");
    cgsched_options_set_strings(selection, "fields", (char *[]){"state", "exit_code", NULL});
    if (r >= 0)
        r = cgsched_list_each(call->client, selection, take_highest_code, &highest);
    if (r < 0 || highest > 0)
        return r < 0 ? slurm_check(call, r, error) : highest;
    int64_t n_done = cgsched_record_int(cgsched_record_child(reply, "counts"), "done", 0);
    if ((uint64_t)n_done <= ids->last - ids->first)
        return error_set(error, ERROR_FAILED,
                         "job %" PRIu64 " is not known to have succeeded: it was cleaned away or "
                         "requeued before its exit code was read",
                         ids->last);
    return EXIT_SUCCESS;
}

static int submit(const JobRequest *job, const SlurmCall *call, Error *error) {
    _cleanup_record_ cgsched_record *reply = NULL;
    int r = slurm_check(call, cgsched_submit(call->client, job->options, &reply), error);
    if (r < 0) {
        error_prefix(error, "Batch job submission failed: ");
        return r;
    }

    const cgsched_range *ids = cgsched_record_ids(reply, "ids", &(size_t){0});
    if (slurm_given(call, "parsable"))
        printf("%" PRIu64 "\n", ids->last);
    else if (!slurm_given(call, "quiet"))
        printf("Submitted batch job %" PRIu64 "\n", ids->last);
    return slurm_given(call, "wait") ? wait_for_job(call, ids, error) : EXIT_SUCCESS;
}

static int run_sbatch(SlurmCall *call, Error *error) {
    _cleanup_buffer_ Buffer script = {0}, notes = {0};
    _cleanup_(job_request_clear) JobRequest job = {0};
    const char *name = slurm_given(call, "wrap") ? "wrap"
                       : call->operands[0]       ? basename(call->operands[0])
                                                 : "sbatch";
    int r = read_script(call, &script, &notes, error);
    if (r < 0 || (r = job_request_init(&job, call, name, error)) < 0)
        return r;
    const char *array = slurm_value(call, "array");
    if ((array && *array && (r = add_array(&job, array, error)) < 0) ||
        (r = add_files(&job, call, error)) < 0)
        return r;
    add_command(&job, call, &script);
    add_timeout_note(&job);
    if ((r = job_request_add_environment(&job, call, error)) < 0)
        return r;

    buffer_append(&job.notes, notes.data ?: "", notes.size);
    job_request_print_notes(&job, call);
    return slurm_given(call, "test-only") ? job_request_test(&job, call, error)
                                          : submit(&job, call, error);
}

const SlurmCommand sbatch_command = {
    .name = "sbatch",
    .usage = "[SCRIPT [ARG...]]",
    .options = {sbatch_options, job_options},
    .variable_prefix = "SBATCH_",
    .takes_program = true,
    .usage_code = EXIT_BAD_OPTION,
    .run = run_sbatch,
};

COMMAND(sbatch) = {
    .name = "sbatch",
    .section = SECTION_SLURM,
    .summary = "Queue a batch script, with the options of its #SBATCH lines",
    .usage = "[SCRIPT [ARG...]]",
    .operands = KIND_PROGRAM,
    .max_operands = MANY,
    .examples = {{"cgsched sbatch --array=0-9 job.sh", NULL},
                 {"cgsched sbatch --test-only job.sh", "say what has no effect here"}},
    .slurm = &sbatch_command,
};
