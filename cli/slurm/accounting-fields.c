/* The fields of sacct. Some belong to a job's own row, and some to that of its batch step. */
#include "cli/output/format.h"
#include "cli/slurm/job-fields.h"
#include "cli/slurm/machine.h"
#include "cli/slurm/values.h"

char accounting_unit;

/* Whoever cancelled it last; the owner's own cancel is on record only with a message. */
static int64_t canceller(const Job *job) {
    int64_t uid = cgsched_record_int(job->task, "uid", 0);
    const cgsched_record *entry;
    for (size_t i = 0; (entry = cgsched_record_at(job->task, "audit", i)); i++)
        if (streq_or_null(cgsched_record_string(entry, "action"), "cancel"))
            uid = cgsched_record_int(entry, "uid", uid);
    return uid;
}

/* A job that is being stopped may yet be requeued, so it counts as running. */
static void print_state(const void *row, _unused_ const char *argument, Buffer *out) {
    const Job *job = row;
    bool was_stopped = job->state == JOB_TIMEOUT ||
                       (job->state == JOB_FAILED && cgsched_record_int(job->task, "signal", 0) > 0);
    buffer_puts(out, job_state_names[job->state == JOB_COMPLETING        ? JOB_RUNNING
                                     : job->is_batch_step && was_stopped ? JOB_CANCELLED
                                                                         : job->state]);
    if (job->state == JOB_CANCELLED && !job->is_batch_step &&
        task_reason(job->task) == REASON_CANCEL)
        buffer_printf(out, " by %" PRId64, canceller(job));
}

/* How a job that was stopped took it is told only of its step. */
static void print_exit_code(const void *row, _unused_ const char *argument, Buffer *out) {
    const Job *job = row;
    if (!job->is_batch_step && (job->state == JOB_CANCELLED || job->state == JOB_TIMEOUT))
        buffer_puts(out, "0:0");
    else
        print_job_exit_code(job, NULL, out);
}

static void print_reason(const void *row, _unused_ const char *argument, Buffer *out) {
    const Job *job = row;
    buffer_puts(out, job_time(job, "started_at") > 0 ? "None" : job->reason);
}

static void append_seconds(uint64_t seconds, const char *is_raw, Buffer *out) {
    if (is_raw)
        buffer_printf(out, "%" PRIu64, seconds);
    else
        buffer_puts(out, slurm_format_time(seconds).text);
}

static void print_elapsed(const void *row, const char *is_raw, Buffer *out) {
    append_seconds(job_elapsed(row), is_raw, out);
}

static void print_cpu_time(const void *row, const char *is_raw, Buffer *out) {
    append_seconds(job_elapsed(row) * job_limit(row, "cpus"), is_raw, out);
}

static void print_waited(const void *row, _unused_ const char *argument, Buffer *out) {
    time_t until = job_time(row, "started_at") ?: job_time(row, "ended_at") ?: time(NULL);
    append_seconds(
        (uint64_t)MAX(until - MAX(job_time(row, "submitted_at"), job_time(row, "begin")), 0), NULL,
        out);
}

/* Under an hour it is MM:SS.mmm. */
static void print_cpu_used(const void *row, _unused_ const char *argument, Buffer *out) {
    uint64_t ms =
        (uint64_t)(cgsched_record_double(((const Job *)row)->task, "cpu_seconds", 0) * 1000);
    if (ms > 0 && ms < UINT64_C(3600000))
        buffer_printf(out, "%02d:%02d.%03d", (int)(ms / 60000), (int)(ms / 1000 % 60),
                      (int)(ms % 1000));
    else
        append_seconds(ms / 1000, NULL, out);
}

static void print_time_limit(const void *row, const char *in_minutes, Buffer *out) {
    uint64_t limit = job_limit(row, "time");
    if (limit == 0)
        buffer_puts(out, "UNLIMITED");
    else
        append_seconds(in_minutes ? DIV_ROUND_UP(limit, 60) : limit, in_minutes, out);
}

/* As Slurm does, this goes to a larger unit only while the number has halves at most. */
static void append_size(uint64_t bytes, char least_unit, Buffer *out) {
    static const char units[] = "KMGTP";
    const char *unit = strchr(units, accounting_unit ?: least_unit);
    double number = (double)bytes / (double)(UINT64_C(1) << 10 * (unit - units + 1));
    for (; !accounting_unit && unit[1] && number >= 1024 && (uint64_t)number % 512 == 0; unit++)
        number /= 1024;
    buffer_printf(out, "%.*f%c", number > (double)(uint64_t)number ? 2 : 0, number, *unit);
}

static void print_memory(const void *row, _unused_ const char *argument, Buffer *out) {
    if (job_limit(row, "memory") > 0)
        append_size(job_limit(row, "memory"), 'M', out);
}

static void print_measured(const void *row, const char *key, Buffer *out) {
    const Job *job = row;
    int64_t bytes = cgsched_record_int(job->task, key, -1);
    if (bytes < 0 && streq(key, "needed_memory"))
        bytes = cgsched_record_int(job->task, "peak_memory", -1);
    /* A task that is no batch job has only one row. */
    if (bytes >= 0 && (job->is_batch_step || !job_has_batch_step(job)))
        append_size((uint64_t)bytes / 1024 * 1024, 'K', out);
}

static void print_allocated(const void *row, _unused_ const char *argument, Buffer *out) {
    if (job_time(row, "started_at") > 0)
        print_job_resources(row, "sorted", out);
}

static void print_start(const void *row, _unused_ const char *argument, Buffer *out) {
    const Job *job = row;
    buffer_puts(out, slurm_format_moment(job_time(job, "started_at"),
                                         job_has_ended(job) ? "None" : "Unknown")
                         .text);
}

static void print_submit(const void *row, _unused_ const char *argument, Buffer *out) {
    print_job_moment(row, ((const Job *)row)->is_batch_step ? "started_at" : "submitted_at", out);
}

static void print_step_tasks(const void *row, _unused_ const char *argument, Buffer *out) {
    buffer_puts(out, ((const Job *)row)->is_batch_step ? "1" : "");
}

/* Defines a printer that leaves the row of a step empty. */
#define DEFINE_FOR_JOB(name, printer)                                                              \
    static void name(const void *row, const char *argument, Buffer *out) {                         \
        if (!((const Job *)row)->is_batch_step)                                                    \
            printer(row, argument, out);                                                           \
    }
DEFINE_FOR_JOB(own_group, print_job_group)
DEFINE_FOR_JOB(own_key, print_job_key)
DEFINE_FOR_JOB(own_memory, print_memory)
DEFINE_FOR_JOB(own_priority, print_job_priority)
DEFINE_FOR_JOB(own_reason, print_reason)
DEFINE_FOR_JOB(own_resources, print_job_resources)
DEFINE_FOR_JOB(own_tag, print_job_tag)
DEFINE_FOR_JOB(own_time_limit, print_time_limit)
DEFINE_FOR_JOB(own_user, print_job_user)

#define FIELD(name_, width_, ...)                                                                  \
    { .name = (name_), .width = (width_), __VA_ARGS__ }
#define EMPTY(name_, width_) FIELD(name_, width_, .print = NULL)

/* A shortened name finds the first that it fits. */
// clang-format off
const Field accounting_fields[] = {
    FIELD("Account", 10, .print = print_job_tag, .argument = "account"),
    EMPTY("AdminComment", 15),
    FIELD("AllocCPUS", 10, .print = print_job_limit, .argument = "cpus"),
    FIELD("AllocNodes", 10, .if_empty = "1"),
    FIELD("AllocTRES", 10, .print = print_allocated),
    EMPTY("AveCPU", 10),
    EMPTY("AveDiskRead", 14),
    EMPTY("AveDiskWrite", 14),
    EMPTY("AveRSS", 10),
    EMPTY("AveVMSize", 10),
    FIELD("Cluster", 10, .if_empty = CLUSTER_NAME),
    FIELD("Comment", 14, .print = own_tag, .argument = "comment"),
    FIELD("Constraints", 19, .print = own_tag, .argument = "constraint"),
    EMPTY("ConsumedEnergy", 14),
    FIELD("CPUTime", 10, .print = print_cpu_time),
    FIELD("CPUTimeRAW", 10, .print = print_cpu_time, .argument = "raw"),
    EMPTY("DerivedExitCode", 18),
    FIELD("Elapsed", 10, .print = print_elapsed),
    FIELD("ElapsedRaw", 10, .print = print_elapsed, .argument = "raw"),
    FIELD("Eligible", 19, .print = print_job_eligible, .if_empty = "Unknown"),
    FIELD("End", 19, .print = print_job_moment, .argument = "ended_at", .if_empty = "Unknown"),
    FIELD("ExitCode", 8, .print = print_exit_code),
    EMPTY("Flags", 19),
    FIELD("GID", 6, .print = own_group, .argument = "number"),
    FIELD("Group", 9, .print = own_group),
    FIELD("JobID", -12, .print = print_job_id),
    FIELD("JobIDRaw", -12, .print = print_job_raw_id),
    FIELD("JobName", 10, .print = print_job_name, .keys = {"argv"}),
    FIELD("MaxDiskRead", 12, .print = print_measured, .argument = "read_bytes",
          .keys = {"read_bytes"}),
    FIELD("MaxDiskWrite", 12, .print = print_measured, .argument = "written_bytes",
          .keys = {"written_bytes"}),
    EMPTY("MaxPages", 8),
    FIELD("MaxRSS", 10, .print = print_measured, .argument = "needed_memory",
          .keys = {"needed_memory", "peak_memory"}),
    EMPTY("MaxRSSNode", 10),
    EMPTY("MaxRSSTask", 10),
    EMPTY("MaxVMSize", 10),
    EMPTY("MinCPU", 10),
    FIELD("NCPUS", 10, .print = print_job_limit, .argument = "cpus"),
    FIELD("NNodes", 8, .if_empty = "1"),
    FIELD("NodeList", 15, .print = print_job_node, .if_empty = "None assigned"),
    FIELD("NTasks", 8, .print = print_step_tasks),
    FIELD("Partition", 10, .print = own_key, .argument = "queue"),
    FIELD("Planned", 10, .print = print_waited),
    FIELD("Priority", 10, .print = own_priority, .keys = {"priority"}),
    FIELD("QOS", 10, .print = own_tag, .argument = "qos"),
    FIELD("Reason", 22, .print = own_reason),
    FIELD("ReqCPUS", 8, .print = print_job_limit, .argument = "cpus"),
    FIELD("ReqMem", 10, .print = own_memory),
    FIELD("ReqNodes", 8, .if_empty = "1"),
    FIELD("ReqTRES", 10, .print = own_resources, .argument = "sorted"),
    FIELD("Reservation", 20, .print = own_tag, .argument = "reservation"),
    FIELD("Reserved", 10, .print = print_waited),
    FIELD("Restarts", 8, .print = print_job_restarts),
    FIELD("Start", 19, .print = print_start),
    FIELD("State", 10, .print = print_state, .keys = {"audit"}),
    FIELD("Submit", 19, .print = print_submit),
    EMPTY("SubmitLine", 20),
    EMPTY("Suspended", 10),
    EMPTY("SystemCPU", 10),
    FIELD("Timelimit", 10, .print = own_time_limit),
    FIELD("TimelimitRaw", 10, .print = own_time_limit, .argument = "minutes"),
    FIELD("TotalCPU", 10, .print = print_cpu_used, .keys = {"cpu_seconds"}),
    EMPTY("TRESUsageInAve", 14),
    EMPTY("TRESUsageInMax", 14),
    EMPTY("TRESUsageInTot", 14),
    FIELD("UID", 6, .print = own_key, .argument = "uid"),
    FIELD("User", 9, .print = own_user),
    EMPTY("UserCPU", 10),
    FIELD("WCKey", 10, .print = own_tag, .argument = "wckey"),
    FIELD("WorkDir", 20, .print = own_key, .argument = "cwd", .keys = {"cwd"}),
    {0},
};
// clang-format on
