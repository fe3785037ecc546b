/* Works out how many ranks, CPUs and GPUs, and how much memory, a job asks for. */
#include "base/text.h"
#include "cli/slurm/job-request.h"
#include "cli/slurm/machine.h"
#include "cli/slurm/values.h"
#include "protocol/limits.h"

static int check_nodes(const SlurmCall *call, Error *error) {
    const char *text = slurm_value(call, "nodes");
    if (!text)
        return 0;
    char *end;
    unsigned long least = strtoul(text, &end, 10);
    if (*text < '0' || *text > '9' || end[strspn(end, "0123456789-,:")])
        return error_set(error, ERROR_INVALID, "--nodes: '%s' is not a number or a range", text);
    if (least > 1)
        return error_set(error, ERROR_NOT_SUPPORTED,
                         "--nodes=%s cannot be honoured: this machine is the only node\n"
                         "to run it here with fewer, override that with --nodes=1",
                         text);
    return 0;
}

/* Cuts the count off the end of "a100:2", "a100" or "2". Without one, it is 1. */
static int cut_count(char *item, uint64_t *ret, Error *error) {
    char *colon = strrchr(item, ':'), *last = colon ? colon + 1 : item;
    int64_t count = 1;
    if (*last && !last[strspn(last, "0123456789")]) {
        if (parse_integer(last, &count, NULL) < 0 || count > INT32_MAX)
            return error_set(error, ERROR_INVALID, "the count in '%s' is too large", item);
        *(colon ?: item) = '\0';
    }
    *ret = (uint64_t)count;
    return 0;
}

/* `item` is "[MODEL:]N". */
static int add_gpus(JobRequest *job, char *item, uint64_t *count, Error *error) {
    uint64_t more = 0;
    int r = cut_count(item, &more, error);
    if (r < 0)
        return r;
    if (*item && more > 0) {
        if (*count > 0)
            return error_set(error, ERROR_NOT_SUPPORTED, "a job can ask for only one model of GPU");
        cgsched_options_set(job->options, "gpu-model", item);
    }
    *count += more;
    return 0;
}

/* `item` is "NAME[:N]". */
static int add_counted(JobRequest *job, char *item, Error *error) {
    uint64_t count = 0;
    int r = cut_count(item, &count, error);
    if (r < 0 || count == 0)
        return r;
    _cleanup_free_ char *resource = xasprintf("%s=%" PRIu64, item, count);
    cgsched_options_set(job->options, "resource", resource);
    return 0;
}

static int read_gres(JobRequest *job, const SlurmCall *call, uint64_t *gpus, Error *error) {
    int r = 0;
    ITEM_FOREACH (item, slurm_value(call, "gres") ?: "", ",") {
        char *name =
            item + (startswith(item, "gres:") || startswith(item, "gres/") ? strlen("gres:") : 0);
        if (streq(name, "gpu") || startswith(name, "gpu:"))
            r = add_gpus(job, name + strlen("gpu") + !streq(name, "gpu"), gpus, error);
        else if (strcasecmp(name, "none") != 0)
            r = add_counted(job, name, error);
        if (r < 0)
            return r;
    }
    ITEM_FOREACH (item, slurm_value(call, "licenses") ?: "", ",")
        if ((r = add_counted(job, item, error)) < 0)
            return r;
    return 0;
}

static int read_gpus(JobRequest *job, const SlurmCall *call, const char *name, uint64_t *ret,
                     Error *error) {
    *ret = 0;
    ITEM_FOREACH (item, slurm_value(call, name) ?: "", ",") {
        int r = add_gpus(job, item, ret, error);
        if (r < 0)
            return r;
    }
    return 0;
}

static int count_tasks_and_gpus(JobRequest *job, const SlurmCall *call, Error *error) {
    static const char *const totals[] = {"gpus", "gpus-per-node", "gpus-per-socket"};
    JobShape *shape = &job->shape;
    uint64_t n_tasks = 0, per_node = 0, per_gpu = 0, gpus_per_task = 0;
    int r = slurm_count(call, "ntasks", &n_tasks, error);
    if (r < 0 || (r = slurm_count(call, "ntasks-per-node", &per_node, error)) < 0 ||
        (r = slurm_count(call, "ntasks-per-gpu", &per_gpu, error)) < 0 ||
        (r = read_gpus(job, call, "gpus-per-task", &gpus_per_task, error)) < 0 ||
        (r = read_gres(job, call, &shape->gpus, error)) < 0)
        return r;
    for (size_t i = 0; i < ELEMENTSOF(totals); i++) {
        uint64_t total;
        if ((r = read_gpus(job, call, totals[i], &total, error)) < 0)
            return r;
        shape->gpus = MAX(shape->gpus, total);
    }
    if (per_node > 0 && n_tasks > per_node)
        return error_set(error, ERROR_NOT_SUPPORTED,
                         "--ntasks=%" PRIu64 " with --ntasks-per-node=%" PRIu64
                         " cannot be honoured: this machine is the only node",
                         n_tasks, per_node);
    if (MAX(shape->gpus, gpus_per_task) > LIMIT_GPUS)
        return error_set(error, ERROR_LIMIT, "a job can have at most %d GPUs", LIMIT_GPUS);

    n_tasks = n_tasks ?: per_node ?: per_gpu * shape->gpus ?: gpus_per_task ? shape->gpus / gpus_per_task : 0;
    shape->gpus_per_task = gpus_per_task;
    shape->has_n_tasks = n_tasks > 0;
    shape->n_tasks = MIN(MAX(n_tasks, 1), INT32_MAX);
    shape->gpus = MAX(shape->gpus, gpus_per_task * shape->n_tasks);
    if (per_gpu > 0 && shape->gpus == 0)
        shape->gpus = DIV_ROUND_UP(shape->n_tasks, per_gpu);
    return 0;
}

static int count_cpus(JobShape *shape, const SlurmCall *call, Error *error) {
    const SlurmGiven *given;
    uint64_t each = 1, least = 1;
    int r = slurm_find_one_of(call, (const char *[]){"cpus-per-task", "cpus-per-gpu", NULL}, &given,
                              error);
    if (r < 0 || (given && (r = slurm_count(call, given->option->name, &each, error)) < 0) ||
        (r = slurm_count(call, "mincpus", &least, error)) < 0)
        return r;
    bool per_gpu = given && streq(given->option->name, "cpus-per-gpu");
    shape->cpus_per_task = per_gpu ? 1 : each;
    shape->cpus = shape->cpus_per_task * (slurm_given(call, "overcommit") ? 1 : shape->n_tasks);
    shape->cpus = MAX(MAX(shape->cpus, least), per_gpu ? each * shape->gpus : 0);
    return 0;
}

/* Lowers `most` to the caps of a queue, a user or a group. */
static void apply_cap(const cgsched_record *holder, JobShape *most) {
    const cgsched_record *cap = cgsched_record_child(holder, "cap");
    most->cpus = MIN(most->cpus, (uint64_t)cgsched_record_double(cap, "cpus", INT32_MAX));
    most->gpus = MIN(most->gpus, (uint64_t)cgsched_record_double(cap, "gpus", INT32_MAX));
    most->memory = MIN(most->memory, (uint64_t)cgsched_record_int(cap, "memory", INT64_MAX));
}

/* The most that one of the caller's jobs can have in its queue. */
static int find_most(const JobRequest *job, const SlurmCall *call, JobShape *ret, Error *error) {
    _cleanup_(machine_clear) Machine machine = {0};
    _cleanup_record_ cgsched_record *shares = NULL;
    int r = machine_load(&machine, call, error);
    if (r < 0 || (r = slurm_check(call, cgsched_shares(call->client, &shares), error)) < 0)
        return r;

    const cgsched_record *queue = machine_find_queue(machine.queues, job->partition), *user;
    for (size_t i = 0; (user = cgsched_record_at(shares, "users", i)); i++)
        if (cgsched_record_int(user, "uid", -1) == geteuid())
            break;
    *ret = (JobShape){.cpus = machine.cpus,
                      .gpus = machine.gpus - machine.gpus_foreign,
                      .memory = MIN(machine.memory,
                                    (uint64_t)cgsched_record_int(queue, "max_memory", INT64_MAX))};
    apply_cap(queue, ret);
    apply_cap(user, ret);

    const char *const *groups = cgsched_record_strings(user, "groups");
    const cgsched_record *item;
    for (size_t i = 0; groups && (item = cgsched_record_at(shares, "groups", i)); i++)
        if (text_index(groups, cgsched_record_string(item, "name") ?: "") >= 0)
            apply_cap(item, ret);
    return 0;
}

static int count_memory(JobRequest *job, const SlurmCall *call, Error *error) {
    JobShape *shape = &job->shape, most;
    const SlurmGiven *given;
    int r = slurm_find_one_of(call, (const char *[]){"mem", "mem-per-cpu", "mem-per-gpu", NULL},
                              &given, error);
    if (r < 0 || !given)
        return r;
    const char *name = given->option->name;
    uint64_t each;
    if ((r = slurm_parse_memory(given->value, &each, error)) < 0) {
        error_prefix(error, "--%s: ", name);
        return r;
    }
    if (each == 0) {
        if ((r = find_most(job, call, &most, error)) >= 0)
            shape->memory = most.memory / MIB * MIB;
        return r;
    }

    uint64_t times = streq(name, "mem")           ? 1
                     : streq(name, "mem-per-cpu") ? shape->cpus
                                                  : shape->gpus;
    if (times == 0)
        return error_set(error, ERROR_INVALID, "--mem-per-gpu needs GPUs: give --gpus or --gres");
    if (times > INT64_MAX / each)
        return error_set(error, ERROR_INVALID, "--%s: '%s' is too large", name, given->value);
    shape->memory = each * times;
    shape->memory_per_cpu = streq(name, "mem-per-cpu") ? each : 0;
    return 0;
}

int job_request_add_shape(JobRequest *job, const SlurmCall *call, Error *error) {
    JobShape *shape = &job->shape, most;
    int r = check_nodes(call, error);
    if (r < 0 || (r = count_tasks_and_gpus(job, call, error)) < 0 ||
        (r = count_cpus(shape, call, error)) < 0)
        return r;

    const char *exclusive = slurm_value(call, "exclusive");
    if (exclusive && (!*exclusive || streq(exclusive, "exclusive"))) {
        if ((r = find_most(job, call, &most, error)) < 0)
            return r;
        shape->cpus = MAX(shape->cpus, most.cpus);
        shape->gpus = cgsched_options_has(job->options, "gpu-model") ? shape->gpus
                                                                     : MAX(shape->gpus, most.gpus);
    } else if (exclusive)
        string_list_printf(&job->notes,
                           "--exclusive=%s has no effect: other users' jobs may run beside it",
                           exclusive);
    /* --mem-per-cpu counts the CPUs that --exclusive has added. */
    if ((r = count_memory(job, call, error)) < 0)
        return r;

    /* Slurm binds a job to its cores, and programs size their thread pools by that. */
    if (shape->cpus > 1 || shape->has_n_tasks || slurm_given(call, "cpus-per-task")) {
        cgsched_options_set_int(job->options, "cpus", (int64_t)MIN(shape->cpus, INT32_MAX));
        cgsched_options_set_flag(job->options, "pin", true);
    }
    if (shape->gpus > 0)
        cgsched_options_set_int(job->options, "gpus", (int64_t)shape->gpus);
    if (shape->memory > 0)
        cgsched_options_set_int(job->options, "mem", (int64_t)shape->memory);
    if (shape->n_tasks > 1)
        job_request_tag(job, "ntasks", format_milli(shape->n_tasks * MILLI).text);
    job_request_tag(job, "cpus-per-task", slurm_value(call, "cpus-per-task"));
    return 0;
}
