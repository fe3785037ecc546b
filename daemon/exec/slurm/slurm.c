/* The Slurm executor's operations. state.h describes the files that do the work. */

#include "daemon/exec/slurm/slurm.h"

#include <stdio.h>
#include <sys/random.h>

#include "daemon/exec/slurm/cluster.h"
#include "daemon/exec/slurm/control.h"
#include "daemon/exec/slurm/job.h"
#include "daemon/exec/slurm/options.h"
#include "daemon/exec/slurm/query.h"
#include "daemon/exec/slurm/script.h"
#include "daemon/exec/slurm/submit.h"

#define TURNED_OFF "this scheduler sends no task to Slurm, as its settings say 'slurm = no'"

static Slurm *slurm_of(Executor *executor) {
    return container_of(executor, Slurm, executor);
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

static int check(Executor *executor, const Spec *spec, Error *error) {
    if (!slurm_of(executor)->config.settings->slurm)
        return error_set(error, ERROR_NOT_SUPPORTED, TURNED_OFF "\nrun the task with --on local");
    return sbatch_check(spec, error);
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
    if (!slurm_of(executor)->config.settings->slurm) { /* it was queued before that was set */
        job_end(job, &(Outcome){.reason = REASON_START, .exit_code = -1}, TURNED_OFF, NULL);
        return;
    }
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
    /* An earlier daemon may have died between storing a stop and carrying it out. */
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
        cluster_forget_ticket(job->cluster, job->ticket);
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
    job_describe(job, &ret->detail);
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
    slurm->advance = cluster_advance;
    list_init(&slurm->clusters);
    *ret = &slurm->executor;
    return 0;
}
