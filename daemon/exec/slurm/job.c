#include "daemon/exec/slurm/job.h"

#include <search.h>
#include <stdio.h>

#include "daemon/exec/slurm/cluster.h"

bool text_replace(char **string, const char *text) {
    if (*string && text ? streq(*string, text) : *string == text)
        return false;
    free(*string);
    *string = text ? xstrdup(text) : NULL;
    return true;
}

static int compare_tickets(const void *a, const void *b) {
    return CMP(*(const uint64_t *)a, *(const uint64_t *)b);
}

SlurmJob *job_find(Slurm *slurm, uint64_t ticket) {
    SlurmJob **node = tfind(&ticket, &slurm->jobs, compare_tickets);
    return node ? *node : NULL;
}

SlurmJob *job_new(Slurm *slurm, Attempt *attempt, JobPhase phase) {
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

void job_describe(const SlurmJob *job, Dict *detail) {
    dict_add_text(detail, "slurm_job_id", *job->id ? job->id : NULL);
    dict_add_text(detail, "node", job->node);
}

static void describe_killed(const char *lines, Dict *detail, Buffer *message) {
    _cleanup_buffer_ Buffer names = {0};
    _cleanup_free_ char *copy = xstrdup(lines);
    for (char *rest = copy, *name; (name = strsep(&rest, "\n")) && rest;)
        string_list_add(&names, name);
    executor_explain_killed(string_list_of(&names), message);
    dict_add_list(detail, "killed", string_list_of(&names));
}

void job_end(SlurmJob *job, const Outcome *outcome, const char *message, const char *killed) {
    _cleanup_dict_ Dict detail = {0};
    _cleanup_buffer_ Buffer remark = {0};
    job_describe(job, &detail);
    if (killed)
        describe_killed(killed, &detail, &remark);
    message = message ?: remark.data;
    job->phase = JOB_ENDED;
    runner_report_ended(job->cluster->slurm->executor.runner, job->attempt,
                        &(Ending){.outcome = *outcome, .message = message, .detail = &detail});
}
