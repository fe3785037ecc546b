/* The Slurm executor's operations. private.h maps the files that do the work. */

#include <search.h>
#include <stdio.h>
#include <sys/random.h>

#include "daemon/exec/slurm/private.h"

static Slurm *slurm_of(Executor *executor) {
    return container_of(executor, Slurm, executor);
}

bool text_replace(char **string, const char *text) {
    if (*string && text ? streq(*string, text) : *string == text)
        return false;
    free(*string);
    *string = text ? xstrdup(text) : NULL;
    return true;
}

static void cluster_free(Cluster *cluster) {
    LIST_FOREACH (job, &cluster->jobs, SlurmJob, link)
        job_free(job);
    child_abandon(cluster->submitter);
    child_abandon(cluster->querier);
    child_abandon(cluster->orderer);
    query_close(cluster);
    timer_stop(&cluster->timer);
    timer_stop(&cluster->probe_timer);
    list_remove(&cluster->link);
    buffer_clear(&cluster->address);
    buffer_clear(&cluster->forgotten);
    free(cluster->credentials.groups);
    free(cluster->folder);
    free(cluster->outage);
    free(cluster->full);
    free(cluster);
}

static void cluster_advance(void *userdata) {
    Cluster *cluster = userdata;
    usec_t now = clock_now(CLOCK_MONOTONIC), next = control_advance(cluster, now);
    usec_t next_submit = submit_advance(cluster, now);
    usec_t next_query = query_advance(cluster, now);

    bool busy = cluster->submitter || cluster->querier || cluster->orderer || cluster->probing;
    if (!busy && list_is_empty(&cluster->jobs) && cluster->forgotten.size == 0)
        cluster_free(cluster);
    else if (!timer_is_started(&cluster->timer))
        timer_start(&cluster->timer, cluster->slurm->config.loop,
                    MIN(next, MIN(next_submit, next_query)), cluster_advance, cluster);
}

void cluster_wake(Cluster *cluster) {
    timer_start(&cluster->timer, cluster->slurm->config.loop, 0, cluster_advance, cluster);
}

static void find_address(StringList environment, Buffer *address) {
    static const char *const names[] = {
        "SLURM_CONF=", "SLURM_CONF_SERVER=", "SLURM_CLUSTERS=", "SBATCH_CLUSTERS="};
    for (size_t i = 0; i < ELEMENTSOF(names); i++)
        STRING_LIST_FOREACH (variable, environment)
            if (startswith(variable, names[i]))
                buffer_printf(address, "%s\n", variable);
    must(buffer_status(address));
}

static Cluster *cluster_for(Slurm *slurm, const Batch *batch) {
    _cleanup_buffer_ Buffer address = {0};
    find_address(string_list_of(&batch->environment->list), &address);
    LIST_FOREACH (cluster, &slurm->clusters, Cluster, link)
        if (cluster->credentials.uid == batch->credentials.uid &&
            streq(buffer_string(&cluster->address), buffer_string(&address)))
            return cluster;

    Cluster *cluster = xnew(Cluster);
    *cluster = (Cluster){
        .slurm = slurm,
        .credentials = {.uid = batch->credentials.uid, .gid = batch->credentials.gid},
        .address = TAKE(address, (Buffer){0}),
        .folder = xasprintf("%s/%u/slurm", slurm->config.data_folder, batch->owner->uid),
        .window = SIZE_MAX,
    };
    Credentials *credentials = &cluster->credentials;
    credentials->groups = xcalloc(batch->credentials.n_groups + 1, sizeof(gid_t));
    for (; credentials->n_groups < batch->credentials.n_groups; credentials->n_groups++)
        credentials->groups[credentials->n_groups] =
            batch->credentials.groups[credentials->n_groups];
    list_init(&cluster->jobs);
    list_append(&slurm->clusters, &cluster->link);
    return cluster;
}

static int compare_tickets(const void *a, const void *b) {
    return CMP(*(const uint64_t *)a, *(const uint64_t *)b);
}

SlurmJob *job_find(Slurm *slurm, uint64_t ticket) {
    SlurmJob **node = tfind(&ticket, &slurm->jobs, compare_tickets);
    return node ? *node : NULL;
}

static SlurmJob *job_new(Slurm *slurm, Attempt *attempt, JobPhase phase) {
    SlurmJob *job = attempt->executor_data = xnew(SlurmJob);
    job->ticket = dict_get_uint(&attempt->handle, "ticket", 0);
    job->attempt = attempt;
    job->cluster = cluster_for(slurm, task_batch(attempt->task));
    job->phase = phase;
    list_append(&job->cluster->jobs, &job->link);
    if (!tsearch(job, &slurm->jobs, compare_tickets))
        out_of_memory();
    return job;
}

void job_free(SlurmJob *job) {
    job->attempt->executor_data = NULL;
    tdelete(job, &job->cluster->slurm->jobs, compare_tickets);
    list_remove(&job->link);
    buffer_clear(&job->text);
    buffer_clear(&job->folder);
    free(job->node);
    free(job->reason);
    free(job->order_error);
    free(job);
}

void job_store(SlurmJob *job) {
    Dict *handle = &job->attempt->handle;
    dict_clear(handle);
    dict_add_uint(handle, "ticket", job->ticket);
    dict_add_text(handle, "job", job->id);
    dict_add_bool(handle, "held", job->held);
    dict_add_bool(handle, "frozen", job->frozen);
    must(dict_status(handle));
    runner_report_handle(job->cluster->slurm->executor.runner, job->attempt);
}

void job_set_submitted(SlurmJob *job, const char *id) {
    job->phase = JOB_SUBMITTED;
    job->attempt->start_sent = true;
    buffer_clear(&job->text);
    buffer_clear(&job->folder);
    if (id && !streq(id, job->id)) {
        snprintf(job->id, sizeof(job->id), "%s", id);
        job_store(job);
    }
}

static void describe_job(const SlurmJob *job, Dict *detail) {
    dict_add_text(detail, "slurm_job_id", *job->id ? job->id : NULL);
    dict_add_text(detail, "node", job->node);
}

static void describe_killed(const char *lines, Dict *detail, Buffer *message) {
    _cleanup_buffer_ Buffer names = {0};
    _cleanup_free_ char *copy = xstrdup(lines);
    buffer_puts(message, "killed what it left running: ");
    for (char *rest = copy, *name; (name = strsep(&rest, "\n")) && rest;) {
        buffer_printf(message, "%s%s", names.size > 0 ? ", " : "", name);
        string_list_add(&names, name);
    }
    buffer_puts(message, " (--linger gives more time)");
    dict_add_list(detail, "killed", string_list_of(&names));
}

void job_end(SlurmJob *job, const Outcome *outcome, const char *message, const char *killed) {
    _cleanup_dict_ Dict detail = {0};
    _cleanup_buffer_ Buffer remark = {0};
    describe_job(job, &detail);
    if (killed)
        describe_killed(killed, &detail, &remark);
    message = message ?: remark.data;
    job->phase = JOB_ENDED;
    runner_report_ended(job->cluster->slurm->executor.runner, job->attempt,
                        &(Ending){.outcome = *outcome, .message = message, .detail = &detail});
}

static int check(_unused_ Executor *executor, const Dict *options, Error *error) {
    return sbatch_check(options, error);
}

/* Tickets count on from a random number, so that no two daemons give out the same. An attempt that
 * was found unstarted keeps its own, in case its first sbatch does arrive after all. */
static void prepare(Executor *executor, Attempt *attempt) {
    Slurm *slurm = slurm_of(executor);
    if (dict_has(&attempt->handle, "ticket"))
        return;
    if (slurm->next_ticket == 0) {
        uint64_t random = 0;
        if (getrandom(&random, sizeof(random), GRND_NONBLOCK) < 0)
            random = clock_now(CLOCK_REALTIME) << 12;
        slurm->next_ticket = (random >> 2) + 1;
    }
    dict_add_uint(&attempt->handle, "ticket", slurm->next_ticket++);
    must(dict_status(&attempt->handle));
}

/* check() does not see the submitter's environment. */
static int check_environment(StringList environment, Error *error) {
    STRING_LIST_FOREACH (variable, environment) {
        const char *value = startswith(variable, "SBATCH_SIGNAL=");
        if (value)
            return sbatch_check_signal(value, error);
    }
    return 0;
}

static void start(Executor *executor, Attempt *attempt, const StartRequest *start_request) {
    SlurmJob *job = job_new(slurm_of(executor), attempt, JOB_QUEUED);
    Error error;
    if (check_environment(job_environment(job), &error) < 0) {
        _cleanup_free_ char *message = xasprintf("SBATCH_SIGNAL is set: %s", error.message);
        job_end(job, &(Outcome){.reason = REASON_START, .exit_code = -1}, message, NULL);
        return;
    }
    script_describe_job(job, start_request);
    buffer_puts(&job->folder, start_request->cwd);
    must(buffer_status(&job->folder));
    submit_gather(job->cluster);
}

static void adopt(Executor *executor, Attempt *attempt) {
    SlurmJob *job = job_new(slurm_of(executor), attempt, JOB_UNSURE);
    snprintf(job->id, sizeof(job->id), "%s", dict_get_string(&attempt->handle, "job") ?: "");
    job->held = dict_get_bool(&attempt->handle, "held");
    job->frozen = dict_get_bool(&attempt->handle, "frozen");
    attempt->start_sent = *job->id != '\0';
    /* An earlier daemon may have died between storing a wish and carrying it out. */
    if (attempt->stop > STOP_SOFT && !attempt->deferred)
        control_request(job, attempt->stop == STOP_KILL ? EFFECT_KILL : EFFECT_TERMINATE);
    query_soon(job->cluster, true);
}

static void control(_unused_ Executor *executor, Attempt *attempt, unsigned effects) {
    if (attempt->executor_data)
        control_request(attempt->executor_data, effects);
}

static void release(_unused_ Executor *executor, Attempt *attempt) {
    SlurmJob *job = attempt->executor_data;
    if (!job)
        return;
    if (*job->id)
        query_forget(job->cluster, job->ticket);
    cluster_wake(job->cluster);
    job_free(job);
}

/* Returns NULL for a job that simply runs. */
static char *explain(const SlurmJob *job) {
    const Cluster *cluster = job->cluster;
    if (job->order_error)
        return xasprintf("Slurm did not do as asked, and will be asked again: %s",
                         job->order_error);
    if (cluster->outage)
        return xasprintf("waits for Slurm to answer: %s", cluster->outage);
    if (job->phase == JOB_UNSURE)
        return xstrdup("Slurm is being asked what became of it");
    if (job->phase == JOB_QUEUED && job->attempt->paused)
        return NULL;
    if (job->phase < JOB_SUBMITTED && cluster->full)
        return xasprintf("waits for room in Slurm's queue: %s", cluster->full);
    if (job->phase < JOB_SUBMITTED)
        return xstrdup("is being handed to Slurm");
    if (job->requeued)
        return xstrdup("was interrupted and requeued in Slurm, where it will not run again");
    if (job->leaving)
        return xstrdup("has ended, and Slurm is clearing up");
    if (job->attempt->running)
        return NULL;
    return job->reason ? xasprintf("pending in Slurm: %s", job->reason)
                       : xstrdup("pending in Slurm");
}

static void inspect(_unused_ Executor *executor, const Attempt *attempt, _unused_ bool measure,
                    Inspection *ret) {
    const SlurmJob *job = attempt->executor_data;
    if (!job)
        return;
    _cleanup_free_ char *message = explain(job);
    describe_job(job, &ret->detail);
    dict_add_text(&ret->detail, "message", message);
}

static void slurm_free(Executor *executor) {
    Slurm *slurm = slurm_of(executor);
    workers_free(slurm->prober);
    LIST_DRAIN (cluster, &slurm->clusters, Cluster, link)
        cluster_free(cluster);
    free(slurm);
}

static const ExecutorOps slurm_ops = {
    .check = check,
    .prepare = prepare,
    .start = start,
    .adopt = adopt,
    .control = control,
    .release = release,
    .inspect = inspect,
    .free = slurm_free,
};

int slurm_new(const SlurmConfig *config, Executor **ret, _unused_ Error *error) {
    Slurm *slurm = xnew(Slurm);
    slurm->executor = (Executor){&slurm_ops, config->runner};
    slurm->config = *config;
    list_init(&slurm->clusters);
    *ret = &slurm->executor;
    return 0;
}
