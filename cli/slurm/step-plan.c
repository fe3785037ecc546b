/* Works out what a step asks for, and checks that its job has that. */

#include "cli/foreground/enter-task.h"
#include "cli/foreground/relay.h"
#include "cli/output/format.h"
#include "cli/slurm/job-id.h"
#include "cli/slurm/multi-prog.h"
#include "cli/slurm/step.h"
#include "cli/slurm/values.h"

void step_clear(Step *step) {
    cgsched_record_free(step->task);
    cgsched_record_free(step->share);
    free(step->folder);
    buffer_clear(&step->environment);
}

static const char *const gpu_options[] = {"gres", "gpus", "gpus-per-node", "gpus-per-task", NULL};

static bool has_any_flag(const SlurmCall *call, const char *const *names) {
    while (*names && !slurm_has_flag(call, *names))
        names++;
    return *names;
}

/* Most of the variables that a job sets tell of the whole job, and are no request of the step. */
static bool shapes_step(const Step *step, const SlurmGiven *given) {
    const char *name = given->option->name;
    if (given->source == SOURCE_FLAG) /* for a step, these mean no more than the job has */
        return !streq(name, "exclusive") && !streq(name, "mem-per-gpu") &&
               !(startswith(name, "mem") && *given->value == '0');
    if (!step->is_callers_job)
        return false;
    if (streq(name, "ntasks"))
        return !has_any_flag(step->call,
                             (const char *[]){"ntasks-per-node", "ntasks-per-gpu", NULL});
    if (streq(name, "gpus-per-task"))
        return !has_any_flag(step->call, (const char *[]){"gpus", "gpus-per-node", "gres", NULL});
    return streq(name, "cpus-per-task") || streq(name, "overcommit");
}

static int read_shape(const Step *step, JobShape *ret, Error *error) {
    _cleanup_(job_request_clear) JobRequest request = {.options = xoptions(NULL)};
    SlurmCall call = {.command = step->call->command, .client = step->call->client};
    for (size_t i = 0; i < step->call->given.n; i++)
        if (shapes_step(step, &step->call->given.items[i]))
            VECTOR_PUSH(&call.given, step->call->given.items[i]);
    int r = job_request_add_shape(&request, &call, error);
    VECTOR_CLEAR(&call.given);
    *ret = request.shape;
    return r;
}

static int fit_shape(Step *step, const JobShape *shape, Error *error) {
    const SlurmCall *call = step->call;
    const cgsched_record *limits = cgsched_record_child(step->task, "limits");
    uint64_t memory = (uint64_t)cgsched_record_int(limits, "memory", 0);
    /* The job's --cpus-per-task was meant for its own number of ranks, and the step may have more.
     */
    bool can_shrink = !slurm_has_flag(call, "cpus-per-task") && shape->n_tasks <= step->job_cpus;

    step->n_ranks = shape->n_tasks;
    step->cpus_per_rank = shape->cpus_per_task;
    step->cpus = can_shrink ? MIN(shape->cpus, step->job_cpus) : shape->cpus;
    step->gpus = shape->gpus;
    step->sees_job_gpus = step->gpus == 0 && !has_any_flag(call, gpu_options);
    step->has_pmi = step->n_ranks > 1 && !step->has_terminal &&
                    !streq_or_null(slurm_value(call, "mpi"), "none");

    if (step->n_ranks > MOST_RANKS)
        return error_set(error, ERROR_LIMIT, "a step can have at most %d tasks", MOST_RANKS);
    if (step->cpus > step->job_cpus)
        return error_set(error, ERROR_FAILED,
                         "More processors requested than permitted: it needs %" PRIu64
                         ", and the job has %" PRIu64,
                         step->cpus, step->job_cpus);
    if (step->gpus > step->job_gpus)
        return error_set(error, ERROR_FAILED,
                         "Invalid generic resource (gres) specification: it needs %" PRIu64
                         " GPUs, and the job has %" PRIu64,
                         step->gpus, step->job_gpus);
    if (memory > 0 && shape->memory > memory)
        return error_set(error, ERROR_FAILED,
                         "Memory required by task is not available: the job has %s",
                         slurm_format_memory(memory).text);
    return 0;
}

/* Without --gpu-bind, --gpus-per-task=N means per_task:N, and --ntasks-per-gpu=N single:N. */
static int bind_gpus(Step *step, const JobShape *shape, Error *error) {
    const SlurmCall *call = step->call;
    const char *type = slurm_value(call, "gpu-bind") ?: "";
    type = startswith(type, "verbose,") ?: startswith(type, "verbose") ?: type;
    step->ranks_per_gpu = 1;
    if (streq(type, "none"))
        return 0;
    if (!*type || streq(type, "closest")) {
        step->gpus_per_rank = shape->gpus_per_task;
        /* The job's --ntasks-per-gpu is not for a step that names its own GPUs. */
        bool has_ratio = slurm_has_flag(call, "ntasks-per-gpu") ||
                         (slurm_given(call, "ntasks-per-gpu") && step->sees_job_gpus);
        if (step->gpus_per_rank > 0 || !has_ratio)
            return 0;
        step->gpus_per_rank = 1;
        return slurm_count(call, "ntasks-per-gpu", &step->ranks_per_gpu, error);
    }

    const char *single = startswith(type, "single:"),
               *count = single ?: startswith(type, "per_task:");
    int64_t n;
    if (!count || parse_integer(count, &n, NULL) < 0 || n < 1)
        return error_set(error, ERROR_NOT_SUPPORTED,
                         "--gpu-bind=%s cannot be honoured: there are none, closest, single:N and "
                         "per_task:N",
                         type);
    step->gpus_per_rank = single ? 1 : (uint64_t)n;
    step->ranks_per_gpu = single ? (uint64_t)n : 1;
    return 0;
}

/* A job's first command can get here before the scheduler has learnt that the job runs. */
static int get_started_job(const SlurmCall *call, uint64_t id, cgsched_record **task) {
    int r = cgsched_get(call->client, id, task);
    if (r < 0 || task_state(*task) != STATE_READY)
        return r;
    cgsched_record_free(TAKE_PTR(*task));
    return await_task_start(call->client, id, USEC_INFINITY, -1)
               ?: cgsched_get(call->client, id, task);
}

static int read_job(Step *step, uint64_t id, Error *error) {
    const SlurmCall *call = step->call;
    int r = slurm_check(call, get_started_job(call, id, &step->task), error);
    if (r < 0)
        return r;
    const cgsched_record *task = step->task, *limits = cgsched_record_child(task, "limits");
    step->job = (FileValues){.id = id,
                             .array_id = job_array_id(task),
                             .is_array = job_array_id(task) > 0,
                             .index = (uint64_t)cgsched_record_int(task, "index", 0),
                             .name = cgsched_record_string(task, "name") ?: ""};
    if (slurm_has_flag(call, "job-name"))
        step->job.name = slurm_value(call, "job-name");
    step->job_cpus = MAX((uint64_t)(cgsched_record_double(limits, "cpus", 1) + 0.999), 1);
    step->job_gpus = cgsched_record_count(task, "gpus");
    return 0;
}

static int find_folder(Step *step, Error *error) {
    const char *folder = slurm_value(step->call, "chdir") ?: ".";
    if (!(step->folder = realpath(folder, NULL)))
        return error_set_errno(error, errno, "cannot find the folder '%s'", folder);
    return 0;
}

/* Checks that each rank has a command and each command its ranks, before any starts. */
static int check_programs(const Step *step, Error *error) {
    if (!step->programs)
        return 0;
    uint64_t n_named;
    int r = multi_prog_count_ranks(step->programs, &n_named, error);
    if (r >= 0 && n_named > step->n_ranks)
        return error_set(error, ERROR_INVALID,
                         "--multi-prog: a line names task %" PRIu64 ", but the last is %" PRIu64
                         "\ngive --ntasks=%" PRIu64,
                         n_named - 1, step->n_ranks - 1, n_named);
    for (uint64_t i = 0; i < step->n_ranks && r >= 0; i++) {
        _cleanup_buffer_ Buffer words = {0};
        r = multi_prog_command(step->programs, i, &words, error);
    }
    return r;
}

int step_init(Step *step, const SlurmCall *call, uint64_t job_id, const JobRequest *own_job,
              const char *programs, Error *error) {
    *step = (Step){.call = call, .programs = programs};
    step->is_callers_job = !own_job && strtoull(getenv("SLURM_JOB_ID") ?: "", NULL, 10) == job_id;
    step->has_terminal = slurm_given(call, "pty") && relay_is_wanted(isatty(STDOUT_FILENO));
    /* A step that another starts would otherwise wait for that one for ever. */
    step->overlaps = slurm_given(call, "overlap") || slurm_given(call, "overcommit") ||
                     (step->is_callers_job && getenv("SLURM_STEP_ID"));

    JobShape shape = own_job ? own_job->shape : (JobShape){0};
    const char *time = !own_job && slurm_has_flag(call, "time") ? slurm_value(call, "time") : NULL;
    return read_job(step, job_id, error) ?: (own_job ? 0 : read_shape(step, &shape, error))
        ?: fit_shape(step, &shape, error) ?: bind_gpus(step, &shape, error) ?: (time ? slurm_parse_time(time, &step->time_limit, error) : 0)
        ?: find_folder(step, error) ?: check_programs(step, error);
}
