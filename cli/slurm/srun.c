/* `srun`: starts the ranks of a step, in the caller's job or else in a job of its own. */
#include "base/units.h"
#include "cli/args/input.h"
#include "cli/output/message.h"
#include "cli/slurm/allocation.h"
#include "cli/slurm/job-id.h"
#include "cli/slurm/machine.h"
#include "cli/slurm/multi-prog.h"
#include "cli/slurm/step.h"

#define NO_HOOKS "run it from the job's script"

/* The first few are options of any job, which srun reads from other variables. */
static const SlurmOption srun_options[] = {
    SLURM_OPTION("ntasks", 'n', "N", "the number of its ranks", .variable = "NTASKS"),
    SLURM_OPTION("cpus-per-task", 'c', "N", "CPUs for each rank", .variable = "CPUS_PER_TASK"),
    SLURM_OPTION("export", 0, "LIST", "its environment: ALL, NONE, NAME or NAME=VALUE"),
    SLURM_OPTION("ntasks-per-gpu", 0, "N", "ranks for each GPU", .variable = "NTASKS_PER_GPU"),

    SLURM_OPTION("jobid", 0, "ID", "run in this job of yours, or in an element such as 7_3"),
    SLURM_OPTION("overlap", 0, NULL, "share CPUs and GPUs with the job's other steps",
                 .variable = "OVERLAP"),
    SLURM_OPTION("exact", 0, NULL, NULL, .variable = "EXACT"),
    SLURM_OPTION("immediate", 'I', "[SECONDS]",
                 "give up if it cannot start at once, or within that time",
                 .variable = "IMMEDIATE"),
    SLURM_OPTION("output", 'o', "FILE", "the ranks' stdout and stderr; %t is the rank"),
    SLURM_OPTION("error", 'e', "FILE", "their stderr"),
    SLURM_OPTION("input", 'i', "FILE", "their stdin; or none, or the one rank that gets yours"),
    SLURM_OPTION("open-mode", 0, "MODE", "append to those files, or truncate them",
                 .variable = "OPEN_MODE"),
    SLURM_OPTION("label", 'l', NULL, "put the rank before each line", .variable = "LABELIO"),
    SLURM_OPTION("unbuffered", 'u', NULL, "pass output on as soon as it is written",
                 .variable = "UNBUFFEREDIO"),
    SLURM_OPTION("pty", 0, NULL, "give rank 0 a terminal"),
    SLURM_OPTION("multi-prog", 0, NULL, "CMD is a file that gives each rank its command"),
    SLURM_OPTION("kill-on-bad-exit", 'K', "[0|1]", "end all ranks once one has failed",
                 .variable = "KILL_BAD_EXIT"),
    SLURM_OPTION("wait", 'W', "SECONDS", "end all ranks so long after the first has ended",
                 .variable = "WAIT"),
    SLURM_OPTION("preserve-env", 'E', NULL, "leave SLURM_NTASKS as the job has it"),
    SLURM_OPTION("mpi", 0, "TYPE", "pmi2, the default, serves programs built with MPICH; or none",
                 .variable = "MPI_TYPE"),
    SLURM_OPTION("help", 'h', NULL, NULL),

    SLURM_IGNORED("accel-bind", 0, "TYPE"),
    SLURM_IGNORED("bcast", 0, "[PATH]"),
    SLURM_IGNORED("compress", 0, "[TYPE]"),
    SLURM_IGNORED("cpu-bind", 0, "TYPE"),
    SLURM_ALIAS("cpu_bind", 0, "TYPE", "cpu-bind"),
    SLURM_IGNORED("disable-status", 'X', NULL),
    SLURM_IGNORED("interactive", 0, NULL),
    SLURM_IGNORED("msg-timeout", 0, "SECONDS"),
    SLURM_IGNORED("quit-on-interrupt", 0, NULL),
    SLURM_IGNORED("relative", 'r', "N"),
    SLURM_IGNORED("resv-ports", 0, "[N]"),
    SLURM_IGNORED("slurmd-debug", 0, "LEVEL"),
    SLURM_IGNORED("threads", 'T', "N"),
    SLURM_IGNORED("whole", 0, NULL),
    SLURM_IGNORED("x11", 0, "[NODES]"),

    SLURM_REFUSED("epilog", 0, "PROGRAM", NO_HOOKS),
    SLURM_REFUSED("prolog", 0, "PROGRAM", NO_HOOKS),
    SLURM_REFUSED("task-epilog", 0, "PROGRAM", "run it from the rank's command"),
    SLURM_REFUSED("task-prolog", 0, "PROGRAM", "run it from the rank's command"),
    SLURM_REFUSED("het-group", 0, "LIST", "there are no heterogeneous jobs"),
    {0},
};

static int check_command(const SlurmCall *call, Error *error) {
    const char *mpi = slurm_value(call, "mpi") ?: "pmi2";
    if (!streq(mpi, "pmi2") && !streq(mpi, "none"))
        return error_set(error, ERROR_NOT_SUPPORTED,
                         "--mpi=%s cannot be honoured: there are only pmi2 and none\n"
                         "start the program with mpirun",
                         mpi);
    if (!call->operands[0])
        return error_set(error, ERROR_FAILED, "No command given to execute");
    for (char **word = call->operands; *word; word++)
        if (streq(*word, ":"))
            return error_set(error, ERROR_NOT_SUPPORTED,
                             "a heterogeneous step cannot be honoured: use --multi-prog");
    return 0;
}

/* Unless an option or the job gives the number of ranks, the file of --multi-prog does. */
static int read_programs(SlurmCall *call, Buffer *programs, Error *error) {
    uint64_t n_ranks = 0;
    int r = input_read_bytes(call->operands[0], MULTI_PROG_MOST_BYTES, programs, error);
    if (r < 0 || (r = multi_prog_count_ranks(buffer_string(programs), &n_ranks, error)) < 0)
        return r;
    if (n_ranks == 0 || slurm_given(call, "ntasks") || slurm_given(call, "ntasks-per-node") ||
        slurm_has_flag(call, "ntasks-per-gpu"))
        return 0;
    _cleanup_free_ char *flag = xasprintf("--ntasks=%" PRIu64, n_ranks);
    return slurm_parse(call, (char *[]){flag, NULL}, SOURCE_FLAG, error);
}

/* `text` is such as "7_3". */
static int find_element(const SlurmCall *call, const char *text, uint64_t *ret_id, Error *error) {
    _cleanup_ids_ Ids tasks = {0};
    int r = job_id_resolve(call, text, &tasks, error);
    if (r == -ENOENT || r == -EINVAL)
        return error_set(error, ERROR_FAILED, INVALID_JOB_ID ": '%s'", text);
    if (r < 0)
        return r;
    if (ids_count(&tasks) > 1)
        return error_set(error, ERROR_FAILED, "--jobid: '%s' is several jobs: name one", text);
    *ret_id = tasks.ranges[0].first;
    return 0;
}

/* Gives 0 outside a job. Any task counts as a job, but one of a real cluster does not. A task that
 * `cgsched submit` made from within a job has inherited that job's SLURM_JOB_ID. */
static int find_job(const SlurmCall *call, uint64_t *ret_id, Error *error) {
    bool is_our_cluster = streq(getenv("SLURM_CLUSTER_NAME") ?: CLUSTER_NAME, CLUSTER_NAME);
    const char *inherited = is_our_cluster ? getenv("SLURM_JOB_ID") : NULL;
    const char *text = slurm_value(call, "jobid") ?: getenv("CGSCHED_TASK_ID") ?: inherited;
    if (text && strchr(text, '_'))
        return find_element(call, text, ret_id, error);
    int64_t id = 0;
    if (text && (*text || slurm_given(call, "jobid")) &&
        (parse_integer(text, &id, NULL) < 0 || id < 1))
        return error_set(error, ERROR_FAILED, INVALID_JOB_ID ": '%s'", text);
    *ret_id = (uint64_t)id;
    return 0;
}

static int run_step(const SlurmCall *call, uint64_t job_id, const JobRequest *own_job,
                    const char *programs, Error *error) {
    _cleanup_(step_clear) Step step = {0};
    int r = step_init(&step, call, job_id, own_job, programs, error);
    if (r >= 0 && slurm_given(call, "test-only"))
        return EXIT_SUCCESS;
    if (r < 0 || (r = step_take_share(&step, error)) < 0 ||
        (r = step_describe(&step, own_job, error)) < 0) {
        error_prefix(error, "Unable to create step for job %" PRIu64 ": ", job_id);
        return r;
    }
    return step_run(&step, error);
}

static int run_as_job(const SlurmCall *call, const char *programs, Error *error) {
    _cleanup_(job_request_clear) JobRequest job = {0};
    _cleanup_(allocation_clear) Allocation allocation = ALLOCATION_NONE;
    int r = job_request_init(&job, call, basename(call->operands[0]), error);
    if (r < 0 || (r = job_request_add_environment(&job, call, error)) < 0)
        return r;
    job_request_print_notes(&job, call);
    if (slurm_given(call, "test-only"))
        return job_request_test(&job, call, error);
    if ((r = allocation_open(&allocation, call, &job, error)) < 0)
        return r;

    r = run_step(call, allocation.id, &job, programs, error);
    int code = allocation_close(&allocation, r < 0 ? EXIT_FAILURE : r);
    return r < 0 ? r : code;
}

static int run_srun(SlurmCall *call, Error *error) {
    if (streq_or_null(slurm_value(call, "mpi"), "list")) {
        puts("MPI plugin types are...\n\tnone\n\tpmi2");
        return EXIT_SUCCESS;
    }
    uint64_t job_id = 0;
    int r = check_command(call, error) ?: find_job(call, &job_id, error);
    _cleanup_buffer_ Buffer file = {0};
    bool has_programs = slurm_given(call, "multi-prog");
    if (r < 0 || (has_programs && (r = read_programs(call, &file, error)) < 0))
        return r;
    const char *programs = has_programs ? buffer_string(&file) : NULL;
    return job_id > 0 ? run_step(call, job_id, NULL, programs, error)
                      : run_as_job(call, programs, error);
}

static const SlurmCommand srun_command = {
    .name = "srun",
    .usage = "CMD [ARG...]",
    .options = {srun_options, job_options},
    .variable_prefix = "SLURM_",
    .takes_program = true,
    .usage_code = EXIT_BAD_OPTION,
    .run = run_srun,
};

COMMAND(srun) = {
    .name = "srun",
    .section = SECTION_SLURM,
    .summary = "Start the ranks of a step, in the current job or in a job of its own",
    .usage = "CMD [ARG...]",
    .operands = KIND_PROGRAM,
    .max_operands = MANY,
    .examples = {{"cgsched srun -n 4 --label ./rank.py", NULL},
                 {"cgsched srun --gpus 1 --pty bash", "a shell that holds a GPU"}},
    .slurm = &srun_command,
};
