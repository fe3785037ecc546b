/* `scancel`: cancels jobs, or signals them. */
#include <signal.h>

#include "cli/output/message.h"
#include "cli/slurm/job-change.h"
#include "cli/slurm/job-filter.h"
#include "protocol/dict.h"
#include "protocol/warning-signal.h"

static const SlurmOption scancel_options[] = {
    SLURM_OPTION("signal", 's', "SIG", "send this to the jobs' steps, and leave them running"),
    SLURM_OPTION("batch", 'b', NULL, "send it to the batch script's shell alone",
                 .variable = "BATCH"),
    SLURM_OPTION("full", 'f', NULL, "send it to all their processes", .variable = "FULL"),
    SLURM_OPTION("user", 'u', "NAME", "only this user's jobs", .variable = "USER"),
    SLURM_OPTION("me", 0, NULL, "only yours"),
    SLURM_OPTION("name", 'n', "NAME", "only jobs with this name", .variable = "NAME"),
    SLURM_ALIAS("jobname", 0, "NAME", "name"),
    SLURM_OPTION("partition", 'p', "NAME", "only jobs in this partition", .variable = "PARTITION"),
    SLURM_OPTION("states", 't', "STATE", "only jobs that are PENDING, RUNNING or SUSPENDED",
                 .variable = "STATE"),
    SLURM_OPTION("account", 'A', "NAME", "only jobs of this account", .variable = "ACCOUNT"),
    SLURM_OPTION("qos", 'q', "NAME", "only jobs with this QOS", .variable = "QOS"),
    SLURM_OPTION("nodelist", 'w', "LIST", "only jobs on these nodes"),
    SLURM_OPTION("quiet", 'Q', NULL, "say nothing of jobs that have ended"),
    SLURM_OPTION("verbose", 'v', NULL, "say so even of a plain cancel"),
    SLURM_IGNORED("clusters", 'M', "LIST"),
    SLURM_ALIAS("cluster", 0, "LIST", "clusters"),
    SLURM_IGNORED("ctld", 0, NULL),
    SLURM_IGNORED("hurry", 'H', NULL),
    SLURM_REFUSED("interactive", 'i', NULL,
                  "see what it would cancel with squeue and the same filters"),
    {0},
};

static bool has_filter(const SlurmCall *call) {
    static const char *const names[] = {"user",   "me",      "name", "partition",
                                        "states", "account", "qos",  "nodelist"};
    for (size_t i = 0; i < ELEMENTSOF(names); i++)
        if (slurm_given(call, names[i]))
            return true;
    return false;
}

typedef struct Action {
    int signal; /* 0 for a plain cancel */
    const char *target;
} Action;

/* To Slurm, SIGKILL is a cancel, unless it is only for the script's shell. */
static bool is_cancel(Action action) {
    return action.signal == 0 || (action.signal == SIGKILL && !streq(action.target, "main"));
}

static int act(const SlurmCall *call, Action action, const Ids *tasks, Error *error) {
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    if (is_cancel(action)) {
        cgsched_options_set_flag(request, "force", action.signal == SIGKILL);
        return job_cancel(call, request, tasks, error);
    }
    cgsched_options_set_int(request, "signal", action.signal);
    cgsched_options_set(request, "signal-to", action.target);
    return job_change(call, cgsched_signal, request, tasks, error);
}

/* Adds the tasks of the jobs that match, and returns how many there are. */
static int64_t choose(const SlurmCall *call, const JobFilter *filter, Ids *tasks, Error *error) {
    _cleanup_job_list_ JobList list = {0};
    int r = job_filter_load(filter, call, 0, NULL, &list, error);
    for (size_t i = 0; i < list.jobs.n; i++)
        ids_add(tasks, list.jobs.items[i].id);
    return r < 0 ? r : (int64_t)list.jobs.n;
}

/* Returns 1 if the id names no job that can be acted on, and that is worth an error. */
static int choose_by_id(const SlurmCall *call, JobFilter *filter, const char *id, Action action,
                        Ids *tasks, Error *error) {
    if (strchr(id, '.'))
        return error_set(error, ERROR_NOT_SUPPORTED,
                         "%s is a step, and only whole jobs can be named\n"
                         "to signal a job's script, give its id and --batch",
                         id);
    ids_clear(&filter->tasks);
    int r = job_filter_add_ids(filter, call, id, error);
    int64_t n = r < 0 ? r : choose(call, filter, tasks, error);
    if (n != 0 || has_filter(call) || slurm_given(call, "quiet") ||
        (action.signal == 0 && !slurm_given(call, "verbose")))
        return (int)MIN(n, 0);
    bool exists = filter->tasks.n > 0 && !is_cancel(action);
    message("error: Kill job error on job id %s: %s", id,
            exists ? "Job is not running" : INVALID_JOB_ID);
    return action.signal != 0;
}

static int run_scancel(SlurmCall *call, Error *error) {
    _cleanup_(job_filter_clear) JobFilter filter = {0};
    uint64_t signal = 0;
    const char *name = slurm_value(call, "signal");
    if (name && (strchr(name, '@') || parse_warning_signal(name, &signal, NULL) < 0))
        return error_set(error, ERROR_INVALID, "Unknown job signal: %s", name);
    const Action action = {(int)signal, slurm_given(call, "full")    ? "all"
                                        : slurm_given(call, "batch") ? "main"
                                                                     : "steps"};
    int r = job_filter_init(&filter, call, JOB_STATES_UNFINISHED, error);
    if (r < 0)
        return r;
    if (streq_or_null(slurm_value(call, "states"), ""))
        return error_set(error, ERROR_INVALID, "Invalid job state specified: the name is empty");
    filter.states &= JOB_STATES_UNFINISHED;
    if (!is_cancel(action))
        filter.states &= ~(1U << JOB_PENDING);

    _cleanup_buffer_ Buffer ids = {0};
    _cleanup_ids_ Ids tasks = {0};
    for (char **operand = call->operands; *operand; operand++)
        job_id_split(*operand, &ids);
    if (ids.size == 0 && (call->operands[0] || !has_filter(call)))
        return error_set(error, ERROR_INVALID, "No job identification provided");
    if (ids.size == 0 && filter.uids.n == 0 && geteuid() != 0)
        ids_add(&filter.uids, geteuid());
    if (ids.size == 0 && (r = (int)MIN(choose(call, &filter, &tasks, error), 0)) < 0)
        return r;

    int code = EXIT_SUCCESS;
    STRING_LIST_FOREACH (id, string_list_of(&ids)) {
        if ((r = choose_by_id(call, &filter, id, action, &tasks, error)) < 0)
            return r;
        code |= r;
    }
    ids_normalize(&tasks);
    r = act(call, action, &tasks, error);
    return r < 0 ? r : code;
}

static const SlurmCommand scancel_command = {
    .name = "scancel",
    .usage = "[ID...]",
    .options = {scancel_options},
    .variable_prefix = "SCANCEL_",
    .run = run_scancel,
};

COMMAND(scancel) = {
    .name = "scancel",
    .section = SECTION_SLURM,
    .summary = "Cancel jobs, or signal them",
    .usage = "[ID...]",
    .examples = {{"cgsched scancel 7 12_3", NULL}},
    .slurm = &scancel_command,
};
