/* The variables of a step, and of each of its ranks. */
#include "cli/slurm/machine.h"
#include "cli/slurm/step.h"

/* What is known of the job from its record, for a caller that has none of its variables. */
static void describe_job(const Step *step, JobRequest *out) {
    string_list_printf(&out->variables, "SLURM_CLUSTER_NAME=" CLUSTER_NAME);
    string_list_printf(&out->variables, "SLURM_JOB_ID=%" PRIu64, step->job.id);
    string_list_printf(&out->variables, "SLURM_JOBID=%" PRIu64, step->job.id);
    string_list_printf(&out->variables, "SLURM_JOB_CPUS_PER_NODE=%" PRIu64, step->job_cpus);
    string_list_printf(&out->variables, "SLURM_JOB_NODELIST=%s", machine_node_name());
    string_list_printf(&out->variables, "SLURM_NODELIST=%s", machine_node_name());
    string_list_printf(&out->variables, "SLURM_JOB_NUM_NODES=1");
    string_list_printf(&out->variables, "SLURM_NNODES=1");
    if (step->job.is_array) {
        string_list_printf(&out->variables, "SLURM_ARRAY_JOB_ID=%" PRIu64, step->job.array_id);
        string_list_printf(&out->variables, "SLURM_ARRAY_TASK_ID=%" PRIu64, step->job.index);
    }
}

static void describe_shape(const Step *step, JobRequest *out) {
    static const char *const echoed[][2] = {{"cpus-per-task", "CPUS_PER_TASK"},
                                            {"gpus-per-task", "GPUS_PER_TASK"},
                                            {"ntasks-per-node", "NTASKS_PER_NODE"}};
    const SlurmCall *call = step->call;
    bool is_exact = slurm_has_flag(call, "cpus-per-task") || slurm_given(call, "exact") ||
                    (step->is_callers_job && slurm_has_flag(call, "exclusive"));
    string_list_printf(&out->variables, "SLURM_CPUS_ON_NODE=%" PRIu64,
                       is_exact ? step->cpus : step->job_cpus);
    if (!step->sees_job_gpus)
        string_list_printf(&out->variables, "SLURM_GPUS_ON_NODE=%" PRIu64, step->gpus);
    for (size_t i = 0; i < ELEMENTSOF(echoed); i++)
        if (slurm_has_flag(call, echoed[i][0]))
            string_list_printf(&out->variables, "SLURM_%s=%s", echoed[i][1],
                               slurm_value(call, echoed[i][0]));
    if (slurm_given(call, "preserve-env"))
        return;
    string_list_printf(&out->variables, "SLURM_NTASKS=%" PRIu64, step->n_ranks);
    string_list_printf(&out->variables, "SLURM_NPROCS=%" PRIu64, step->n_ranks);
    string_list_printf(&out->variables, "SLURM_TASKS_PER_NODE=%" PRIu64, step->n_ranks);
}

static void describe_step(const Step *step, JobRequest *out) {
    string_list_printf(&out->variables, "SLURM_JOB_NAME=%s", step->job.name);
    string_list_printf(&out->variables, "SLURM_STEP_ID=%" PRId64, step->job.step);
    string_list_printf(&out->variables, "SLURM_STEPID=%" PRId64, step->job.step);
    string_list_printf(&out->variables, "SLURM_STEP_NODELIST=%s", machine_node_name());
    string_list_printf(&out->variables, "SLURM_STEP_NUM_NODES=1");
    string_list_printf(&out->variables, "SLURM_STEP_NUM_TASKS=%" PRIu64, step->n_ranks);
    string_list_printf(&out->variables, "SLURM_STEP_TASKS_PER_NODE=%" PRIu64, step->n_ranks);
    string_list_printf(&out->variables, "SLURM_NODEID=0");
    string_list_printf(&out->variables, "SLURMD_NODENAME=%s", machine_node_name());
    string_list_printf(&out->variables, "SLURM_LAUNCH_NODE_IPADDR=127.0.0.1");
    string_list_printf(&out->variables, "SLURM_SRUN_COMM_HOST=127.0.0.1");

    buffer_puts(&out->variables, "SLURM_GTIDS=0");
    for (uint64_t i = 1; i < step->n_ranks; i++)
        buffer_printf(&out->variables, ",%" PRIu64, i);
    buffer_putc(&out->variables, '\0');
}

int step_describe(Step *step, const JobRequest *own_job, Error *error) {
    _cleanup_(job_request_clear) JobRequest all = {0};
    describe_job(step, &all);
    if (own_job)
        buffer_append(&all.variables, own_job->variables.data, own_job->variables.size);
    for (char **variable = environ; step->is_callers_job && *variable; variable++)
        if (startswith(*variable, "SLURM_"))
            string_list_add(&all.variables, *variable);
    describe_shape(step, &all);
    describe_step(step, &all);
    return job_environment(&all, step->call, &step->environment, error);
}

/* The rank's part of the step's GPUs, which are dealt out in order, and again from the first if
 * they run out. */
static uint64_t gpus_of_rank(const Step *step, uint64_t rank) {
    if (step->gpus_per_rank == 0)
        return step->gpu_mask;
    uint64_t n_parts = MAX((uint64_t)__builtin_popcountll(step->gpu_mask) / step->gpus_per_rank, 1);
    uint64_t part = rank / step->ranks_per_gpu % n_parts, mask = 0, position = 0;
    for (uint64_t rest = step->gpu_mask; rest != 0; rest &= rest - 1)
        if (position++ / step->gpus_per_rank == part)
            mask |= rest & -rest;
    return mask;
}

void step_add_environment(const Step *step, uint64_t rank, cgsched_options *request) {
    _cleanup_free_ char **variables = string_list_to_strv(string_list_of(&step->environment));
    _cleanup_free_ char *global = xasprintf("SLURM_PROCID=%" PRIu64, rank),
                        *local = xasprintf("SLURM_LOCALID=%" PRIu64, rank);
    if (!variables)
        out_of_memory();
    cgsched_options_set_strings(request, "environ", variables);
    cgsched_options_set_strings(request, "env", (char *[]){global, local, NULL});
    if (step->job_gpus > 0)
        cgsched_options_set_int(request, "gpu-mask", (int64_t)gpus_of_rank(step, rank));
}
