/* One query for all of a cluster's jobs: squeue, then the records that slurm-job.sh wrote.
 *
 * Queries grow rarer while nothing changes. In between, a thread looks at the time of the folder of
 * records, which costs Slurm nothing and tells of each start and end. */

#include <fcntl.h>
#include <sys/stat.h>

#include "base/log.h"
#include "daemon/exec/slurm-private.h"

#define SHORTEST_INTERVAL (250 * USEC_PER_MSEC)
#define INTERVAL_FOR_EACH_JOB (5 * USEC_PER_MSEC)
#define SHORTEST_PROBE_INTERVAL (100 * USEC_PER_MSEC)
#define LONGEST_PROBE_INTERVAL USEC_PER_SEC
/* How long a record that a node has written may take to show here. */
#define RECORD_DELAY (3 * USEC_PER_SEC)

static usec_t longest_interval(const Cluster *cluster) {
    return cluster->slurm->config.settings->slurm_poll;
}

static bool is_in_slurm(const Job *job) {
    return job->phase == JOB_UNSURE || job->phase == JOB_SUBMITTED;
}

void query_soon(Cluster *cluster, bool urgent) {
    usec_t interval = 0;
    if (!urgent)
        LIST_FOREACH (job, &cluster->jobs, Job, link)
            interval += is_in_slurm(job) ? INTERVAL_FOR_EACH_JOB : 0;
    interval = MIN(MAX(interval, SHORTEST_INTERVAL), longest_interval(cluster));
    if (cluster->query_interval == 0 || interval < cluster->query_interval)
        cluster->query_interval = interval;
    cluster->stirred = true;
    cluster_wake(cluster);
}

void query_forget(Cluster *cluster, uint64_t ticket) {
    buffer_printf(&cluster->forgotten, TICKET_FORMAT "\n", ticket);
    must(buffer_status(&cluster->forgotten));
}

/* Opening it, unlike stat(), makes NFS ask its server. */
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

/* A user's files and job names can say anything, but only of that user's own jobs. */
static Sighting *sighting_for(Cluster *cluster, uint64_t ticket) {
    Job *job = job_find(cluster->slurm, ticket);
    return job && job->cluster == cluster && job->asked ? &job->sighting : NULL;
}

static bool is_job_id(const char *text) {
    size_t size = strspn(text, "0123456789_");
    return size > 0 && size < JOB_ID_SIZE && text[size] == '\0';
}

/* "ID|STATE|STATUS|NODES|REASON|NAME". A reason can hold "|" too, but our names cannot. */
static void read_row(Cluster *cluster, char *row) {
    char *id = strsep(&row, "|"), *state = strsep(&row, "|"), *status = strsep(&row, "|");
    char *node = strsep(&row, "|"), *name = row ? strrchr(row, '|') : NULL;
    if (!name || !is_job_id(id))
        return;
    *name++ = '\0';

    char *dot = strrchr(name, '.'), *index = strchr(id, '_'), *end;
    const char *tag = startswith(dot ? dot + 1 : name, JOB_NAME_TAG);
    if (!tag)
        return;
    uint64_t ticket = strtoull(tag, &end, 16);
    /* What is left of an array whose pending jobs were cancelled is listed without an index. */
    if ((*end == '+') != (index != NULL))
        return;

    Sighting *sighting =
        sighting_for(cluster, ticket + (index ? strtoull(index + 1, NULL, 10) : 0));
    if (!sighting || sighting_is_live(sighting))
        return;
    sighting->id = id;
    sighting->state = state;
    sighting->wait_status = (int)strtol(status, NULL, 10);
    sighting->node = *node ? node : NULL;
    sighting->reason = streq(row, "None") ? NULL : row;
}

static const char *next_word(char **text) {
    return strsep(text, " ") ?: "";
}

static usec_t read_seconds(const char *text) {
    char *end;
    uint64_t whole = strtoull(text, &end, 10), fraction = 0;
    for (usec_t place = USEC_PER_SEC / 10; *end && end[1] >= '0' && end[1] <= '9'; place /= 10)
        fraction += place * (usec_t)(*++end - '0');
    return whole * USEC_PER_SEC + fraction;
}

/* "1m2.5s", as the shell's `times` has it. */
static usec_t read_cpu_time(const char *text) {
    char *end;
    uint64_t minutes = strtoull(text, &end, 10);
    return *end == 'm' ? minutes * 60 * USEC_PER_SEC + read_seconds(end + 1) : 0;
}

static void read_end(Sighting *sighting, char *fields) {
    usec_t at = read_seconds(next_word(&fields));
    const char *how = next_word(&fields), *digits = next_word(&fields);
    int number = (int)(strtoul(digits, NULL, 10) & UINT8_MAX);
    if (!fields) /* it was cut short */
        return;
    sighting->ended_at = at;
    sighting->exit_code = streq(how, "signal") ? -1 : number;
    sighting->signal = streq(how, "signal") ? number : 0;
    sighting->cpu = read_cpu_time(next_word(&fields));
    sighting->cpu += read_cpu_time(next_word(&fields));
}

static void read_record(Cluster *cluster, char *record) {
    uint64_t ticket = strtoull(next_word(&record), NULL, 16);
    const char *kind = next_word(&record);
    Sighting *sighting = sighting_for(cluster, ticket);
    if (!sighting) {
        /* An earlier daemon stored its end, and died. */
        if (!job_find(cluster->slurm, ticket) && streq(kind, "start"))
            query_forget(cluster, ticket);
    } else if (streq(kind, "start")) {
        sighting->started_at = read_seconds(next_word(&record));
        const char *id = next_word(&record);
        if (!sighting->id && is_job_id(id))
            sighting->id = id;
        if (!sighting->node && record && *record)
            sighting->node = record;
    } else if (streq(kind, "fail")) {
        sighting->failed_step = next_word(&record);
        sighting->failed_path = record ?: "";
    } else if (streq(kind, "term"))
        sighting->termed_at = read_seconds(next_word(&record));
    else if (streq(kind, "end"))
        read_end(sighting, record);
}

/* squeue's rows, a NUL, then the records. It is cut up in place. */
static void read_output(Cluster *cluster, Buffer *output) {
    char *rows = output->data, *end = output->data + output->size;
    char *record = rows + strlen(rows) + 1;
    for (char *row; (row = strsep(&rows, "\n"));)
        read_row(cluster, row);
    while (record < end) {
        size_t size = strlen(record) + 1;
        read_record(cluster, record);
        record += size;
    }
}

/* A node's clock need not agree with ours. */
static usec_t plausible_time(const Job *job, usec_t time) {
    usec_t earliest = task_batch(job->attempt->task)->submitted_at;
    return time == 0 ? 0 : MIN(MAX(time, earliest), clock_now(CLOCK_REALTIME));
}

static bool note_live(Job *job) {
    const Sighting *sighting = &job->sighting;
    bool leaving = sighting->ended_at > 0 || streq(sighting->state, "COMPLETING");
    bool changed = TAKE(job->leaving, leaving) != leaving;
    job->in_touch = true;
    text_replace(&job->reason, sighting->reason);
    if (job->attempt->running || sighting->started_at == 0)
        return changed;

    Instant started = {.realtime = plausible_time(job, sighting->started_at)};
    usec_t age = saturating_sub(clock_now(CLOCK_REALTIME), started.realtime);
    started.monotonic = saturating_sub(clock_now(CLOCK_MONOTONIC), age);
    runner_report_running(job->cluster->slurm->executor.runner, job->attempt, &started, NULL);
    return true;
}

static bool awaits_record(Job *job) {
    const Sighting *sighting = &job->sighting;
    usec_t now = clock_now(CLOCK_MONOTONIC);
    if (sighting->ended_at > 0 || job->attempt->stop != STOP_NONE ||
        (sighting->state && !streq(sighting->state, "COMPLETED")))
        return false;
    if (job->doubt_until == 0)
        job->doubt_until = now + RECORD_DELAY;
    return now < job->doubt_until;
}

static void conclude(Job *job) {
    _cleanup_buffer_ Buffer message = {0};
    Outcome outcome;
    sighting_judge(&job->sighting, sbatch_time_limit(&job->attempt->task->spec->options),
                   job->in_touch, job->cluster->folder, &outcome, &message);
    outcome.started_at = plausible_time(job, outcome.started_at);
    outcome.ended_at = plausible_time(job, outcome.ended_at);
    job->cluster->submit_at = 0; /* there may be room again */
    job_end(job, &outcome, message.size > 0 ? message.data : NULL);
}

static void note_unsubmitted(Job *job) {
    Runner *runner = job->cluster->slurm->executor.runner;
    Attempt *attempt = job->attempt;
    job->phase = JOB_QUEUED;
    if (job->text.size > 0)
        return;
    job_free(job);
    runner_report_unstarted(runner, attempt);
}

/* Returns whether the job has moved on. */
static bool note_sighting(Job *job) {
    const Sighting *sighting = &job->sighting;
    if (!sighting->id && !*job->id) {
        note_unsubmitted(job);
        return true;
    }

    job_set_submitted(job, sighting->id);
    if (sighting->node)
        text_replace(&job->node, sighting->node);
    if (sighting_is_live(sighting))
        return note_live(job);
    if (!awaits_record(job))
        conclude(job);
    return true;
}

static void note_outage(Cluster *cluster, const ChildResult *result) {
    _cleanup_free_ char *complaint = command_complaint(result);
    if (text_replace(&cluster->outage, complaint))
        log_warning("squeue failed for user %u: %s", cluster->credentials.uid, complaint);
    LIST_FOREACH (job, &cluster->jobs, Job, link)
        job->in_touch = false;
}

static void note_answer(Cluster *cluster, const ChildResult *result) {
    _cleanup_buffer_ Buffer output = {0};
    buffer_append(&output, result->output.data, result->output.size);
    must(buffer_status(&output));
    LIST_FOREACH (job, &cluster->jobs, Job, link)
        job->sighting = (Sighting){0};
    read_output(cluster, &output);

    bool is_back = text_replace(&cluster->outage, NULL), changed = is_back;
    LIST_FOREACH (job, &cluster->jobs, Job, link) {
        if (is_back)
            job->order_at = 0;
        if (TAKE(job->asked, false))
            changed |= note_sighting(job);
    }
    if (changed)
        query_soon(cluster, false);
}

static void on_queried(void *userdata, const ChildResult *result) {
    Cluster *cluster = userdata;
    cluster->querier = NULL;
    cluster->queried_at = clock_now(CLOCK_MONOTONIC);
    if (!cluster->stirred)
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

static void start_query(Cluster *cluster, const Job *witness) {
    _cleanup_buffer_ Buffer arguments = {0}, tickets = TAKE(cluster->forgotten, (Buffer){0});
    bool unsure = false;
    LIST_FOREACH (job, &cluster->jobs, Job, link) {
        job->asked = is_in_slurm(job);
        unsure |= job->phase == JOB_UNSURE;
    }
    cluster->stirred = false;
    argument_add(&arguments, "%u", cluster->credentials.uid);
    must(buffer_status(&arguments));

    Command command = {unsure ? "find" : "query", string_list_of(&arguments), witness, &tickets,
                       on_queried};
    if (!witness)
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
static const Job *find_witness(const Cluster *cluster) {
    const Job *witness = NULL;
    LIST_FOREACH (job, &cluster->jobs, Job, link) {
        if (is_in_slurm(job))
            return job;
        if (job->phase == JOB_QUEUED && cluster->outage)
            witness = job;
    }
    return witness;
}

usec_t query_advance(Cluster *cluster, usec_t now) {
    const Job *witness = find_witness(cluster);
    if (witness)
        schedule_probe(cluster, now);
    if (cluster->querier || (!witness && cluster->forgotten.size == 0))
        return USEC_INFINITY;

    usec_t due = cluster->queried_at + cluster->query_interval;
    if (now < due)
        return due;
    start_query(cluster, witness);
    return USEC_INFINITY;
}
