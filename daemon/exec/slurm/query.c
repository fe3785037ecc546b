#include "daemon/exec/slurm/query.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/log.h"
#include "daemon/exec/slurm/cluster.h"
#include "daemon/exec/slurm/command.h"
#include "daemon/exec/slurm/end.h"
#include "daemon/exec/slurm/job-status.h"
#include "daemon/exec/slurm/job.h"
#include "daemon/exec/slurm/options.h"

#define SHORTEST_INTERVAL (250 * USEC_PER_MSEC)
#define INTERVAL_FOR_EACH_JOB (5 * USEC_PER_MSEC)
#define SHORTEST_PROBE_INTERVAL (100 * USEC_PER_MSEC)
#define LONGEST_PROBE_INTERVAL USEC_PER_SEC
/* How long a record that a node has written may take to show here. */
#define RECORD_DELAY (3 * USEC_PER_SEC)

static usec_t longest_interval(const Cluster *cluster) {
    return cluster->slurm->config.settings->slurm_poll;
}

static bool is_in_slurm(const SlurmJob *job) {
    return job->phase == JOB_UNSURE || job->phase == JOB_SUBMITTED;
}

void query_soon(Cluster *cluster, bool urgent) {
    usec_t interval = 0;
    if (!urgent)
        LIST_FOREACH (job, &cluster->jobs, SlurmJob, link)
            interval += is_in_slurm(job) ? INTERVAL_FOR_EACH_JOB : 0;
    interval = MIN(MAX(interval, SHORTEST_INTERVAL), longest_interval(cluster));
    if (cluster->query_interval == 0 || interval < cluster->query_interval)
        cluster->query_interval = interval;
    cluster->changed = true;
    cluster_wake(cluster);
}

/* Opening the folder, unlike stat(), makes NFS ask its server. */
static void probe_folder(void *userdata) {
    Cluster *cluster = userdata;
    _cleanup_close_ int fd = open(cluster->folder, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    struct stat status;
    if (fd >= 0 && fstat(fd, &status) == 0)
        cluster->probed_time = status.st_mtim;
}

static void on_probed(void *userdata) {
    Cluster *cluster = userdata;
    cluster->probing = false;
    if (memcmp(&cluster->folder_time, &cluster->probed_time, sizeof(struct timespec)) != 0 &&
        !cluster->outage)
        query_soon(cluster, false);
    cluster->folder_time = cluster->probed_time;
    cluster_wake(cluster);
}

static void probe(void *userdata) {
    Cluster *cluster = userdata;
    Slurm *slurm = cluster->slurm;
    if (!slurm->prober && workers_new(slurm->config.loop, 1, &slurm->prober, NULL) < 0)
        return;
    cluster->probing = true;
    workers_run(slurm->prober, probe_folder, on_probed, cluster);
}

static void schedule_probe(Cluster *cluster, usec_t now) {
    usec_t wait = MAX(cluster->query_interval / 8, SHORTEST_PROBE_INTERVAL);
    if (!cluster->probing && !timer_is_started(&cluster->probe_timer))
        timer_start(&cluster->probe_timer, cluster->slurm->config.loop,
                    now + MIN(wait, LONGEST_PROBE_INTERVAL), probe, cluster);
}

/* A node's clock need not agree with ours. */
static usec_t plausible_time(const SlurmJob *job, usec_t time) {
    usec_t earliest = task_batch(job->attempt->task)->submitted_at;
    return time == 0 ? 0 : MIN(MAX(time, earliest), clock_now(CLOCK_REALTIME));
}

static bool note_live(SlurmJob *job) {
    const JobStatus *job_status = &job->job_status;
    bool leaving = job_status->ended_at > 0 || streq(job_status->state, "COMPLETING");
    bool changed = TAKE(job->leaving, leaving) != leaving;
    job->in_touch = true;
    job->requeued = job->attempt->running && job_status_is_queued(job_status);
    /* Signals for a job that was still pending after they came are dropped, or they would kill
     * it as it starts. */
    if (!job->newly_signalled && job_status_is_queued(job_status))
        job->signals = job->main_signals = 0;
    text_replace(&job->reason, job_status->reason);
    if (job->attempt->running || job_status->started_at == 0)
        return changed;

    Instant started = {.realtime = plausible_time(job, job_status->started_at)};
    usec_t age = saturating_sub(clock_now(CLOCK_REALTIME), started.realtime);
    started.monotonic = saturating_sub(clock_now(CLOCK_MONOTONIC), age);
    runner_report_running(job->cluster->slurm->executor.runner, job->attempt, &started, NULL);
    return true;
}

/* Whether to wait longer for the job's end record, which a network folder may show late. */
static bool awaits_record(SlurmJob *job) {
    const JobStatus *job_status = &job->job_status;
    usec_t now = clock_now(CLOCK_MONOTONIC);
    if (job_status->ended_at > 0 || job->attempt->stop != STOP_NONE ||
        (job_status->state && !streq(job_status->state, "COMPLETED")))
        return false;
    if (job->record_deadline == 0)
        job->record_deadline = now + RECORD_DELAY;
    return now < job->record_deadline;
}

static void conclude(SlurmJob *job) {
    _cleanup_buffer_ Buffer message = {0};
    Outcome outcome;
    job_status_judge(&job->job_status, sbatch_time_limit(job->attempt->task->spec), job->in_touch,
                     job->cluster->folder, &outcome, &message);
    outcome.started_at = plausible_time(job, outcome.started_at);
    outcome.ended_at = plausible_time(job, outcome.ended_at);
    job->cluster->submit_at = 0; /* there may be room again */
    job_end(job, &outcome, message.size > 0 ? message.data : NULL, job->job_status.killed);
}

static void note_unsubmitted(SlurmJob *job) {
    Runner *runner = job->cluster->slurm->executor.runner;
    Attempt *attempt = job->attempt;
    job->phase = JOB_QUEUED;
    if (job->text.size > 0)
        return;
    job_free(job);
    runner_report_unstarted(runner, attempt);
}

/* Returns whether the job has moved on. */
static bool note_job_status(SlurmJob *job) {
    const JobStatus *job_status = &job->job_status;
    if (!job_status->id && !*job->id) {
        note_unsubmitted(job);
        return true;
    }

    job_set_submitted(job, job_status->id);
    if (job_status->node)
        text_replace(&job->node, job_status->node);
    if (job_status_is_live(job_status))
        return note_live(job);
    if (!awaits_record(job))
        conclude(job);
    return true;
}

static void note_outage(Cluster *cluster, const ChildResult *result) {
    _cleanup_free_ char *complaint = command_complaint(result);
    if (text_replace(&cluster->outage, complaint))
        log_warning("squeue failed for user %u: %s", cluster->credentials.uid, complaint);
    LIST_FOREACH (job, &cluster->jobs, SlurmJob, link)
        job->in_touch = false;
}

static void note_answer(Cluster *cluster, const ChildResult *result) {
    _cleanup_buffer_ Buffer output = {0};
    buffer_append(&output, result->output.data, result->output.size);
    must(buffer_status(&output));
    LIST_FOREACH (job, &cluster->jobs, SlurmJob, link)
        job->job_status = (JobStatus){0};
    job_statuses_read(cluster, &output);

    bool is_back = text_replace(&cluster->outage, NULL), changed = is_back;
    LIST_FOREACH (job, &cluster->jobs, SlurmJob, link) {
        if (is_back)
            job->order_at = 0;
        if (TAKE(job->asked, false))
            changed |= note_job_status(job);
    }
    if (changed)
        query_soon(cluster, false);
}

static void on_queried(void *userdata, const ChildResult *result) {
    Cluster *cluster = userdata;
    cluster->querier = NULL;
    cluster->queried_at = clock_now(CLOCK_MONOTONIC);
    if (!cluster->changed)
        cluster->query_interval = MIN(cluster->query_interval * 2, longest_interval(cluster));
    if (result->exit_code == 0 && result->output.size > 0)
        note_answer(cluster, result);
    else
        note_outage(cluster, result);
    cluster_wake(cluster);
}

static void on_forgotten(void *userdata, _unused_ const ChildResult *result) {
    Cluster *cluster = userdata;
    cluster->querier = NULL;
    cluster_wake(cluster);
}

static void start_query(Cluster *cluster, const SlurmJob *env_job) {
    _cleanup_buffer_ Buffer arguments = {0}, tickets = TAKE(cluster->forgotten, (Buffer){0});
    bool unsure = false;
    LIST_FOREACH (job, &cluster->jobs, SlurmJob, link) {
        job->asked = is_in_slurm(job);
        job->newly_signalled = false;
        unsure |= job->phase == JOB_UNSURE;
    }
    cluster->changed = false;
    string_list_printf(&arguments, "%u", cluster->credentials.uid);
    must(buffer_status(&arguments));

    Command command = {unsure ? "find" : "query", string_list_of(&arguments), env_job, &tickets,
                       on_queried};
    if (!env_job)
        command = (Command){.verb = "forget", .input = &tickets, .done = on_forgotten};
    command_start(cluster, &command, &cluster->querier);
}

void query_close(Cluster *cluster) {
    Child *child = NULL;
    if (cluster->forgotten.size > 0)
        command_start(cluster, &(Command){.verb = "forget", .input = &cluster->forgotten}, &child);
    child_abandon(child);
}

/* The job whose environment is likeliest to find Slurm; NULL if there is nothing to ask. */
static const SlurmJob *find_env_job(const Cluster *cluster) {
    const SlurmJob *env_job = NULL;
    LIST_FOREACH (job, &cluster->jobs, SlurmJob, link) {
        if (is_in_slurm(job))
            return job;
        if (job->phase == JOB_QUEUED && cluster->outage)
            env_job = job;
    }
    return env_job;
}

usec_t query_advance(Cluster *cluster, usec_t now) {
    const SlurmJob *env_job = find_env_job(cluster);
    if (env_job)
        schedule_probe(cluster, now);
    if (cluster->querier || (!env_job && cluster->forgotten.size == 0))
        return USEC_INFINITY;

    usec_t due = cluster->queried_at + cluster->query_interval;
    if (now < due)
        return due;
    start_query(cluster, env_job);
    return USEC_INFINITY;
}
