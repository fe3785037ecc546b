/* --dependency. Where they can, Slurm's types become plain edges, which tell a task where a failure
 * began. The others, and alternatives, become conditions of "when" and "when-any". */
#include "base/text.h"
#include "cli/output/format.h"
#include "cli/slurm/job-id.h"
#include "cli/slurm/job-request.h"
#include "cli/slurm/values.h"

typedef enum DependencyType {
    AFTER_START,
    AFTER_OK,
    AFTER_NOT_OK,
    AFTER_ANY,
    AFTER_CORRESPONDING,
} DependencyType;

static const char *const type_names[] = {"after",    "afterok",   "afternotok",
                                         "afterany", "aftercorr", NULL};

/* A dependency on one job. */
typedef struct Condition {
    DependencyType type;
    Ids tasks;
    int64_t minutes; /* the delay, for AFTER_START */
} Condition;

typedef struct Dependency {
    VECTOR(Condition) conditions;
    bool needs_any; /* one condition is enough */
    bool is_singleton;
} Dependency;

static void dependency_clear(Dependency *dependency) {
    for (size_t i = 0; i < dependency->conditions.n; i++)
        ids_clear(&dependency->conditions.items[i].tasks);
    VECTOR_CLEAR(&dependency->conditions);
}

/* `job` is "ID" or "ID+MINUTES". */
static int add_condition(Dependency *dependency, const SlurmCall *call, DependencyType type,
                         char *job, Error *error) {
    char *plus = strchr(job, '+');
    int64_t minutes = 0;
    if (plus && (type != AFTER_START || parse_integer(plus + 1, &minutes, NULL) < 0 || minutes < 0))
        return error_set(error, ERROR_FAILED, "--dependency: '%s' is not a job id", job);
    if (plus)
        *plus = '\0';
    VECTOR_PUSH(&dependency->conditions, (Condition){.type = type, .minutes = minutes});
    int r = job_id_resolve(
        call, job, &dependency->conditions.items[dependency->conditions.n - 1].tasks, error);
    if (r == -ENOENT || r == -EINVAL)
        return error_set(error, ERROR_FAILED, "--dependency: there is no job '%s'", job);
    return r;
}

static int parse_dependency(Dependency *dependency, const SlurmCall *call, const char *text,
                            Error *error) {
    dependency->needs_any = strchr(text, '?');
    if (dependency->needs_any &&
        (strchr(text, ',') || strcasestr(text, "singleton") || strcasestr(text, "aftercorr")))
        return error_set(error, ERROR_NOT_SUPPORTED,
                         "--dependency: '?' cannot be mixed with ',', singleton or aftercorr");

    int type = AFTER_ANY;
    ITEM_FOREACH (item, text, ",?") {
        if (strcasecmp(item, "singleton") == 0) {
            dependency->is_singleton = true;
            continue;
        }
        /* A bare id continues the list before it, or else means afterany. */
        char *jobs = item;
        if (*item < '0' || *item > '9') {
            const char *name = strsep(&jobs, ":");
            for (type = 0; type_names[type] && strcasecmp(type_names[type], name) != 0;)
                type++;
            if (!type_names[type] || !jobs)
                return error_set(error, ERROR_FAILED,
                                 "--dependency: '%s' is not singleton, or one of after, afterok, "
                                 "afternotok, afterany and aftercorr with :ID",
                                 name);
        }
        for (char *job; (job = strsep(&jobs, ":"));) {
            int r = add_condition(dependency, call, (DependencyType)type, job, error);
            if (r < 0)
                return r;
        }
    }
    return 0;
}

static int add_namesake(const cgsched_record *task, void *userdata) {
    JobRequest *job = userdata;
    if (streq_or_null(cgsched_record_string(task, "name"), job->name))
        cgsched_options_set_ids(job->options, "after-any",
                                &(cgsched_range){task_id(task), task_id(task)}, 1);
    return 0;
}

static int add_singleton(JobRequest *job, const SlurmCall *call, Error *error) {
    _cleanup_options_ cgsched_options *selection = xoptions(NULL);
    cgsched_options_set(selection, "name", job->name);
    cgsched_options_set(selection, "state", UNFINISHED_STATES);
    cgsched_options_set_int(selection, "owner", geteuid());
    cgsched_options_set_strings(selection, "fields", (char *[]){"id", "name", NULL});
    return slurm_check(call, cgsched_list_each(call->client, selection, add_namesake, job), error);
}

/* The scheduler pairs tasks by position and Slurm by index, so the indexes must be the same. */
static int check_same_indexes(const SlurmCall *call, const Condition *condition, Error *error) {
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    _cleanup_record_ cgsched_record *reply = NULL;
    options_add_ids(request, "ids", &condition->tasks);
    cgsched_options_set_int(request, "limit", 1);
    cgsched_options_set(request, "fields", "array");
    int r = slurm_check(call, cgsched_list(call->client, request, &reply), error);
    if (r < 0)
        return r;

    _cleanup_ids_ Ids theirs = {0}, ours = {0};
    const char *other = cgsched_record_string(cgsched_record_at(reply, "tasks", 0), "array");
    if (slurm_parse_indexes(other ?: "", &theirs, &(uint64_t){0}, NULL) < 0 ||
        slurm_parse_indexes(slurm_value(call, "array") ?: "", &ours, &(uint64_t){0}, NULL) < 0 ||
        theirs.n != ours.n || memcmp(theirs.ranges, ours.ranges, ours.n * sizeof(IdRange)) != 0)
        return error_set(error, ERROR_NOT_SUPPORTED,
                         "--dependency: aftercorr needs two arrays with the same indexes");
    return 0;
}

static void add_when(JobRequest *job, const char *key, const Condition *condition) {
    static const char *const tests[] = {[AFTER_START] = "started",
                                        [AFTER_OK] = "done",
                                        [AFTER_NOT_OK] = "not-done",
                                        [AFTER_ANY] = "ended"};
    _cleanup_buffer_ Buffer text = {0};
    assert(condition->type < ELEMENTSOF(tests));
    buffer_printf(&text, "%s:", tests[condition->type]);
    ids_format(&condition->tasks, 0, &text);
    if (condition->minutes > 0)
        buffer_printf(&text, "+%" PRId64 "m", condition->minutes);
    must(buffer_status(&text));
    cgsched_options_set(job->options, key, buffer_string(&text));
}

int job_request_add_dependencies(JobRequest *job, const SlurmCall *call, Error *error) {
    static const char *const keys[] = {
        [AFTER_OK] = "after", [AFTER_ANY] = "after-any", [AFTER_CORRESPONDING] = "after-each"};
    const char *text = slurm_value(call, "dependency") ?: "";
    if (streq(text, "0")) /* Slurm's word for none */
        return 0;
    _cleanup_(dependency_clear) Dependency dependency = {0};
    int r = parse_dependency(&dependency, call, text, error);
    if (r < 0 || (dependency.is_singleton && (r = add_singleton(job, call, error)) < 0))
        return r;

    for (size_t i = 0; i < dependency.conditions.n; i++) {
        const Condition *condition = &dependency.conditions.items[i];
        if (condition->type == AFTER_CORRESPONDING &&
            (r = check_same_indexes(call, condition, error)) < 0)
            return r;
        if (keys[condition->type] && !dependency.needs_any)
            options_add_ids(job->options, keys[condition->type], &condition->tasks);
        else
            add_when(job, dependency.needs_any ? "when-any" : "when", condition);
    }
    return 0;
}
