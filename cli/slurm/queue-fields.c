/* The fields of squeue, which `scontrol show job` uses too. */
#include "cli/slurm/job-fields.h"
#include "cli/slurm/machine.h"
#include "cli/slurm/values.h"

static void print_array_id(const void *row, _unused_ const char *argument, Buffer *out) {
    const Job *job = row;
    buffer_printf(out, "%" PRIu64, job->array_id ?: job->id);
}

static void print_state(const void *row, const char *as_code, Buffer *out) {
    const Job *job = row;
    buffer_puts(out, (as_code ? job_state_codes : job_state_names)[job->state]);
}

static void print_reason(const void *row, _unused_ const char *argument, Buffer *out) {
    buffer_puts(out, ((const Job *)row)->reason);
}

static void print_node_or_reason(const void *row, _unused_ const char *argument, Buffer *out) {
    const Job *job = row;
    if (job->state == JOB_PENDING || job->state == JOB_FAILED || job->state == JOB_TIMEOUT ||
        job->state == JOB_OUT_OF_MEMORY)
        buffer_printf(out, "(%s)", job->reason);
    else
        print_job_node(job, NULL, out);
}

/* With an argument, these three print all of HH:MM:SS. */
static void print_elapsed(const void *row, const char *in_full, Buffer *out) {
    buffer_puts(out,
                (in_full ? slurm_format_time : slurm_format_short_time)(job_elapsed(row)).text);
}

static void print_time_limit(const void *row, const char *in_full, Buffer *out) {
    uint64_t limit = job_limit(row, "time");
    if (limit > 0)
        buffer_puts(out, (in_full ? slurm_format_time : slurm_format_short_time)(limit).text);
}

static void print_time_left(const void *row, _unused_ const char *argument, Buffer *out) {
    uint64_t limit = job_limit(row, "time");
    if (limit > 0)
        buffer_puts(out, slurm_format_short_time(saturating_sub(limit, job_elapsed(row))).text);
}

static time_t start_of(const Job *job) {
    time_t expected =
        job->state == JOB_PENDING ? job_time(job, "expected_start") ?: job_time(job, "begin") : 0;
    return job_time(job, "started_at") ?: job_time(job, "ended_at") ?: expected;
}

static void print_start(const void *row, _unused_ const char *argument, Buffer *out) {
    buffer_puts(out, slurm_format_moment(start_of(row), "").text);
}

static void print_end(const void *row, _unused_ const char *argument, Buffer *out) {
    time_t start = start_of(row), limit = (time_t)job_limit(row, "time");
    buffer_puts(out, slurm_format_moment(job_time(row, "ended_at")
                                             ?: start > 0 && limit > 0 ? start + limit
                                                                       : 0,
                                         "")
                         .text);
}

static void print_memory(const void *row, _unused_ const char *argument, Buffer *out) {
    buffer_puts(out, slurm_format_memory(job_limit(row, "memory")).text);
}

static void print_gpus(const void *row, _unused_ const char *argument, Buffer *out) {
    const Job *job = row;
    const char *model =
        cgsched_record_string(cgsched_record_child(job->task, "limits"), "gpu_model");
    if (job_limit(job, "gpus") > 0)
        buffer_printf(out, "gres:gpu:%s%s%" PRIu64, model ?: "", model ? ":" : "",
                      job_limit(job, "gpus"));
}

static void print_dependency(const void *row, _unused_ const char *argument, Buffer *out) {
    if (startswith(((const Job *)row)->reason, "Dependency"))
        print_job_tag(row, "dependency", out);
}

static void print_nice(const void *row, _unused_ const char *argument, Buffer *out) {
    buffer_printf(out, "%" PRId64, -cgsched_record_int(((const Job *)row)->task, "priority", 0));
}

static void print_wait_status(const void *row, _unused_ const char *argument, Buffer *out) {
    const cgsched_record *task = ((const Job *)row)->task;
    buffer_printf(out, "%" PRId64,
                  cgsched_record_int(task, "signal", 0)
                      ?: cgsched_record_int(task, "exit_code", 0) << 8);
}

static void print_is_batch(const void *row, _unused_ const char *argument, Buffer *out) {
    const char *origin = job_tag(row, "slurm");
    buffer_puts(out, !origin || streq(origin, "sbatch") ? "1" : "0");
}

static void print_file(const void *row, const char *key, Buffer *out) {
    const cgsched_record *task = ((const Job *)row)->task;
    const char *path = cgsched_record_string(task, key),
               *folder = cgsched_record_string(task, "cwd");
    if (!path && streq(key, "error"))
        path = cgsched_record_string(task, "output");
    if (path && *path != '/' && folder)
        buffer_printf(out, "%s/", streq(folder, "/") ? "" : folder);
    buffer_puts(out, path ?: "");
}

#define NONE "(null)"
#define FIELD(name_, letter_, title_, ...)                                                         \
    { .name = (name_), .letter = (letter_), .title = (title_), __VA_ARGS__ }

// clang-format off
const Field queue_fields[] = {
    FIELD("JobArrayID", 'i', "JOBID", .print = print_job_id),
    FIELD("JobID", 'A', "JOBID", .print = print_job_raw_id),
    FIELD("ArrayJobID", 'F', "ARRAY_JOB_ID", .print = print_array_id),
    FIELD("ArrayTaskID", 'K', "ARRAY_TASK_ID", .print = print_job_indexes, .if_empty = "N/A"),
    FIELD("Name", 'j', "NAME", .print = print_job_name, .keys = {"argv"}),
    FIELD("Partition", 'P', "PARTITION", .print = print_job_key, .argument = "queue"),
    FIELD("UserName", 'u', "USER", .print = print_job_user),
    FIELD("UserID", 'U', "UID", .print = print_job_key, .argument = "uid"),
    FIELD("GroupName", 'g', "GROUP", .print = print_job_group),
    FIELD("GroupID", 'G', "GROUP", .print = print_job_group, .argument = "number"),

    FIELD("State", 'T', "STATE", .print = print_state),
    FIELD("StateCompact", 't', "ST", .print = print_state, .argument = "code"),
    FIELD("Reason", 'r', "REASON", .print = print_reason),
    FIELD("ReasonList", 'R', "NODELIST(REASON)", .print = print_node_or_reason),
    FIELD("Dependency", 'E', "DEPENDENCY", .print = print_dependency, .if_empty = NONE),
    FIELD("exit_code", 0, "EXIT_CODE", .print = print_wait_status),
    FIELD("ExitCode", 0, "EXIT_CODE", .print = print_job_exit_code),
    FIELD("RestartCnt", 0, "RESTART_COUNT", .print = print_job_restarts),
    FIELD("Requeue", 0, "REQUEUE", .print = print_job_tag, .argument = "requeue", .if_empty = "1"),
    FIELD("BatchFlag", 0, "BATCH_FLAG", .print = print_is_batch),
    FIELD("Priority", 'p', "PRIORITY", .print = print_job_priority, .keys = {"priority"}),
    FIELD("PriorityLong", 'Q', "PRIORITY", .print = print_job_priority, .keys = {"priority"}),
    FIELD("Nice", 'y', "NICE", .print = print_nice, .keys = {"priority"}),

    FIELD("TimeUsed", 'M', "TIME", .print = print_elapsed, .is_never_cut = true),
    FIELD("TimeUsedFull", 0, "TIME", .print = print_elapsed, .argument = "full"),
    FIELD("TimeLimit", 'l', "TIME_LIMIT", .print = print_time_limit, .if_empty = "UNLIMITED",
          .is_never_cut = true),
    FIELD("TimeLimitFull", 0, "TIME_LIMIT", .print = print_time_limit, .argument = "full",
          .if_empty = "UNLIMITED"),
    FIELD("TimeLeft", 'L', "TIME_LEFT", .print = print_time_left, .if_empty = "UNLIMITED",
          .is_never_cut = true),
    FIELD("SubmitTime", 'V', "SUBMIT_TIME", .print = print_job_moment, .argument = "submitted_at"),
    FIELD("EligibleTime", 0, "ELIGIBLE_TIME", .print = print_job_eligible, .if_empty = "Unknown"),
    FIELD("StartTime", 'S', "START_TIME", .print = print_start, .if_empty = "N/A",
          .keys = {"expected_start"}),
    FIELD("EndTime", 'e', "END_TIME", .print = print_end, .if_empty = "N/A"),
    FIELD("StartTimeFull", 0, "START_TIME", .print = print_start, .if_empty = "Unknown",
          .keys = {"expected_start"}),
    FIELD("EndTimeFull", 0, "END_TIME", .print = print_end, .if_empty = "Unknown"),

    FIELD("NodeList", 'N', "NODELIST", .print = print_job_node),
    FIELD("BatchHost", 'B', "EXEC_HOST", .print = print_job_node, .if_empty = "n/a"),
    FIELD("NumNodes", 'D', "NODES", .if_empty = "1"),
    FIELD("NumCPUs", 'C', "CPUS", .print = print_job_limit, .argument = "cpus"),
    FIELD("MinCPUs", 'c', "MIN_CPUS", .print = print_job_limit, .argument = "cpus"),
    FIELD("NumTasks", 0, "TASKS", .print = print_job_tag, .argument = "ntasks", .if_empty = "1"),
    FIELD("cpus-per-task", 0, "CPUS_PER_TASK", .print = print_job_tag, .argument = "cpus-per-task",
          .if_empty = "1"),
    FIELD("MinMemory", 'm', "MIN_MEMORY", .print = print_memory),
    FIELD("tres-per-node", 'b', "TRES_PER_NODE", .print = print_gpus, .if_empty = "N/A"),
    FIELD("Gres", 0, "TRES_PER_NODE", .print = print_gpus, .if_empty = "N/A"),
    FIELD("tres-alloc", 0, "TRES_ALLOC", .print = print_job_resources),
    FIELD("tres", 0, "TRES_ALLOC", .print = print_job_resources),

    FIELD("Command", 'o', "COMMAND", .print = print_job_command, .if_empty = NONE, .keys = {"argv"}),
    FIELD("WorkDir", 'Z', "WORK_DIR", .print = print_job_key, .argument = "cwd", .keys = {"cwd"}),
    FIELD("StdIn", 0, "STDIN", .print = print_file, .argument = "stdin", .if_empty = "/dev/null",
          .keys = {"cwd", "stdin"}),
    FIELD("StdOut", 0, "STDOUT", .print = print_file, .argument = "output", .keys = {"cwd", "output"}),
    FIELD("StdErr", 0, "STDERR", .print = print_file, .argument = "error",
          .keys = {"cwd", "output", "error"}),

    FIELD("Account", 'a', "ACCOUNT", .print = print_job_tag, .argument = "account", .if_empty = NONE),
    FIELD("Comment", 'k', "COMMENT", .print = print_job_tag, .argument = "comment", .if_empty = NONE),
    FIELD("Feature", 'f', "FEATURES", .print = print_job_tag, .argument = "constraint",
          .if_empty = NONE),
    FIELD("QOS", 'q', "QOS", .print = print_job_tag, .argument = "qos", .if_empty = NONE),
    FIELD("Reservation", 'v', "RESERVATION", .print = print_job_tag, .argument = "reservation",
          .if_empty = NONE),
    FIELD("WCKey", 'w', "WCKEY", .print = print_job_tag, .argument = "wckey", .if_empty = NONE),
    FIELD("Licenses", 'W', "LICENSES", .print = print_job_tag, .argument = "licenses",
          .if_empty = NONE),
    FIELD("Cluster", 0, "CLUSTER", .if_empty = CLUSTER_NAME),
    FIELD("MinTmpDisk", 'd', "MIN_TMP_DISK", .if_empty = "0"),
    FIELD("OverSubscribe", 'h', "OVER_SUBSCRIBE", .if_empty = "OK"),
    FIELD("SchedNodes", 'Y', "SCHEDNODES", .if_empty = NONE),
    FIELD("SCT", 'z', "S:C:T", .if_empty = "*:*:*"),
    FIELD("ReqNodes", 'n', "REQ_NODES", .if_empty = ""),
    FIELD(NULL, 'x', "EXC_NODES", .if_empty = ""),
    {0},
};
// clang-format on
