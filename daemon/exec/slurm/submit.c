#include "daemon/exec/slurm/submit.h"

#include <ctype.h>
#include <stdio.h>

#include "base/log.h"
#include "daemon/exec/slurm/cluster.h"
#include "daemon/exec/slurm/command.h"
#include "daemon/exec/slurm/job.h"
#include "daemon/exec/slurm/options.h"
#include "daemon/exec/slurm/query.h"
#include "daemon/exec/slurm/script.h"

/* A sweep's tasks arrive over several turns of the loop, as their folders and inputs get ready. */
#define GATHER_QUIET (30 * USEC_PER_MSEC)
#define GATHER_MOST USEC_PER_SEC
/* An array waits longer for tasks that are known to be on their way. */
#define GATHER_MOST_FOR_STAGING (5 * USEC_PER_SEC)
#define DEFAULT_ARRAY_SIZE 1000
/* Slurm sends the whole script to a node for each index. */
#define SCRIPT_BYTES ((size_t)2 << 20)
#define LONGEST_LABEL 32

typedef VECTOR(SlurmJob *) Jobs;

/* After these errors of sbatch, Slurm certainly does not have the job. */
static const char *const full_phrases[] = {"MaxSubmit", "GrpSubmit", NULL};
static const char *const unreachable_phrases[] = {"connect failure", "Rate limit exceeded", NULL};
/* After these, Slurm may have the job, or may yet get it. client.sh kills sbatch when it says
 * "and retrying". */
static const char *const retrying_phrases[] = {"and retrying", "temporarily unavailable", NULL};
static const char *const silent_phrases[] = {
    "Unable to contact", "timed out", "Zero Bytes",    "standby mode",       "Connection re",
    "authentication",    "Munge",     "Communication", "Unexpected message", NULL};

void submit_gather(Cluster *cluster) {
    usec_t now = clock_now(CLOCK_MONOTONIC);
    if (now >= cluster->submit_at)
        cluster->gather_since = now;
    cluster->submit_at =
        MAX(cluster->submit_at, MIN(now + GATHER_QUIET, cluster->gather_since + GATHER_MOST));
    cluster_wake(cluster);
}

static bool awaits_staging(const Cluster *cluster, const SlurmJob *first, usec_t now) {
    return now < cluster->gather_since + GATHER_MOST_FOR_STAGING &&
           runner_is_staging(cluster->slurm->executor.runner, first->attempt->task->spec);
}

static bool is_ready(const SlurmJob *job) {
    return job->phase == JOB_QUEUED && !job->attempt->paused && job->stop == STOP_NONE;
}

static int compare_jobs(const void *a, const void *b) {
    return CMP((*(SlurmJob *const *)a)->ticket, (*(SlurmJob *const *)b)->ticket);
}

static void find_alike(Cluster *cluster, const SlurmJob *first, Jobs *jobs) {
    LIST_FOREACH (job, &cluster->jobs, SlurmJob, link)
        if (is_ready(job) && job->attempt->task->spec == first->attempt->task->spec)
            VECTOR_PUSH(jobs, job);
    if (jobs->n > 1)
        qsort(jobs->items, jobs->n, sizeof(SlurmJob *), compare_jobs);
}

static size_t count_fitting(const Cluster *cluster, const Jobs *jobs) {
    size_t n = 1, bytes = jobs->items[0]->text.size;
    for (; n < MIN(jobs->n, cluster->window); n++) {
        bytes += jobs->items[n]->text.size;
        if (jobs->items[n]->ticket - jobs->items[0]->ticket >= cluster->array_size ||
            bytes > SCRIPT_BYTES)
            break;
    }
    return n;
}

static void add_indices(const Jobs *jobs, Buffer *arguments) {
    _cleanup_buffer_ Buffer text = {0};
    for (size_t i = 0; i < jobs->n; i++) {
        uint64_t first = jobs->items[i]->ticket - jobs->items[0]->ticket, last = first;
        for (; i + 1 < jobs->n && jobs->items[i + 1]->ticket == jobs->items[i]->ticket + 1; i++)
            last++;
        buffer_printf(&text, "%s%" PRIu64, first > 0 ? "," : "", first);
        if (last > first)
            buffer_printf(&text, "-%" PRIu64, last);
    }
    must(buffer_status(&text));
    string_list_printf(arguments, "--array=%s", buffer_string(&text));
}

/* The task's name comes first, for those who read squeue. */
static void add_name(const Jobs *jobs, Buffer *arguments) {
    const SlurmJob *job = jobs->items[0];
    const char *name = job->attempt->task->spec->name ?: "";
    buffer_puts(arguments, "--job-name=");
    for (size_t i = 0; name[i] && i < LONGEST_LABEL; i++)
        buffer_putc(arguments, isalnum((unsigned char)name[i]) || name[i] == '-' ? name[i] : '_');
    string_list_printf(arguments, "%s" JOB_NAME_TAG TICKET_FORMAT "%s", *name ? "." : "",
                       job->ticket, jobs->n > 1 ? "+" : "");
}

/* Our flags come last, so that they override the user's. If the user's last flag lacks its
 * value, it swallows only --ignore-pbs. */
static void add_arguments(const Jobs *jobs, Buffer *arguments) {
    static const char *const fixed[] = {
        "--ignore-pbs",      "--parsable",         "--no-requeue",     "--export=ALL",
        "--input=/dev/null", "--output=/dev/null", "--error=/dev/null"};
    const SlurmJob *first = jobs->items[0];
    sbatch_add_options(first->attempt->task->spec, arguments);
    for (size_t i = 0; i < ELEMENTSOF(fixed); i++)
        string_list_add(arguments, fixed[i]);
    string_list_printf(arguments, "--chdir=%s", buffer_string(&first->folder));
    add_name(jobs, arguments);
    if (jobs->n > 1)
        add_indices(jobs, arguments);
}

/* The answer is "ID" or "ID;CLUSTER" on a line; a wrapper of sbatch may print more. Returns 0
 * if there is none. */
static unsigned long find_job_id(const char *output) {
    for (const char *line = output; *line; line += strcspn(line, "\n"), line += *line == '\n') {
        char *end;
        unsigned long id = strtoul(line, &end, 10);
        if (isdigit((unsigned char)*line) && id <= UINT32_MAX && strchr(";\n", *end))
            return id;
    }
    return 0;
}

static void on_accepted(Cluster *cluster, unsigned long number) {
    LIST_FOREACH (job, &cluster->jobs, SlurmJob, link) {
        if (job->phase != JOB_SUBMITTING)
            continue;
        char id[JOB_ID_SIZE];
        snprintf(id, sizeof(id), cluster->n_offered > 1 ? "%u_%u" : "%u", (unsigned)number,
                 (unsigned)(job->ticket - cluster->first_ticket));
        job->in_touch = true;
        job_set_submitted(job, id);
    }
    cluster->window = MAX(cluster->window, cluster->n_offered * 2);
    cluster->full_wait = 0;
    text_replace(&cluster->full, NULL);
    query_soon(cluster, false);
}

static void move_offered(Cluster *cluster, JobPhase phase) {
    LIST_FOREACH (job, &cluster->jobs, SlurmJob, link)
        if (job->phase == JOB_SUBMITTING)
            job->phase = phase;
    if (phase == JOB_UNSURE)
        query_soon(cluster, true);
}

static void back_off(Cluster *cluster) {
    cluster->full_wait =
        MIN(MAX(cluster->full_wait * 2, USEC_PER_SEC), cluster->slurm->config.settings->slurm_poll);
    cluster->submit_at = clock_now(CLOCK_MONOTONIC) + cluster->full_wait;
}

static void on_full(Cluster *cluster, const char *complaint, JobPhase phase) {
    cluster->window = MAX(cluster->n_offered / 2, 1);
    text_replace(&cluster->full, complaint);
    if (cluster->n_offered == 1)
        back_off(cluster);
    move_offered(cluster, phase);
}

/* Nothing more is submitted until a query gets through. */
static void on_outage(Cluster *cluster, const char *complaint, JobPhase phase) {
    if (text_replace(&cluster->outage, complaint))
        log_warning("sbatch failed for user %u: %s", cluster->credentials.uid, complaint);
    back_off(cluster);
    move_offered(cluster, phase);
    query_soon(cluster, false);
}

static void on_refused(Cluster *cluster, const char *complaint) {
    _cleanup_free_ char *message = xasprintf("Slurm did not take it: %s", complaint);
    LIST_FOREACH (job, &cluster->jobs, SlurmJob, link)
        if (job->phase == JOB_SUBMITTING)
            job_end(job, &(Outcome){.reason = REASON_START, .exit_code = -1}, message, NULL);
}

static void on_submitted(void *userdata, const ChildResult *result) {
    Cluster *cluster = userdata;
    const char *errors = buffer_string(&result->errors);
    unsigned long id = find_job_id(buffer_string(&result->output));
    _cleanup_free_ char *complaint = command_complaint(result);
    bool too_large = cluster->n_offered > 1 &&
                     (strstr(errors, "Invalid job array") || strstr(errors, "too long"));
    cluster->submitter = NULL;
    cluster_wake(cluster);

    if (id > 0)
        on_accepted(cluster, id);
    else if (too_large || text_mentions(errors, full_phrases))
        on_full(cluster, complaint, JOB_QUEUED);
    else if (text_mentions(errors, retrying_phrases))
        on_full(cluster, "it holds as many jobs as it may", JOB_UNSURE);
    else if (text_mentions(errors, unreachable_phrases))
        on_outage(cluster, complaint, JOB_QUEUED);
    else if (result->exit_code > 128 || !*errors || text_mentions(errors, silent_phrases))
        on_outage(cluster, complaint, JOB_UNSURE);
    else
        on_refused(cluster, complaint);
}

static void submit(Cluster *cluster, const Jobs *jobs) {
    _cleanup_buffer_ Buffer arguments = {0}, script = {0};
    const SlurmJob *first = jobs->items[0];
    add_arguments(jobs, &arguments);
    script_begin(&script, cluster->folder, job_environment(first));
    script_add_input(&script, first->attempt->task->spec);
    script_add_sweep(&script, &task_batch(first->attempt->task)->sweep);
    script_add_jobs(&script, jobs->items, jobs->n);
    if (arguments.failed || script.failed)
        out_of_memory();

    for (size_t i = 0; i < jobs->n; i++)
        jobs->items[i]->phase = JOB_SUBMITTING;
    cluster->first_ticket = first->ticket;
    cluster->n_offered = jobs->n;
    const Command command = {"submit", string_list_of(&arguments), first, &script, on_submitted};
    command_start(cluster, &command, &cluster->submitter);
}

static uint64_t read_setting(const char *settings, const char *name, uint64_t fallback) {
    const char *line = strstr(settings, name), *equals = line ? strchr(line, '=') : NULL;
    return equals ? strtoull(equals + 1, NULL, 10) : fallback;
}

/* If scontrol failed, so will sbatch, which says why. */
static void on_settings(void *userdata, const ChildResult *result) {
    Cluster *cluster = userdata;
    const char *settings = buffer_string(&result->output);
    cluster->submitter = NULL;
    cluster->array_size = MAX(read_setting(settings, "\nMaxArraySize ", DEFAULT_ARRAY_SIZE), 1);
    cluster->window = MAX(read_setting(settings, "max_array_tasks", cluster->window), 1);
    cluster_wake(cluster);
}

static void ask_settings(Cluster *cluster, const SlurmJob *job) {
    static const char words[] = "show\0config";
    const Command command = {"scontrol", {words, sizeof(words)}, job, NULL, on_settings};
    command_start(cluster, &command, &cluster->submitter);
}

/* Nothing is submitted while a job is JOB_UNSURE, as the query that looks for it waits for every
 * sbatch. */
usec_t submit_advance(Cluster *cluster, usec_t now) {
    SlurmJob *first = NULL;
    LIST_FOREACH (job, &cluster->jobs, SlurmJob, link) {
        if (job->phase == JOB_UNSURE)
            return USEC_INFINITY;
        if (!first && is_ready(job))
            first = job;
    }
    if (!first || cluster->submitter || cluster->outage)
        return USEC_INFINITY;
    if (now >= cluster->submit_at && awaits_staging(cluster, first, now))
        cluster->submit_at = now + GATHER_QUIET;
    if (now < cluster->submit_at)
        return cluster->submit_at;

    _cleanup_vector_ Jobs jobs = {0};
    find_alike(cluster, first, &jobs);
    assert(jobs.n > 0);
    if (jobs.n > 1 && cluster->array_size == 0)
        ask_settings(cluster, first);
    else {
        jobs.n = count_fitting(cluster, &jobs);
        submit(cluster, &jobs);
    }
    return USEC_INFINITY;
}
