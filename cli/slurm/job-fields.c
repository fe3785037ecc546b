#include "cli/slurm/job-fields.h"

#include <grp.h>
#include <pwd.h>

#include "cli/output/format.h"
#include "cli/slurm/machine.h"
#include "cli/slurm/values.h"

void print_job_indexes(const void *row, _unused_ const char *argument, Buffer *out) {
    const Job *job = row;
    int64_t throttle = job_throttle(job);
    if (job->folded.n > 0)
        slurm_format_indexes(&job->folded, out);
    else if (job->array_id > 0)
        buffer_printf(out, "%" PRIu64, job->index);
    if (job->folded.n > 0 && throttle > 0)
        buffer_printf(out, "%%%" PRId64, throttle);
}

void print_job_id(const void *row, _unused_ const char *argument, Buffer *out) {
    const Job *job = row;
    buffer_printf(out, "%" PRIu64 "%s", job->array_id ?: job->id,
                  job->folded.n > 0 ? "_["
                  : job->array_id   ? "_"
                                    : "");
    print_job_indexes(job, NULL, out);
    buffer_puts(out, job->folded.n > 0 ? "]" : job->is_batch_step ? ".batch" : "");
}

void print_job_raw_id(const void *row, _unused_ const char *argument, Buffer *out) {
    const Job *job = row;
    buffer_printf(out, "%" PRIu64 "%s", job->id, job->is_batch_step ? ".batch" : "");
}

void print_job_name(const void *row, _unused_ const char *argument, Buffer *out) {
    const Job *job = row;
    buffer_puts(out, job->is_batch_step ? "batch" : job_name(job));
}

void print_job_tag(const void *row, const char *key, Buffer *out) {
    buffer_puts(out, job_tag(row, key) ?: "");
}

void print_job_key(const void *row, const char *key, Buffer *out) {
    const Job *job = row;
    if (cgsched_record_type(job->task, key) == CGSCHED_INT)
        buffer_printf(out, "%" PRId64, cgsched_record_int(job->task, key, 0));
    else
        buffer_puts(out, cgsched_record_string(job->task, key) ?: "");
}

void print_job_limit(const void *row, const char *key, Buffer *out) {
    buffer_printf(out, "%" PRIu64, job_limit(row, key));
}

void print_job_moment(const void *row, const char *key, Buffer *out) {
    buffer_puts(out, slurm_format_moment(job_time(row, key), "").text);
}

void print_job_eligible(const void *row, _unused_ const char *argument, Buffer *out) {
    const Job *job = row;
    if (!startswith(job->reason, "JobHeld") && !startswith(job->reason, "Dependency"))
        buffer_puts(
            out, slurm_format_moment(MAX(job_time(job, "submitted_at"), job_time(job, "begin")), "")
                     .text);
}

void print_job_user(const void *row, _unused_ const char *argument, Buffer *out) {
    const Job *job = row;
    buffer_puts(out, format_user(cgsched_record_int(job->task, "uid", 0)).text);
}

void print_job_group(const void *row, const char *as_number, Buffer *out) {
    const Job *job = row;
    const struct passwd *user = getpwuid((uid_t)cgsched_record_int(job->task, "uid", 0));
    const struct group *group = user && !as_number ? getgrgid(user->pw_gid) : NULL;
    if (group)
        buffer_puts(out, group->gr_name);
    else if (user)
        buffer_printf(out, "%u", (unsigned)user->pw_gid);
}

void print_job_node(const void *row, _unused_ const char *argument, Buffer *out) {
    if (job_time(row, "started_at") > 0)
        buffer_puts(out, machine_node_name());
}

/* Slurm gives "0:125" for a job that ran out of memory, and "0:53" for one that could not start. */
void print_job_exit_code(const void *row, _unused_ const char *argument, Buffer *out) {
    const Job *job = row;
    int64_t signal = cgsched_record_int(job->task, "signal", 0);
    if (job->state == JOB_OUT_OF_MEMORY)
        buffer_puts(out, "0:125");
    else if (task_reason(job->task) == REASON_START)
        buffer_puts(out, "0:53");
    else
        buffer_printf(out, "%" PRId64 ":%" PRId64,
                      signal ? 0 : cgsched_record_int(job->task, "exit_code", 0), signal);
}

void print_job_restarts(const void *row, _unused_ const char *argument, Buffer *out) {
    const Job *job = row;
    buffer_printf(out, "%" PRId64, cgsched_record_int(job->task, "attempt", 1) - 1);
}

/* With an argument, the names are sorted, as sacct has them. */
void print_job_resources(const void *row, const char *is_sorted, Buffer *out) {
    const Job *job = row;
    uint64_t cpus = job_limit(job, "cpus"), gpus = job_limit(job, "gpus"),
             memory = job_limit(job, "memory");
    if (is_sorted && !job->is_batch_step)
        buffer_printf(out, "billing=%" PRIu64 ",", cpus);
    buffer_printf(out, "cpu=%" PRIu64, cpus);
    if (is_sorted && gpus > 0)
        buffer_printf(out, ",gres/gpu=%" PRIu64, gpus);
    if (memory > 0)
        buffer_printf(out, ",mem=%s", slurm_format_memory(memory).text);
    buffer_puts(out, ",node=1");
    if (!is_sorted)
        buffer_printf(out, ",billing=%" PRIu64, cpus);
    if (!is_sorted && gpus > 0)
        buffer_printf(out, ",gres/gpu=%" PRIu64, gpus);
}

/* Slurm's priorities are never negative, and 0 means held. */
void print_job_priority(const void *row, _unused_ const char *argument, Buffer *out) {
    const Job *job = row;
    int64_t priority = MOST_PRIORITY + 1 + cgsched_record_int(job->task, "priority", 0);
    buffer_printf(out, "%" PRId64, startswith(job->reason, "JobHeld") ? 0 : priority);
}

void print_job_command(const void *row, _unused_ const char *argument, Buffer *out) {
    const Job *job = row;
    const char *const *argv = cgsched_record_strings(job->task, "argv");
    if (streq_or_null(job_tag(job, "slurm"), "sbatch"))
        buffer_puts(out, argv && *argv && **argv == '/' ? *argv : "");
    else if (argv && *argv)
        buffer_puts(out, *argv);
}
