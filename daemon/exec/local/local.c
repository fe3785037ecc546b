/* The local executor's operations. state.h describes the files that do the work. */

#include "daemon/exec/local/local.h"
#include "daemon/exec/local/helper-cgroup.h"

#include "base/log.h"
#include "cgroup/capacity.h"
#include "daemon/exec/local/advance.h"
#include "daemon/exec/local/end.h"
#include "daemon/exec/local/exec.h"
#include "daemon/exec/local/gpu-use.h"
#include "daemon/exec/local/io-limits.h"
#include "daemon/exec/local/limits.h"
#include "daemon/exec/local/link.h"
#include "daemon/exec/local/prefetch.h"
#include "daemon/exec/local/requests.h"
#include "daemon/exec/local/run.h"
#include "daemon/exec/local/sample.h"
#include "daemon/exec/local/start.h"
#include "daemon/exec/local/subreaper-root.h"
#include "daemon/exec/local/systemd.h"
#include "daemon/exec/local/user-cgroups.h"

#define MAX_FDS_FOR_RUNS 1024
/* On a root without cgroups: the identity that it had when a command last said what that means. */
#define TOLD_NOTE "told"

static Local *local_of(Executor *executor) {
    return container_of(executor, Local, executor);
}

static int check(Executor *executor, const Spec *spec, Error *error) {
    if ((spec->script.data || spec->append) && local_keeper_is_outdated(executor))
        return error_set(
            error, ERROR_NOT_SUPPORTED,
            "the keeper is of an older release, which cannot run a stored script or append to a "
            "file\n"
            "restart the scheduler when no task is running: cgsched stop; cgsched start");
    return limits_check(local_of(executor), spec, error);
}

static void prepare(Executor *executor, Attempt *attempt) {
    dict_clear(&attempt->handle);
    /* "site" is the stored key for the cgroup root. */
    dict_add_uint(&attempt->handle, "site", local_of(executor)->root->identity);
    if (local_of(executor)->has_user_cgroups)
        dict_add_text(&attempt->handle, "parent",
                      user_cgroup_name(attempt->uid, attempt->is_borrower).text);
    const Batch *batch = task_batch(attempt->task);
    if (batch->foreground && (attempt->task->spec->terminal ||
                              (batch->extra_fds && dict_has(batch->extra_fds, KEEPER_TTY_KEY))))
        dict_add_bool(&attempt->handle, "session_leader", true);
}

static void start(Executor *executor, Attempt *attempt, const StartRequest *start_request) {
    start_attempt(local_of(executor), attempt, start_request);
}

/* An earlier daemon may have died between storing a pause, a stop or a limit and carrying it
 * out. */
static unsigned effects_to_repeat(const Attempt *attempt) {
    unsigned effects = EFFECT_LIMIT | EFFECT_FREEZE;
    if (attempt->stop == STOP_TERMINATE && !attempt->deferred)
        effects |= EFFECT_TERMINATE;
    if (attempt->stop == STOP_KILL && !attempt->deferred)
        effects |= EFFECT_KILL;
    return effects;
}

static void adopt(Executor *executor, Attempt *attempt) {
    Local *local = local_of(executor);
    AttemptName name = attempt_name(attempt);
    Run *run = run_find(local, name.text);
    if (!run) /* the keeper may yet report it, unless it is `ready` */
        run = run_new(local, attempt_path(attempt).text, local->ready ? PHASE_UNKNOWN : PHASE_SENT);
    run->user_cgroup = user_cgroup_of(local, attempt);
    run->attempt = attempt;
    attempt->executor_data = run;
    run->adopted = true;
    run->root_identity = dict_get_uint(&attempt->handle, "site", 0);
    run->effects = effects_to_repeat(attempt);
    limits_adopt(run);
    sample_adopt(run);
    run_advance(run);
}

typedef struct StrayScan {
    Local *local;
    const char *parent; /* the user's cgroup that is being listed; or NULL */
} StrayScan;

static int add_stray(Cgroup cgroup, void *userdata) {
    const StrayScan *scan = userdata;
    Local *local = scan->local;
    if (strlen(cgroup.name) >= KEEPER_NAME_SIZE || run_find(local, cgroup.name))
        return 0;
    const char *rest = scan->parent ? NULL : location_skip_user_cgroup(cgroup.name);
    if (rest && !*rest)
        return cgroup_each_child(cgroup, add_stray, &(StrayScan){local, cgroup.name});

    _cleanup_free_ char *path =
        scan->parent ? xasprintf("%s/%s", scan->parent, cgroup.name) : xstrdup(cgroup.name);
    run_new(local, path, local->ready ? PHASE_UNKNOWN : PHASE_SENT);
    return 0;
}

static void adopted_all(Executor *executor) {
    Local *local = local_of(executor);
    int r = cgroup_each_child(tree_folder(task_root_trees(local->root)), add_stray,
                              &(StrayScan){local, NULL});
    if (r < 0)
        log_warning("cannot look for stray cgroups: %s", strerror(-r));
    local->adopted_all = true;
    LIST_FOREACH (run, &local->runs, Run, link)
        if (!run->attempt)
            run_advance(run);
}

static void control(_unused_ Executor *executor, Attempt *attempt, unsigned effects) {
    Run *run = attempt->executor_data;
    if (!run || run->phase == PHASE_ENDED)
        return;
    if (run->phase == PHASE_DELAYED) {
        if (effects & (EFFECT_TERMINATE | EFFECT_KILL))
            run_give_up(run);
        return;
    }
    effects = prefetch_control(run, effects);
    if (effects & EFFECT_KILL)
        io_limits_lift(run);
    /* The effects wait until the keeper has forked, as no process may be started in a cgroup
     * that was killed. */
    run->effects |= effects;
    if (effects & EFFECT_SIGNAL) {
        run->signals |= attempt->signals;
        run->main_signals |= attempt->main_signals;
        run->step_signals |= attempt->step_signals;
    }
    run_advance(run);
}

static void release(_unused_ Executor *executor, Attempt *attempt) {
    if (attempt->executor_data)
        run_discard(attempt->executor_data);
}

static void inspect_memory(Run *run, Inspection *ret) {
    uint64_t memory = 0;
    if (controllers_have(run->local->root->controllers, CONTROLLER_MEMORY))
        (void)cgroup_read_number(run_cgroup(run), "memory.current", &memory);
    else {
        memory = sample_memory(run);
        ret->usage.needed_memory = MAX(ret->usage.needed_memory, memory);
    }
    run->peak_memory = MAX(run->peak_memory, memory);
    ret->usage.peak_memory = MAX(ret->usage.peak_memory, memory);
    dict_add_uint(&ret->detail, "memory", memory);
}

static void inspect(Executor *executor, const Attempt *attempt, bool measure, Inspection *ret) {
    Run *run = attempt->executor_data;
    if (!run)
        return;
    if (run->phase == PHASE_DELAYED) {
        _cleanup_free_ char *message =
            xasprintf("its start is delayed: %s",
                      run->exit.cause == ENOTCONN ? "the keeper is restarting"
                      : run->exit.cause == EAGAIN ? "no more processes can be made for now"
                                                  : strerror(run->exit.cause));
        dict_add_text(&ret->detail, "message", message);
        return;
    }

    _cleanup_free_ char *folder =
        xasprintf("%s/%s", local_of(executor)->root->tasks_folder, run->path);
    if (!run->local->root->no_cgroups)
        dict_add_text(&ret->detail, "cgroup", folder);
    run_describe_tracking(run, &ret->detail);
    if (run->pid > 0 && run->phase < PHASE_DRAINING)
        dict_add_int(&ret->detail, "pid", run->pid);
    if (run->phase == PHASE_DRAINING && attempt->exited && attempt->stop == STOP_NONE)
        dict_add_text(&ret->detail, "message",
                      "its main process has exited, and what it left may still finish");
    gpu_use_describe(run, &ret->detail);
    memcpy(ret->usage.enforced, run->enforced, sizeof(run->enforced));
    if (measure) {
        end_measure(run, &ret->usage);
        inspect_memory(run, ret);
        measurement_describe(&run->measurement, true, &ret->detail);
    }
}

static void flush(Executor *executor) {
    requests_flush(local_of(executor));
    user_cgroups_follow_core(local_of(executor));
}

static void local_free(Executor *executor) {
    Local *local = local_of(executor);
    link_close(local);
    if (local->modifier)
        workers_free(local->modifier);
    if (local->sampler)
        workers_free(local->sampler);
    timer_stop(&local->sample_timer);
    timer_stop(&local->delay.timer);
    LIST_DRAIN (run, &local->runs, Run, link)
        run_free(run);
    LIST_DRAIN (run, &local->delayed, Run, link)
        run_free(run);
    heap_clear(&local->measured);
    heap_clear(&local->fresh);
    user_cgroups_free(local);
    safe_close(local->connector.child_fd);
    task_root_free(local->root);
    free(local->linger_file);
    free(local);
}

static const ExecutorOps local_ops = {
    .check = check,
    .prepare = prepare,
    .start = start,
    .adopt = adopt,
    .adopted_all = adopted_all,
    .control = control,
    .release = release,
    .exec = exec_in_attempt,
    .begin_step = exec_begin_step,
    .inspect = inspect,
    .flush = flush,
    .start_helper = helper_cgroup_start,
    .free = local_free,
};

/* Raises the daemon's own limit. Tasks still get the old one, and runs may keep a quarter of the
 * new one open. */
static void raise_descriptor_limit(Local *local) {
    struct rlimit *given = &local->connector.descriptor_limit;
    getrlimit(RLIMIT_NOFILE, given);
    (void)setrlimit(RLIMIT_NOFILE, &(struct rlimit){given->rlim_max, given->rlim_max});
    local->max_fds = MIN(given->rlim_max / 4, MAX_FDS_FOR_RUNS);
}

/* In a scope of its own, the daemon outlives the login or the task that happened to start it. */
static void leave_session(const Location *location) {
    if (location->kind == LOCATION_SYSTEM || systemd_runs_us() || !systemd_is_at_hand())
        return;
    Error error;
    if (systemd_start_scope("cgschedd", "cgsched daemon", getpid(), false, &error) < 0)
        log_warning("%s", error.message);
}

static int set_up(Local *local, Error *error) {
    Loop *loop = local->config.loop;
    raise_descriptor_limit(local);
    leave_session(local->config.location);
    int r;
    if ((r = workers_new(loop, 1, &local->connect_worker, error)) < 0 ||
        (r = workers_new(loop, 1, &local->modifier, error)) < 0 ||
        (r = workers_new(loop, 1, &local->sampler, error)) < 0 || (r = link_open(local, error)) < 0)
        return r;

    r = local->root->ops->leave_task(local->root);
    if (r < 0)
        return error_set_errno(error, r, "cannot leave the task that started the daemon");
    if (sched_getaffinity(local->connector.pid, sizeof(local->cores), &local->cores) < 0 &&
        sched_getaffinity(0, sizeof(local->cores), &local->cores) < 0)
        return error_set_errno(error, errno, "cannot count the cores");
    local->linger_file = systemd_linger_file(local->connector.pid);
    return 0;
}

int local_new(const LocalConfig *config, Executor **ret, Error *error) {
    Local *local = xnew(Local);
    local->executor = (Executor){&local_ops, config->runner};
    local->config = *config;
    local->advance = run_advance;
    local->connector = (Connector){.location = config->location,
                                   .needs_cgroups = config->shared,
                                   .is_strict = config->settings->strict,
                                   .child_fd = -1};
    list_init(&local->runs);
    list_init(&local->delayed);
    sample_init(local);
    list_init(&local->user_cgroups);

    int r = set_up(local, error);
    if (r < 0) {
        local_free(&local->executor);
        return r;
    }
    *ret = &local->executor;
    return 0;
}

void local_capacity(Executor *executor, uint64_t *ret_cpus, uint64_t *ret_memory) {
    const Local *local = local_of(executor);
    *ret_cpus = (uint64_t)CPU_COUNT(&local->cores) * MILLI;
    *ret_memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    local->root->ops->narrow_capacity(local->root, ret_cpus, ret_memory);
    cgroup_v1_narrow_capacity("/proc/self", ret_cpus, ret_memory);
}

void local_cap_pool(Executor *executor, uint64_t memory) {
    Local *local = local_of(executor);
    local->pool_memory = memory;
    limits_cap_pool(local);
    user_cgroups_update(local);
}

void local_apply_gpu_sample(Executor *executor, const GpuSample *sample) {
    gpu_use_apply_sample(local_of(executor), sample);
}

const Proctrack *local_proctrack(Executor *executor) {
    return &local_of(executor)->root->proctrack;
}

void local_list_gaps(Executor *executor, const Spec *spec, Buffer *gaps) {
    limits_list_gaps(local_of(executor), spec, gaps);
}

bool local_keeper_is_outdated(Executor *executor) {
    const Local *local = local_of(executor);
    return local->keeper_pid > 0 && local->connector.is_outdated;
}

/* Returns NULL if there is nothing to warn of. */
static char *make_warning(const Local *local, const char *no_cgroups) {
    _cleanup_buffer_ Buffer text = {0};
    if (no_cgroups)
        buffer_printf(&text, "tasks get no cgroups, so " SUBREAPER_WEAKNESSES ": %s", no_cgroups);
    if (local->linger_file && access(local->linger_file, F_OK) < 0)
        buffer_printf(&text, "%s" LINGER_WARNING, no_cgroups ? "\n" : "");
    return text.size > 0 ? buffer_steal(&text) : NULL;
}

void local_describe(Executor *executor, Dict *info) {
    const Local *local = local_of(executor);
    _cleanup_dict_ Dict enforced = {0};
    limits_describe(local, &enforced);
    if (local->keeper_pid > 0)
        dict_add_int(info, "keeper_pid", local->keeper_pid);
    if (local_keeper_is_outdated(executor))
        dict_add_bool(info, "keeper_outdated", true);
    if (local->root->root_folder)
        dict_add_text(info, "cgroup", local->root->root_folder);
    dict_add_text(info, "tracking", local->root->proctrack.ops->name);
    dict_add_dict(info, "enforced", &enforced);
    _cleanup_free_ char *warning = make_warning(local, local->root->no_cgroups);
    if (warning)
        dict_add_text(info, "warning", warning);
}

char *local_take_notice(Executor *executor) {
    const Local *local = local_of(executor);
    Tree trees = task_root_trees(local->root);
    uint64_t told = 0;
    (void)tree_recall(trees, TOLD_NOTE, &told, sizeof(told));
    bool must_tell = local->root->no_cgroups && told != local->root->identity;
    if (must_tell)
        (void)tree_note(trees, TOLD_NOTE, &local->root->identity, sizeof(told));
    return make_warning(local, must_tell ? local->root->no_cgroups : NULL);
}

/* If the connection is down, it is made once more, so that the keeper can be told to quit. */
void local_halt(Executor *executor) {
    Local *local = local_of(executor);
    _cleanup_(channel_freep) Channel *channel = TAKE_PTR(local->channel);
    link_close(local);
    if (!channel && connect_to_keeper(&local->connector) >= 0) {
        channel = TAKE_PTR(local->connector.channel);
        task_root_free(local->root);
        local->root = TAKE_PTR(local->connector.root);
    }
    if (channel)
        keeper_dismiss(&local->connector, channel);
    local->root->ops->remove(local->root, local->config.location);
}
