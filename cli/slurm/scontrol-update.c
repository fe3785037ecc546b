/* `scontrol update JobId=ID KEY=VALUE...`. */
#include "cli/output/format.h"
#include "cli/slurm/job-change.h"
#include "cli/slurm/job-filter.h"
#include "cli/slurm/scontrol.h"
#include "cli/slurm/values.h"

/* "+30" and "-30" are relative to the job's limit. */
static int change_time(cgsched_options *changes, const Job *job, const char *value, Error *error) {
    bool is_relative = (*value == '+' || *value == '-') && !streq(value, "-1");
    uint64_t seconds, old = job_limit(job, "time");
    int r = slurm_parse_time(value + is_relative, &seconds, error);
    if (r < 0)
        return r;
    if (is_relative && (old == 0 || (*value == '-' && seconds >= old)))
        return error_set(error, ERROR_INVALID, "'%s' does not fit the job's present limit", value);
    cgsched_options_set_int(changes, "time",
                            (int64_t)(!is_relative    ? seconds
                                      : *value == '+' ? old + seconds
                                                      : old - seconds));
    return 0;
}

static int change_begin(cgsched_options *changes, const Job *job, const char *value, Error *error) {
    if (job->state != JOB_PENDING)
        return error_set(error, ERROR_CONFLICT, "Job is no longer pending execution");
    time_t moment;
    int r = slurm_parse_moment(value, false, &moment, error);
    if (r >= 0)
        cgsched_options_set_int(changes, "begin", moment);
    return r;
}

static int change_memory(cgsched_options *changes, _unused_ const Job *job, const char *value,
                         Error *error) {
    uint64_t bytes;
    int r = slurm_parse_memory(value, &bytes, error);
    if (r >= 0)
        cgsched_options_set_int(changes, "mem", (int64_t)bytes);
    return r;
}

static int change_nice(cgsched_options *changes, _unused_ const Job *job, const char *value,
                       Error *error) {
    int64_t nice;
    int r = parse_integer(value, &nice, error);
    if (r >= 0)
        cgsched_options_set_int(changes, "priority",
                                -MAX(MIN(nice, MOST_PRIORITY), -MOST_PRIORITY));
    return r;
}

/* To Slurm, 0 is no limit. */
static int change_throttle(cgsched_options *changes, _unused_ const Job *job, const char *value,
                           Error *error) {
    int64_t most;
    int r = parse_integer(value, &most, error);
    if (r >= 0)
        cgsched_options_set_int(changes, "max-running", most ?: INT32_MAX);
    return r;
}

/* The tags are replaced as a whole. */
static void change_tag(cgsched_options *changes, const Job *job, const char *key,
                       const char *value) {
    _cleanup_free_ char *tag = xasprintf("%s=%s", key, value);
    bool is_first = !cgsched_options_has(changes, "tag");
    for (const char *const *old = cgsched_record_strings(job->task, "tags");
         is_first && old && *old; old++)
        if (strncmp(*old, tag, strlen(key) + 1) != 0)
            cgsched_options_set(changes, "tag", *old);
    cgsched_options_set(changes, "tag", tag);
}

static const struct {
    const char *name;
    const char *key; /* the scheduler's option, or a tag's key */
    bool is_tag;
    int (*change)(cgsched_options *changes, const Job *job, const char *value, Error *error);
} settings[] = {
    {"TimeLimit", .change = change_time},
    {"JobName", .key = "name"},
    {"Name", .key = "name"},
    {"Partition", .key = "queue"},
    {"Nice", .change = change_nice},
    {"StartTime", .change = change_begin},
    {"EligibleTime", .change = change_begin},
    {"MinMemoryNode", .change = change_memory},
    {"ArrayTaskThrottle", .change = change_throttle},
    {"Comment", .key = "comment", .is_tag = true},
    {"Account", .key = "account", .is_tag = true},
    {"QOS", .key = "qos", .is_tag = true},
};

static int add_change(cgsched_options *changes, const Job *job, const char *word, Error *error) {
    size_t length = strcspn(word, "+-=");
    const char *equals = word + length + (word[length] && word[length] != '=');
    /* "TimeLimit+=30" is the same as "TimeLimit=+30". */
    _cleanup_free_ char *name = xasprintf("%.*s", (int)length, word);
    _cleanup_free_ char *value = *equals == '='
                                     ? xasprintf("%.*s%s", (int)(equals - word - (ptrdiff_t)length),
                                                 word + length, equals + 1)
                                     : NULL;
    for (size_t i = 0; value && i < ELEMENTSOF(settings); i++) {
        if (!is_keyword(name, settings[i].name, 3))
            continue;
        if (word[length] != '=' && settings[i].change != change_time)
            return error_set(error, ERROR_INVALID, "%s: only TimeLimit takes += and -=", word);
        int r = settings[i].change ? settings[i].change(changes, job, value, error) : 0;
        if (settings[i].is_tag)
            change_tag(changes, job, settings[i].key, value);
        else if (settings[i].key)
            cgsched_options_set(changes, settings[i].key, value);
        if (r < 0)
            error_prefix(error, "%s: ", settings[i].name);
        return r;
    }

    _cleanup_buffer_ Buffer known = {0};
    for (size_t i = 0; i < ELEMENTSOF(settings); i++)
        buffer_printf(&known, "%s%s", i > 0 ? ", " : "", settings[i].name);
    return error_set(error, ERROR_NOT_SUPPORTED,
                     "Update of this parameter is not supported: %s\nthere are %s", word,
                     buffer_string(&known));
}

static int update_alike(const SlurmCall *call, char **words, const Job *job, const Ids *tasks,
                        Error *error) {
    _cleanup_options_ cgsched_options *request = xoptions(NULL), *changes = xoptions(NULL);
    for (; *words; words++) {
        int r = add_change(changes, job, *words, error);
        if (r < 0)
            return r;
    }
    cgsched_options_set_options(request, "changes", changes);
    return job_change(call, cgsched_set, request, tasks, error);
}

static bool are_alike(const Job *a, const Job *b) {
    return (a->state == JOB_PENDING) == (b->state == JOB_PENDING) && job_settings_match(a, b);
}

/* A change that an array's running elements refuse is still made to its pending ones. Returns 1 if
 * there is no such job, or it has ended. */
static int update_job(const SlurmCall *call, const char *id, char **words, Error *error) {
    _cleanup_(job_filter_clear) JobFilter filter = {.states = JOB_STATES_UNFINISHED};
    _cleanup_job_list_ JobList list = {0};
    int r = job_filter_add_ids(&filter, call, id, error);
    if (r < 0 || (r = job_filter_load(&filter, call, 0, NULL, &list, error)) < 0)
        return r;
    if (list.jobs.n == 0) {
        fprintf(stderr, "%s for job %s\n",
                filter.tasks.n > 0 ? "Job has already finished" : INVALID_JOB_ID, id);
        return 1;
    }

    const Job *jobs = list.jobs.items;
    int failure = 0;
    for (size_t first = 0, end; first < list.jobs.n; first = end) {
        _cleanup_ids_ Ids tasks = {0};
        for (end = first; end < list.jobs.n && are_alike(&jobs[first], &jobs[end]); end++)
            ids_add(&tasks, jobs[end].id);
        r = update_alike(call, words, &jobs[first], &tasks, failure ? &(Error){0} : error);
        failure = failure ?: MIN(r, 0);
    }
    return failure;
}

/* Moves the ids of "JobId=7,8" or "job 7,8" from `words` to a list of strings. */
static void take_ids(char **words, Buffer *ids) {
    char **kept = words;
    for (; *words; words++) {
        _cleanup_free_ char *key = xasprintf("%.*s", (int)strcspn(*words, "="), *words);
        const char *equals = strchr(*words, '=');
        if (strcasecmp(key, "JobId") != 0 && strcasecmp(key, "Job") != 0)
            *kept++ = *words;
        else if (equals || words[1])
            job_id_split(equals ? equals + 1 : *++words, ids);
    }
    *kept = NULL;
}

int scontrol_update(const SlurmCall *call, char **words, Error *error) {
    _cleanup_buffer_ Buffer ids = {0};
    take_ids(words, &ids);
    if (ids.size == 0)
        return error_set(
            error, ERROR_NOT_SUPPORTED,
            "only jobs can be updated: give JobId=ID\nto drain the node: cgsched drain");

    int code = EXIT_SUCCESS;
    STRING_LIST_FOREACH (id, string_list_of(&ids)) {
        int r = update_job(call, id, words, error);
        if (r < 0)
            return r;
        code |= r;
    }
    return code;
}
