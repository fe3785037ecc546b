#include "cli/slurm/job.h"

#include "base/text.h"
#include "cli/output/format.h"
#include "cli/slurm/machine.h"
#include "cli/slurm/values.h"

const char *const job_state_names[JOB_STATE_COUNT] = {
    "COMPLETING", "PENDING", "RUNNING",   "SUSPENDED", "COMPLETED",    "CANCELLED",
    "FAILED",     "TIMEOUT", "NODE_FAIL", "PREEMPTED", "OUT_OF_MEMORY"};
const char *const job_state_codes[JOB_STATE_COUNT] = {"CG", "PD", "R",  "S",  "CD", "CA",
                                                      "F",  "TO", "NF", "PR", "OOM"};

int job_parse_states(const char *text, unsigned *ret, Error *error) {
    /* Slurm's other states, which no job here is ever in. */
    static const char *const others[] = {
        "BF", "BOOT_FAIL",   "CF", "CONFIGURING",  "DL", "DEADLINE",  "RD", "RESV_DEL_HOLD",
        "RF", "REQUEUE_FED", "RH", "REQUEUE_HOLD", "RQ", "REQUEUED",  "RS", "RESIZING",
        "RV", "REVOKED",     "SE", "SPECIAL_EXIT", "SI", "SIGNALING", "SO", "STAGE_OUT",
        "ST", "STOPPED"};
    *ret = 0;
    ITEM_FOREACH (name, text, ",") {
        unsigned found = strcasecmp(name, "all") == 0 ? JOB_STATES_ALL : 0;
        for (JobState state = 0; state < JOB_STATE_COUNT; state++)
            if (strcasecmp(name, job_state_names[state]) == 0 ||
                strcasecmp(name, job_state_codes[state]) == 0)
                found = 1U << state;
        bool is_known = found != 0;
        for (size_t i = 0; i < ELEMENTSOF(others); i++)
            is_known |= strcasecmp(name, others[i]) == 0;
        if (!is_known)
            return error_set(error, ERROR_INVALID, "Invalid job state specified: %s", name);
        *ret |= found;
    }
    return 0;
}

const char *job_tag(const Job *job, const char *key) {
    const char *value = NULL;
    for (const char *const *tag = cgsched_record_strings(job->task, "tags"); tag && *tag; tag++) {
        const char *rest = startswith(*tag, key);
        value = rest && *rest == '=' ? rest + 1 : value;
    }
    return value;
}

const char *job_name(const Job *job) {
    const char *const *argv = cgsched_record_strings(job->task, "argv");
    return cgsched_record_string(job->task, "name") ?: argv && *argv ? basename(*argv) : "task";
}

time_t job_time(const Job *job, const char *key) {
    return (time_t)cgsched_record_double(job->task, key, 0);
}

uint64_t job_limit(const Job *job, const char *key) {
    return whole_units(cgsched_record_double(cgsched_record_child(job->task, "limits"), key, 0));
}

/* The difference of two whole seconds, so that it agrees with the start and end that are shown. */
uint64_t job_elapsed(const Job *job) {
    time_t start = job_time(job, "started_at"), end = job_time(job, "ended_at") ?: time(NULL);
    return start > 0 && end > start ? (uint64_t)(end - start) : 0;
}

static bool tags_match(const Job *a, const Job *b) {
    const char *const *mine = cgsched_record_strings(a->task, "tags");
    const char *const *theirs = cgsched_record_strings(b->task, "tags");
    for (; *mine || *theirs; mine++, theirs++)
        if (!streq_or_null(*mine, *theirs))
            return false;
    return true;
}

bool job_settings_match(const Job *a, const Job *b) {
    static const char *const limits[] = {"time", "memory", "cpus", "gpus"};
    if (a->task == b->task)
        return true;
    for (size_t i = 0; i < ELEMENTSOF(limits); i++)
        if (job_limit(a, limits[i]) != job_limit(b, limits[i]))
            return false;
    return streq(job_name(a), job_name(b)) && job_time(a, "begin") == job_time(b, "begin") &&
           streq_or_null(cgsched_record_string(a->task, "queue"),
                         cgsched_record_string(b->task, "queue")) &&
           cgsched_record_int(a->task, "priority", 0) ==
               cgsched_record_int(b->task, "priority", 0) &&
           tags_match(a, b);
}

/* `scontrol update` lifts a throttle by setting the largest. */
int64_t job_throttle(const Job *job) {
    int64_t most = cgsched_record_int(job->task, "max_running", 0);
    return most == INT32_MAX ? 0 : most;
}

bool job_has_batch_step(const Job *job) {
    return streq_or_null(job_tag(job, "slurm"), "sbatch") && job_time(job, "started_at") > 0;
}

static void describe_end(Job *job) {
    static const struct {
        JobState state;
        const char *reason;
    } ends[REASON_COUNT] = {
        [REASON_EXIT] = {JOB_FAILED, "NonZeroExitCode"},
        [REASON_SIGNAL] = {JOB_FAILED, "JobLaunchFailure"},
        [REASON_START] = {JOB_FAILED, "JobLaunchFailure"},
        [REASON_TIMEOUT] = {JOB_TIMEOUT, "TimeLimit"},
        [REASON_OOM] = {JOB_OUT_OF_MEMORY, "OutOfMemory"},
        [REASON_DEPENDENCY] = {JOB_CANCELLED, "DependencyNeverSatisfied"},
        [REASON_SKIPPED] = {JOB_CANCELLED, "DependencyNeverSatisfied"},
        [REASON_LOST] = {JOB_NODE_FAIL, "NodeDown"},
        [REASON_PREEMPTED] = {JOB_PREEMPTED, "None"},
    };
    Reason reason = task_reason(job->task);
    State state = task_state(job->task);
    job->state = state == STATE_DONE     ? JOB_COMPLETED
                 : state == STATE_FAILED ? JOB_FAILED
                                         : JOB_CANCELLED;
    if (state != STATE_DONE && ends[reason].reason) {
        job->state = ends[reason].state;
        job->reason = ends[reason].reason;
    }
}

Job job_from_task(const cgsched_record *task) {
    Job job = {.task = task,
               .id = task_id(task),
               .array_id = job_array_id(task),
               .index = (uint64_t)cgsched_record_int(task, "index", 0),
               .state = JOB_PENDING,
               .reason = "None"};
    State state = task_state(task);
    const char *const *locked = cgsched_record_strings(task, "locked");
    if (state_has_ended(state))
        describe_end(&job);
    else if (state == STATE_CANCELLING)
        job.state = JOB_COMPLETING;
    else if (job_time(&job, "started_at") > 0)
        job.state = state == STATE_PAUSED || cgsched_record_flag(task, "suspended") ? JOB_SUSPENDED
                                                                                    : JOB_RUNNING;
    else if (state == STATE_PAUSED)
        job.reason = locked && text_index(locked, "hold") >= 0 ? "JobHeldAdmin" : "JobHeldUser";
    else if (state == STATE_WAITING)
        job.reason = job_time(&job, "begin") >= time(NULL) ? "BeginTime" : "Dependency";
    else
        job.reason = "Resources";
    return job;
}
