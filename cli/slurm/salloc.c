/* `salloc`: runs a shell or a command in a job of its own. */
#include <paths.h>
#include <sys/wait.h>

#include "cli/foreground/enter-task.h"
#include "cli/output/message.h"
#include "cli/slurm/allocation.h"

static const SlurmOption salloc_options[] = {
    SLURM_OPTION("immediate", 'I', "[SECONDS]",
                 "give up if it cannot start at once, or within that time",
                 .variable = "IMMEDIATE"),
    SLURM_OPTION("no-shell", 0, NULL,
                 "only hold the resources, for 'srun --jobid', until 'scancel'"),
    SLURM_OPTION("help", 'h', NULL, NULL),
    SLURM_IGNORED("bell", 0, NULL),
    SLURM_IGNORED("no-bell", 0, NULL),
    SLURM_IGNORED("kill-command", 'K', "[SIGNAL]"),
    SLURM_IGNORED("x11", 0, "[NODES]"),
    {0},
};

static void tell(const SlurmCall *call, const char *what, uint64_t id) {
    if (!slurm_given(call, "quiet"))
        message("%s job allocation %" PRIu64, what, id);
}

static int hold_only(const SlurmCall *call, const JobRequest *job, Error *error) {
    usec_t patience;
    uint64_t id = 0;
    int r = job_patience(call, &patience, error);
    if (r < 0)
        return r;
    if (allocate(call->client, job->options, patience, &id) != 0)
        return EXIT_FAILURE;
    tell(call, "Granted", id);
    return EXIT_SUCCESS;
}

/* Slurm would run it on the login node. Here that is the job's own machine, where a command outside
 * the job would have neither its limits nor its GPUs. */
static int run_inside(const SlurmCall *call, uint64_t id) {
    _cleanup_options_ cgsched_options *request = xoptions(NULL);
    char *shell[] = {getenv("SHELL") ?: _PATH_BSHELL, NULL};
    cgsched_options_set_int(request, "id", (int64_t)id);
    cgsched_options_set_strings(request, "argv", call->operands[0] ? call->operands : shell);
    int status = 0;
    if (enter_task(call->client, request, true, &status) != 0 || !WIFEXITED(status))
        return EXIT_FAILURE;
    return WEXITSTATUS(status);
}

static int run_salloc(SlurmCall *call, Error *error) {
    _cleanup_(job_request_clear) JobRequest job = {0};
    _cleanup_(allocation_clear) Allocation allocation = ALLOCATION_NONE;
    bool has_shell = !slurm_given(call, "no-shell");
    int r = job_request_init(&job, call, has_shell ? "interactive" : "no-shell", error);
    if (r < 0 || (r = job_request_add_environment(&job, call, error)) < 0)
        return r;
    job_request_print_notes(&job, call);
    if (slurm_given(call, "test-only"))
        return job_request_test(&job, call, error);
    if (!has_shell)
        return hold_only(call, &job, error);
    if ((r = allocation_open(&allocation, call, &job, error)) < 0)
        return r;

    tell(call, "Granted", allocation.id);
    int code = run_inside(call, allocation.id);
    tell(call, "Relinquishing", allocation.id);
    return allocation_close(&allocation, code);
}

static const SlurmCommand salloc_command = {
    .name = "salloc",
    .usage = "[CMD [ARG...]]",
    .options = {salloc_options, job_options},
    .variable_prefix = "SALLOC_",
    .takes_program = true,
    .usage_code = EXIT_BAD_OPTION,
    .run = run_salloc,
};

COMMAND(salloc) = {
    .name = "salloc",
    .section = SECTION_SLURM,
    .summary = "Open a shell, or run a command, in a job that ends with it",
    .usage = "[CMD [ARG...]]",
    .operands = KIND_PROGRAM,
    .max_operands = MANY,
    .examples = {{"cgsched salloc -c 4 --gpus 1 -t 2:00:00", NULL}},
    .slurm = &salloc_command,
};
