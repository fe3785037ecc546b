#include "daemon/exec/local/limits.h"

#include "base/log.h"
#include "cgroup/modify.h"
#include "cgroup/oom.h"
#include "daemon/exec/enforcement.h"
#include "daemon/exec/local/cgroup-root.h"
#include "daemon/exec/local/cores.h"
#include "daemon/exec/local/gpu-use.h"
#include "daemon/exec/local/io-limits.h"
#include "daemon/exec/local/run.h"
#include "daemon/exec/local/sample.h"
#include "daemon/exec/local/systemd.h"

/* A change to a cgroup that is in use. Lowering its memory limit waits for reclaim, so a worker
 * thread does it. */
typedef struct Change {
    char *folder;
    size_t mount_size;
    CgroupLimits limits;
    cpu_set_t cores;
    unsigned controllers;
    int result;
} Change;

static bool has(const Local *local, Controller controller) {
    return controllers_have(local->root->controllers, controller);
}

/* How a limit is enforced when a task asks for it. */
static Enforcement enforcement(const Local *local, Limit limit) {
    switch (limit) {
    case LIMIT_ON_CPU:
        return has(local, CONTROLLER_CPU) ? ENFORCED_CGROUP : ENFORCED_AFFINITY;
    case LIMIT_ON_MEMORY:
        return has(local, CONTROLLER_MEMORY) ? ENFORCED_CGROUP : ENFORCED_SAMPLED;
    case LIMIT_ON_PIDS:
        return has(local, CONTROLLER_PIDS) ? ENFORCED_CGROUP : ENFORCED_SAMPLED;
    case LIMIT_ON_IO:
    case LIMIT_ON_IO_WEIGHT:
        return io_limits_enforcement(local, limit);
    case LIMIT_ON_GPU_MEMORY:
        return gpu_use_enforcement(local);
    default:
        if (local->confining)
            return ENFORCED_BPF;
        return gpus_count(local->config.gpus) > 0 || gpus_fault(local->config.gpus) ? ENFORCED_ENV
                                                                                    : ENFORCED_NONE;
    }
}

void limits_describe(const Local *local, Dict *enforced) {
    uint8_t ways[LIMIT_ON_COUNT];
    for (Limit limit = 0; limit < LIMIT_ON_COUNT; limit++)
        ways[limit] = enforcement(local, limit);
    enforcement_describe(ways, NULL, enforced);
}

static int refuse(Error *error, const char *option, const char *lack) {
    return error_set(error, ERROR_NOT_SUPPORTED,
                     "--%s cannot be enforced here, as tasks have no %s\nthe settings say "
                     "'strict = yes'; 'cgsched doctor' tells how to get it",
                     option, lack);
}

/* A scheduler that cron or `su` started can make no cgroup, but one from a later login could. */
static bool could_have_cgroups(const Local *local) {
    _cleanup_buffer_ Buffer folder = {0};
    return local->root->no_cgroups && systemd_is_at_hand() &&
           cgroup_root_find_caller(&folder, NULL) >= 0;
}

void limits_list_gaps(const Local *local, const Spec *spec, Buffer *gaps) {
    if (could_have_cgroups(local))
        string_list_add(gaps,
                        "the task gets no cgroup, as the scheduler was started where it could "
                        "make none\nit could now: once no task runs, run 'cgsched stop'");
    io_limits_list_gaps(local, spec, gaps);
    gpu_use_list_gaps(local, spec, gaps);
}

static int refuse_gaps(const Local *local, const Spec *spec, Error *error) {
    _cleanup_buffer_ Buffer gaps = {0};
    limits_list_gaps(local, spec, &gaps);
    if (gaps.size == 0)
        return 0;
    int size = (int)strcspn(gaps.data, "\n");
    return error_set(error, ERROR_NOT_SUPPORTED, "%.*s, and the settings say 'strict = yes'%s",
                     size, gaps.data, gaps.data + size);
}

int limits_check(const Local *local, const Spec *spec, Error *error) {
    const Settings *settings = local->config.settings;
    int r = io_limits_check(spec, error);
    if (r < 0 || !settings->strict)
        return r;
    if (local->root->no_cgroups)
        return error_set(error, ERROR_NOT_SUPPORTED,
                         "the settings say 'strict = yes', but tasks get no cgroups, as %s",
                         local->root->no_cgroups);
    bool default_memory = settings->default_memory > 0 && spec->argv.data && !spec_has(spec, mem);
    if (spec->cpus_capped && !has(local, CONTROLLER_CPU))
        return refuse(error, "cpus", "cpu controller");
    if (spec->pin && !has(local, CONTROLLER_CPUSET))
        return refuse(error, "pin", "cpuset controller");
    if ((spec->mem > 0 || default_memory) && !has(local, CONTROLLER_MEMORY))
        return refuse(error, "mem", "memory controller");
    if (spec->pids > 0 && !has(local, CONTROLLER_PIDS))
        return refuse(error, "pids", "pids controller");
    if ((spec->gpus > 0 || spec->gpu_mem > 0) && enforcement(local, LIMIT_ON_GPU) == ENFORCED_ENV)
        return refuse(error, "gpus", "device filter");
    return refuse_gaps(local, spec, error);
}

/* How many CPUs, in thousandths, need cores chosen for them; 0 if the run may use any core. A
 * pinned run takes whole cores. */
static uint64_t cpus_on_cores(const Run *run) {
    const Attempt *attempt = run->attempt;
    if (attempt->task->spec->pin)
        return DIV_ROUND_UP(attempt->cpus, MILLI) * MILLI;
    return attempt->cpus_capped && !has(run->local, CONTROLLER_CPU) ? attempt->cpus : 0;
}

static bool uses_affinity(const Run *run) {
    return run->cores && !has(run->local, CONTROLLER_CPUSET);
}

static Enforcement cpu_enforcement(const Run *run) {
    /* A prefetched start has no cores yet, but will have them when it begins. */
    if (cpus_on_cores(run) > 0 && !has(run->local, CONTROLLER_CPUSET))
        return ENFORCED_AFFINITY;
    bool weighted = run->attempt->cpus > 0 && has(run->local, CONTROLLER_CPU);
    return run->cores || weighted ? ENFORCED_CGROUP : ENFORCED_NONE;
}

/* Notes the run's limits and how each is enforced. The default limit on processes applies only
 * with the pids controller: sampling every task for it would keep an idle daemon awake. */
static CgroupLimits plan(Run *run) {
    const Local *local = run->local;
    const Attempt *attempt = run->attempt;
    const Spec *spec = attempt->task->spec;
    run->memory_limit = spec->mem;
    run->memory_high = attempt->memory < spec->mem ? attempt->memory : 0;
    run->pids_limit = spec->pids;
    if (spec->pids == 0 && has(local, CONTROLLER_PIDS))
        run->pids_limit = local->config.settings->default_pids;

    run->enforced[LIMIT_ON_CPU] = cpu_enforcement(run);
    run->enforced[LIMIT_ON_MEMORY] =
        run->memory_limit > 0 ? enforcement(local, LIMIT_ON_MEMORY) : ENFORCED_NONE;
    run->enforced[LIMIT_ON_PIDS] =
        run->pids_limit > 0 ? enforcement(local, LIMIT_ON_PIDS) : ENFORCED_NONE;
    run->enforced[LIMIT_ON_GPU] = enforcement(local, LIMIT_ON_GPU);
    io_limits_plan(run);
    sample_watch(run);

    return (CgroupLimits){
        .cpus = attempt->cpus,
        .cpus_capped = attempt->cpus_capped,
        .idle = attempt->released,
        .cores = run->cores,
        .memory = run->memory_limit,
        .memory_high = run->memory_high,
        .oom_group = true,
        .protects_memory = local->config.shared,
        .pids = run_most_pids(run),
    };
}

/* When the memory of the pool or of a user runs out, the tasks that reserved none are to blame, as
 * the reservations of the others fit. So those are killed first. */
static bool wants_oom_first(const Run *run) {
    return run->local->config.shared && run->memory_limit == 0;
}

void limits_add_to_request(const Run *run, Dict *request) {
    if (uses_affinity(run))
        dict_add_bytes(request, "cores", run->cores, sizeof(cpu_set_t));
    if (wants_oom_first(run))
        dict_add_bool(request, "oom_first", true);
}

void limits_choose_cores(Run *run) {
    cores_assign(run, cpus_on_cores(run));
}

int limits_set(Run *run, Dict *request) {
    const Local *local = run->local;
    if (!run->attempt->prefetched)
        limits_choose_cores(run);
    CgroupLimits limits = plan(run);
    run->oom_first = wants_oom_first(run);
    run->oom_score_is_known = true;
    limits_add_to_request(run, request);

    int r = cgroup_limit(run_cgroup(run), &limits, local->root->controllers);
    if (r < 0 || (r = io_limits_set(run)) < 0 || (r = gpu_use_set_limit(run)) < 0 ||
        !local->confining)
        return r;
    _cleanup_close_ int fd = cgroup_open(run_cgroup(run));
    if (fd < 0)
        return fd;
    return gpus_confine(local->config.gpus, fd, run->attempt->gpu_mask);
}

void limits_adopt(Run *run) {
    cores_adopt(run);
    gpu_use_adopt(run);
    (void)plan(run);
}

static void make_change(void *userdata) {
    Change *change = userdata;
    change->result =
        cgroup_modify(change->folder, change->mount_size, &change->limits, change->controllers);
}

static void on_changed(void *userdata) {
    Change *change = userdata;
    if (change->result < 0 && change->result != -ENOENT && change->result != -ENODEV)
        log_warning("cannot change the limits of cgroup %s: %s", change->folder,
                    strerror(-change->result));
    free(change->folder);
    free(change);
}

/* `child` is a run's path, or "" for the tasks' cgroup itself. */
static void queue_change(Local *local, const char *child, const CgroupLimits *limits,
                         unsigned controllers) {
    if (controllers == 0)
        return;
    Change *change = xnew(Change);
    *change = (Change){.limits = *limits, .controllers = controllers};
    change->folder = xasprintf("%s/%s", local->root->tasks_folder, child);
    change->mount_size = local->root->mount_size;
    if (limits->cores) {
        change->cores = *limits->cores;
        change->limits.cores = &change->cores;
    }
    workers_run(local->modifier, make_change, on_changed, change);
}

typedef struct ScoreChange {
    char *folder, *path;
    bool oom_first;
    int result;
} ScoreChange;

static void change_scores(void *userdata) {
    ScoreChange *change = userdata;
    change->result =
        oom_set_scores(cgroup_at(AT_FDCWD, change->folder), change->path, change->oom_first);
}

static void on_scores_changed(void *userdata) {
    ScoreChange *change = userdata;
    if (change->result < 0)
        log_warning("cannot change the OOM scores in cgroup %s: %s", change->folder,
                    strerror(-change->result));
    free(change->folder);
    free(change->path);
    free(change);
}

/* `set --mem` can give a running task a reservation, or take it away. */
static void update_oom_score(Run *run) {
    const TaskRoot *root = run->local->root;
    if (!run->local->config.shared ||
        (run->oom_score_is_known && run->oom_first == wants_oom_first(run)))
        return;
    run->oom_first = wants_oom_first(run);
    run->oom_score_is_known = true;
    ScoreChange *change = xnew(ScoreChange);
    *change = (ScoreChange){.folder = xasprintf("%s/%s", root->tasks_folder, run->path),
                            .path = xasprintf("%s/%s", root->proctrack.path, run->path),
                            .oom_first = run->oom_first};
    workers_run(run->local->modifier, change_scores, on_scores_changed, change);
}

static int move_thread(pid_t thread, void *cores) {
    sched_setaffinity(thread, sizeof(cpu_set_t), cores);
    return 0;
}

static int idle_thread(pid_t thread, _unused_ void *userdata) {
    sched_setscheduler(thread, SCHED_IDLE, &(struct sched_param){0});
    return 0;
}

void limits_change(Run *run) {
    Local *local = run->local;
    bool is_pool_worker = run->attempt->task->spec->is_pool_worker;
    if (run->attempt->released || (is_pool_worker && !run->attempt->partner))
        cores_yield(run);
    else if (cores_assign(run, cpus_on_cores(run)) && !has(local, CONTROLLER_CPUSET))
        (void)tree_each_thread(run_tree(run), move_thread, run->cores ? run->cores : &local->cores);
    /* A pool's worker gets here between calls, when only its cores can have changed. */
    if (is_pool_worker && !run->attempt->released && !(run->cores && has(local, CONTROLLER_CPUSET)))
        return;
    CgroupLimits limits = plan(run);
    if (limits.idle && !has(local, CONTROLLER_CPU) && !TAKE(run->idle, true))
        (void)tree_each_thread(run_tree(run), idle_thread, NULL);
    /* Older kernels refuse to empty the cpuset of a cgroup that has processes. */
    if (!limits.cores)
        limits.cores = &local->cores;
    io_limits_change(run);
    update_oom_score(run);
    queue_change(local, run->path, &limits, local->root->controllers);
}

void limits_cap_pool(Local *local) {
    uint64_t peak;
    local->kernel_counts_peak =
        has(local, CONTROLLER_MEMORY) &&
        cgroup_read_number(tree_folder(task_root_trees(local->root)), "memory.peak", &peak) >= 0;
    if (local->pool_memory > 0)
        queue_change(local, "", &(CgroupLimits){.memory = local->pool_memory},
                     local->root->controllers & 1U << CONTROLLER_MEMORY);
}
