/* `scontrol`: holds, suspends and requeues jobs. `show` and `update` have files of their own. */
#include "cli/slurm/scontrol.h"

#include "cli/output/format.h"
#include "cli/slurm/job-change.h"
#include "cli/slurm/job-filter.h"
#include "cli/slurm/machine.h"

static const SlurmOption scontrol_options[] = {
    SLURM_OPTION("oneliner", 'o', NULL, "show each record on one line"),
    SLURM_OPTION("help", 'h', NULL, NULL),
    SLURM_IGNORED("all", 'a', NULL),
    SLURM_IGNORED("clusters", 'M', "LIST"),
    SLURM_IGNORED("details", 'd', NULL),
    SLURM_IGNORED("hide", 0, NULL),
    SLURM_IGNORED("local", 0, NULL),
    SLURM_IGNORED("quiet", 'Q', NULL),
    SLURM_IGNORED("verbose", 'v', NULL),
    SLURM_REFUSED("json", 0, "[PARSER]", "there is 'cgsched show --json'"),
    {0},
};

typedef enum Verb {
    VERB_HOLD,
    VERB_RELEASE,
    VERB_SUSPEND,
    VERB_RESUME,
    VERB_REQUEUE,
    VERB_REQUEUE_HOLD
} Verb;

/* Why the verb does not apply to a job, in Slurm's words; or NULL. */
static const char *find_obstacle(Verb verb, const Job *job) {
    if (verb == VERB_HOLD || verb == VERB_RELEASE)
        return job_has_ended(job) ? "Job has already finished" : NULL;
    if (job->state == JOB_PENDING)
        return "Job is pending execution";
    if (verb == VERB_REQUEUE || verb == VERB_REQUEUE_HOLD) {
        const char *origin = job_tag(job, "slurm");
        if (origin && !streq(origin, "sbatch"))
            return "Only batch jobs are accepted or processed";
        return job_tag(job, "requeue") ? "Requested operation is presently disabled" : NULL;
    }
    if (job_has_ended(job) || job->state == JOB_COMPLETING)
        return "Job/step already completing or completed";
    return verb == VERB_SUSPEND || job->state == JOB_SUSPENDED ? NULL : "Job is not suspended";
}

static int carry_out(const SlurmCall *call, Verb verb, const Ids *unfinished, const Ids *ended,
                     Error *error) {
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    if (verb == VERB_HOLD) /* one that has started meanwhile must not be frozen */
        cgsched_options_set(request, "state", "waiting,ready,paused");
    if (verb == VERB_HOLD || verb == VERB_SUSPEND)
        return job_change(call, cgsched_pause, request, unfinished, error);
    if (verb == VERB_RELEASE || verb == VERB_RESUME)
        return job_change(call, cgsched_resume, request, unfinished, error);

    cgsched_options_set_flag(request, "hold", verb == VERB_REQUEUE_HOLD);
    int r = job_change(call, cgsched_retry, request, ended, error);
    cgsched_options_set_flag(request, "requeue", true);
    if (r < 0 || (r = job_cancel(call, request, unfinished, error)) != 0 || ended->n > 0)
        return r;
    return error_set(error, ERROR_CONFLICT,
                     "the job is not requeued: it was cancelled, or has just ended");
}

/* Of an array, it is enough that the verb applies to some elements. Returns 1 if it applies to
 * none. */
static int change_job(const SlurmCall *call, Verb verb, const char *id, Error *error) {
    _cleanup_(job_filter_clear) JobFilter filter = {.states = JOB_STATES_ALL};
    _cleanup_job_list_ JobList list = {0};
    int r = job_filter_add_ids(&filter, call, id, error);
    if (r < 0 || (r = job_filter_load(&filter, call, 0, NULL, &list, error)) < 0)
        return r;

    _cleanup_ids_ Ids unfinished = {0}, ended = {0};
    const char *obstacle = INVALID_JOB_ID;
    bool applies = false;
    for (size_t i = 0; i < list.jobs.n; i++) {
        const Job *job = &list.jobs.items[i];
        const char *own = find_obstacle(verb, job);
        obstacle = own ?: obstacle;
        applies |= !own;
        /* To hold or release a job that has started changes nothing. */
        if (!own && (job->state == JOB_PENDING || (verb != VERB_HOLD && verb != VERB_RELEASE)))
            ids_add(job_has_ended(job) ? &ended : &unfinished, job->id);
    }
    if (applies)
        return MIN(carry_out(call, verb, &unfinished, &ended, error), 0);
    fprintf(stderr, "%s for job %s\n", obstacle, id);
    return 1;
}

static int change_jobs(const SlurmCall *call, Verb verb, char **words, Error *error) {
    _cleanup_buffer_ Buffer ids = {0};
    for (; *words; words++) {
        const char *equals = strchr(*words, '=');
        bool has_key = equals && (strncasecmp(*words, "JobId=", 6) == 0 ||
                                  strncasecmp(*words, "Job=", 4) == 0);
        job_id_split(has_key ? equals + 1 : *words, &ids);
    }
    if (ids.size == 0)
        return error_set(error, ERROR_INVALID, "too few arguments for keyword:%s",
                         call->operands[0]);
    int code = EXIT_SUCCESS;
    STRING_LIST_FOREACH (id, string_list_of(&ids)) {
        int r = change_job(call, verb, id, error);
        if (r < 0)
            return r;
        code |= r;
    }
    return code;
}

static int ping(const SlurmCall *call, Error *error) {
    _cleanup_record_ cgsched_record *info = NULL;
    int r = slurm_check(call, cgsched_info(call->client, &info), error);
    printf("Slurmctld(primary) at %s is %s\n", machine_node_name(), r < 0 ? "DOWN" : "UP");
    return MIN(r, 0);
}

static int run_scontrol(SlurmCall *call, Error *error) {
    static const struct {
        const char *keyword;
        size_t least;
        Verb verb;
    } verbs[] = {{"hold", 4, VERB_HOLD},
                 {"uhold", 5, VERB_HOLD},
                 {"release", 3, VERB_RELEASE},
                 {"suspend", 3, VERB_SUSPEND},
                 {"resume", 3, VERB_RESUME},
                 {"requeue", 3, VERB_REQUEUE},
                 {"requeuehold", 8, VERB_REQUEUE_HOLD}};
    const char *keyword = call->operands[0] ?: "";
    char **words = call->operands + (call->operands[0] != NULL);
    for (size_t i = 0; i < ELEMENTSOF(verbs); i++)
        if (is_keyword(keyword, verbs[i].keyword, verbs[i].least))
            return change_jobs(call, verbs[i].verb, words, error);
    if (is_keyword(keyword, "show", 3))
        return scontrol_show(call, words, error);
    if (is_keyword(keyword, "update", 1))
        return scontrol_update(call, words, error);
    if (is_keyword(keyword, "ping", 3))
        return ping(call, error);
    if (is_keyword(keyword, "version", 4))
        return slurm_print_version();
    return error_set(error, ERROR_INVALID,
                     "invalid keyword: %s\nthere are show, update, hold, release, suspend, resume, "
                     "requeue, requeuehold and ping",
                     keyword);
}

static const SlurmCommand scontrol_command = {
    .name = "scontrol",
    .usage = "show job|partition|node|config|hostnames [NAME]\n"
             "       cgsched scontrol hold|release|suspend|resume|requeue|requeuehold ID...\n"
             "       cgsched scontrol update JobId=ID KEY=VALUE...",
    .options = {scontrol_options},
    .run = run_scontrol,
};

COMMAND(scontrol) = {
    .name = "scontrol",
    .section = SECTION_SLURM,
    .summary = "Show, hold, release, suspend, resume, requeue or update jobs",
    .usage = "KEYWORD [ARG...]",
    .examples = {{"cgsched scontrol show job 7", NULL},
                 {"cgsched scontrol update JobId=7 TimeLimit=+30", NULL}},
    .slurm = &scontrol_command,
};
