#include "daemon/daemon.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <systemd/sd-daemon.h>

#include "base/crash.h"
#include "base/log.h"
#include "daemon/bus/methods/methods.h"
#include "daemon/bus/server.h"
#include "daemon/config/capacity.h"
#include "daemon/config/overrides.h"
#include "daemon/config/quotas.h"
#include "daemon/config/reload.h"
#include "daemon/config/time-zone.h"
#include "daemon/core/output.h"
#include "daemon/core/past-share.h"
#include "daemon/core/prefetch.h"
#include "daemon/core/profiles.h"
#include "daemon/core/restore.h"
#include "daemon/exec/local/local.h"
#include "daemon/exec/local/upkeep.h"
#include "daemon/exec/slurm/slurm.h"
#include "daemon/hooks/hooks.h"
#include "daemon/instance/data-dir.h"
#include "daemon/instance/state-watch.h"
#include "daemon/monitor/expiry.h"
#include "daemon/monitor/last-seen.h"
#include "daemon/monitor/memory.h"
#include "daemon/monitor/timers.h"
#include "daemon/monitor/user-watch.h"

/* Carrying out an effect can change the core at once, as when a program is not found. So one turn
 * repeats the steps of advance(), up to this many times. */
#define ROUNDS_PER_TURN 4
#define RECALL_TIMEOUT USEC_PER_SEC
#define SHARED_HALF_LIFE (USEC_PER_SEC * 60 * 60 * 24 * 7)
/* The longest grace for the tasks of a queue that was deleted. It is short, as a new daemon in the
 * same folder has to wait for them. */
#define ABANDON_GRACE (5 * USEC_PER_SEC)

struct Daemon {
    const Location *location;
    bool shared;
    usec_t started_at;

    Settings settings;
    Capacity capacity;
    Supply supply;
    Timers timers;
    MemoryMonitor memory_monitor;
    Expiry expiry;
    Loop *loop;
    Gpus *gpus;
    GpuWatch *gpu_watch;
    char *claimed_data_dir; /* or NULL */
    Data *data;
    Runner *runner;
    Executor *local; /* owned by the runner */
    Core *core;
    Store *store;
    History *history;
    Hooks *hooks;
    Server *server;
    LastSeen last_seen;
    StateWatch *state_watch;
    UserWatch *user_watch; /* only if shared */
    Extras extras;         /* as loaded from the store; only during start-up */

    Watch signals;
    Timer watchdog;
    usec_t watchdog_interval;
    Error store_failure; /* set while the store cannot be written */
    bool lost_store, lacks_socket;
    bool restarts; /* it is closing only to start again, in the same process */
    Timer recall_timer;
    bool recall_is_overdue;
};

static Instant instant_now(void) {
    return (Instant){clock_now(CLOCK_MONOTONIC), clock_now(CLOCK_REALTIME)};
}

static void configure_owner(void *userdata, Owner *owner) {
    const Daemon *daemon = userdata;
    const UserSettings *user = settings_for_user(&daemon->settings, owner->uid),
                       *every_user = &daemon->settings.every_user;
    owner_set_limits(owner, (CapAmounts){{user->cpus, user->memory, user->gpus}});
    owner_set_weights(owner, user == every_user ? 0 : user->weight, every_user->weight);
    quotas_configure(&owner->ledger, &daemon->settings, &daemon->supply, owner->uid);
    data_count_disk(daemon->data, owner);
}

static int check_options(void *userdata, const Spec *spec, Error *error) {
    return runner_check(((Daemon *)userdata)->runner, spec, error);
}

static bool can_prefetch(void *userdata, const Spec *spec) {
    return local_can_prefetch(((Daemon *)userdata)->local, spec);
}

static const Proctrack *proctrack(void *userdata) {
    return local_proctrack(((Daemon *)userdata)->local);
}

static void describe(void *userdata, Dict *info) {
    const Daemon *daemon = userdata;
    dict_add_string(info, "socket", daemon->location->socket);
    dict_add_string(info, "state_dir", daemon->location->state);
    dict_add_string(info, "settings", daemon->location->settings);
    dict_add_double(info, "started_at", usec_to_seconds(daemon->started_at));
    local_describe(daemon->local, info);

    _cleanup_dict_ Dict overrides = {0};
    overrides_explain(&daemon->core->overrides, &daemon->settings, &overrides);
    dict_add_array(info, "overrides", &overrides);
}

static int configure(void *userdata, const Dict *changes, Error *error) {
    Daemon *daemon = userdata;
    int r = capacity_override(&daemon->capacity, daemon->core, changes, error);
    if (r < 0)
        return r;
    overrides_publish(daemon->location, &daemon->core->overrides);
    local_cap_pool(daemon->local, daemon->core->machine.total.of[RESOURCE_MEMORY]);
    return 0;
}

static Policy policy_of(Daemon *daemon) {
    const Settings *settings = &daemon->settings;
    Policy policy = {
        .rules = settings->rules,
        .has_admin_group = settings->admin_group != (gid_t)-1,
        .admin_group = settings->admin_group,
        .default_memory = settings->default_memory,
        .default_memory_is_auto = settings->default_memory_is_auto,
        .default_time = settings->default_time,
        .default_grace = settings->default_grace,
        .kill_delay = settings->hooks[HOOK_PRE_KILL] ? settings->hook_timeout : 0,
        .remote_slots = settings->slurm_max_jobs,
        .reports_cancels = settings->hooks[HOOK_PRE_KILL] || settings->hooks[HOOK_POST_KILL],
        .brief = settings->send_ahead,
        .history_cache = settings->history_cache,
        .configure_owner = configure_owner,
        .can_prefetch = can_prefetch,
        .check = check_options,
        .utc_offset = time_zone_offset,
        .userdata = daemon,
    };
    policy.rules.shared = daemon->shared;
    if (policy.rules.half_life == USEC_INFINITY)
        policy.rules.half_life = daemon->shared ? SHARED_HALF_LIFE : 0;
    return policy;
}

/* Sizes the pool by the machine, the settings and the overrides. */
static int measure_pool(Daemon *daemon, Error *error) {
    uint64_t cpus, memory;
    local_capacity(daemon->local, &cpus, &memory);
    capacity_measured(&daemon->capacity, &daemon->settings, cpus, memory);
    return configure(daemon, &(Dict){0}, error);
}

static void log_settings_warnings(const Daemon *daemon) {
    STRING_LIST_FOREACH (warning, string_list_of(&daemon->settings.warnings))
        log_warning("%.*s", (int)strcspn(warning, "\n"), warning);
}

/* The other parts keep a pointer to the settings, and so see the new ones at once. */
static int reload(void *userdata, Settings *fresh, Error *error) {
    Daemon *daemon = userdata;
    int r = capacity_configure(&daemon->capacity, &daemon->core->machine, fresh, error);
    if (r < 0) {
        error_prefix(error, "the settings stay as they were until the daemon is restarted: ");
        return r;
    }
    settings_keep_fixed(&daemon->settings, fresh);
    *fresh = TAKE(daemon->settings, *fresh);

    const Policy policy = policy_of(daemon);
    core_set_policy(daemon->core, &policy);
    expiry_set_keep_history(&daemon->expiry, daemon->settings.keep_history);
    data_settings_changed(daemon->data);
    log_settings_warnings(daemon);
    return measure_pool(daemon, error);
}

static void on_signal(void *userdata, _unused_ unsigned revents) {
    Daemon *daemon = userdata;
    struct signalfd_siginfo info;
    if (read(daemon->signals.fd, &info, sizeof(info)) == sizeof(info))
        daemon->server->closing = true;
}

/* Call before any thread starts, so that all threads inherit the signal mask. */
static int watch_signals(Daemon *daemon, Error *error) {
    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    sigaddset(&set, SIGINT);
    sigprocmask(SIG_SETMASK, &set, NULL);
    signal(SIGCHLD, SIG_DFL);
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);

    int fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        return error_set_errno(error, errno, "cannot watch for signals");
    watch_start(&daemon->signals, daemon->loop, fd, POLLIN, on_signal, daemon);
    return 0;
}

static int start_runner(Daemon *daemon, Error *error) {
    Loop *loop = daemon->loop;
    const Location *location = daemon->location;
    const Settings *settings = &daemon->settings;
    bool shared = daemon->shared;
    Executor *slurm;

    int r;
    if (settings->data && !shared &&
        (r = data_dir_claim(location, settings->data, &daemon->claimed_data_dir, error)) < 0)
        return r;
    const char *folder = daemon->claimed_data_dir ?: settings->data ?: location->data;
    if ((r = data_new(&(DataConfig){loop, folder, settings, shared}, &daemon->data, error)) < 0 ||
        (r = runner_new(&(RunnerConfig){loop, daemon->data, location, daemon->gpus, shared},
                        &daemon->runner, error)) < 0 ||
        (r = slurm_new(&(SlurmConfig){loop, daemon->runner, location, settings, folder, shared},
                       &slurm, error)) < 0)
        return r;
    if (shared)
        daemon->supply = supply_measure(data_folder(daemon->data));
    runner_set_executor(daemon->runner, EXECUTOR_REMOTE, slurm);
    return 0;
}

/* Called when files were removed from the scheduler's folders. Makes the socket and the local
 * executor's files again, or restarts the daemon if the store's log is gone. */
static void repair_files(void *userdata) {
    Daemon *daemon = userdata;
    if (daemon->server->closing)
        return;
    if (!store_has_log(daemon->store)) {
        log_warning("the store's write-ahead log was removed; opening the store again");
        daemon->restarts = daemon->server->closing = true;
        return;
    }

    Error error;
    if (!state_watch_has_socket(daemon->state_watch)) {
        int r = daemon_listen(daemon, -1, &error);
        if (r < 0)
            state_watch_retry(daemon->state_watch);
        if (!TAKE(daemon->lacks_socket, r < 0) || r >= 0)
            log_warning("%s", r < 0 ? error.message : "the socket was removed, and is made again");
    }
    local_restore_files(daemon->local);
}

static void identify_data(Daemon *daemon) {
    const Dict stored = extras_find(&daemon->extras, EXTRA_DATA_FOLDER);
    _cleanup_dict_ Dict identity = {0};
    if (data_identify(daemon->data, daemon->core, &stored, &identity))
        store_put_extra(daemon->store, EXTRA_DATA_FOLDER, &identity);
}

static int restore_core(Daemon *daemon, Error *error) {
    const Policy policy = policy_of(daemon);
    int r = capacity_configure(&daemon->capacity, &(Machine){0}, &daemon->settings, error);
    if (r < 0)
        return r;
    for (size_t i = 0; i < gpus_count(daemon->gpus); i++) {
        const GpuInfo *gpu = gpus_get(daemon->gpus, i);
        capacity_add_gpu(&daemon->capacity, (Gpu){.uuid = gpu->uuid,
                                                  .memory = gpu->memory,
                                                  .exclusive = gpu->is_exclusive,
                                                  .name = gpu->name,
                                                  .model = gpu->model,
                                                  .distances = gpu->distances});
    }
    const char *fault = daemon->capacity.configured.gpu_fault = gpus_fault(daemon->gpus);
    if (fault)
        log_warning("%.*s", (int)strcspn(fault, "\n"), fault);
    daemon->core = core_new(&daemon->capacity.configured, &policy, instant_now());

    r = store_open(daemon->loop, daemon->location->state, daemon->core, &daemon->store, error);
    if (r < 0 ||
        (r = history_new(daemon->loop, daemon->core, daemon->store, &daemon->history, error)) < 0)
        return r;
    data_set_history(daemon->data, daemon->history);
    /* If a halt was cut short, its cancels carry on. But the daemon must not exit after them, as
     * someone has just started it. */
    core_set_halting(daemon->core, false);
    daemon->extras = store_take_extras(daemon->store);
    identify_data(daemon);
    daemon->state_watch = state_watch_new(daemon->loop, daemon->location, repair_files, daemon);
    return 0;
}

/* Every part numbers the GPUs by their places in the pool, so it takes a restart to change that.
 * Tasks run on through it, and clients connect again. */
static void on_gpu_sample(void *userdata, const GpuSample *sample) {
    Daemon *daemon = userdata;
    local_apply_gpu_sample(daemon->local, sample);
    if (sample->has_new_gpus && !daemon->server->closing && !daemon->core->halting) {
        log_warning("the GPUs have changed; starting again to take them in");
        daemon->restarts = daemon->server->closing = true;
    }
}

static int watch_gpus(Daemon *daemon, Error *error) {
    const GpuWatchConfig config = {daemon->loop, daemon->core,  daemon->gpus, &daemon->settings,
                                   proctrack,    on_gpu_sample, daemon};
    return gpu_watch_new(&config, &daemon->gpu_watch, error);
}

/* Connects to the keeper and adopts the running tasks. This comes after the store is opened, so
 * that no keeper is left behind if the store is refused. */
static int take_over_tasks(Daemon *daemon, Error *error) {
    const LocalConfig config = {daemon->loop, daemon->runner, daemon->location, &daemon->settings,
                                daemon->gpus, daemon->shared, daemon->core,     daemon->gpu_watch};
    int r = local_new(&config, &daemon->local, error);
    if (r < 0)
        return r;
    runner_set_executor(daemon->runner, EXECUTOR_LOCAL, daemon->local);

    r = measure_pool(daemon, error);
    if (r < 0)
        return r;

    core_set_time(daemon->core, instant_now());
    runner_set_core(daemon->runner, daemon->core);
    const Dict last_seen = extras_find(&daemon->extras, EXTRA_LAST_SEEN);
    runner_adopt(daemon->runner, &last_seen);
    return 0;
}

static int watch_users(Daemon *daemon, Error *error) {
    const UserWatchConfig config = {daemon->loop, daemon->core, daemon->store, daemon->history,
                                    daemon->data};
    const Dict stored = extras_find(&daemon->extras, EXTRA_USERS);
    return daemon->shared ? user_watch_new(&config, &stored, &daemon->user_watch, error) : 0;
}

static int start_services(Daemon *daemon, Error *error) {
    const ServerConfig config = {
        .loop = daemon->loop,
        .core = daemon->core,
        .store = daemon->store,
        .history = daemon->history,
        .data = daemon->data,
        .runner = daemon->runner,
        .gpus = daemon->gpus,
        .gpu_watch = daemon->gpu_watch,
        .settings = &daemon->settings,
        .methods = bus_methods,
        .host = {proctrack, describe, configure, daemon, daemon->location->settings, reload},
        .shared = daemon->shared,
    };
    daemon->hooks = hooks_new(&(HooksConfig){daemon->loop, daemon->core, daemon->runner,
                                             daemon->store, &daemon->settings},
                              &daemon->extras);
    extras_clear(&daemon->extras);
    daemon->last_seen = (LastSeen){.loop = daemon->loop,
                                   .core = daemon->core,
                                   .runner = daemon->runner,
                                   .store = daemon->store};
    daemon->timers = (Timers){.loop = daemon->loop, .core = daemon->core};
    daemon->memory_monitor = (MemoryMonitor){.loop = daemon->loop, .core = daemon->core};
    daemon->expiry = (Expiry){.loop = daemon->loop,
                              .core = daemon->core,
                              .history = daemon->history,
                              .keep_history = daemon->settings.keep_history};
    int r = timers_start(&daemon->timers, error);
    return r < 0 ? r : server_new(&config, &daemon->server, error);
}

int daemon_new(const Location *location, bool shared, Daemon **ret, Error *error) {
    _cleanup_(daemon_freep) Daemon *daemon = xnew(Daemon);
    daemon->location = location;
    daemon->shared = shared;
    daemon->started_at = clock_now(CLOCK_REALTIME);

    int r;
    if ((r = settings_load(&daemon->settings, location->settings, error)) < 0 ||
        (r = loop_new(&daemon->loop, error)) < 0 || (r = watch_signals(daemon, error)) < 0 ||
        (r = gpus_new(&daemon->settings, &daemon->gpus, error)) < 0 ||
        (r = start_runner(daemon, error)) < 0 || (r = restore_core(daemon, error)) < 0 ||
        (r = watch_gpus(daemon, error)) < 0 || (r = take_over_tasks(daemon, error)) < 0 ||
        (r = watch_users(daemon, error)) < 0 || (r = start_services(daemon, error)) < 0)
        return r;
    log_settings_warnings(daemon);
    *ret = TAKE_PTR(daemon);
    return 0;
}

/* Returns whether everything is stored. */
static bool write_last(Daemon *daemon) {
    hooks_collect(daemon->hooks);
    shares_flush(daemon->core);
    profiles_flush(daemon->core, true);
    store_settle(daemon->store);
    return store_write(daemon->store, daemon->core, NULL) == 0;
}

static bool has_local_attempts(const Core *core) {
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        if (attempt->executor_kind == EXECUTOR_LOCAL)
            return true;
    return !list_is_empty(&core->effects);
}

/* Shuts down after the store has gone, when its paths may already belong to a new scheduler. If the
 * store was only moved or replaced, the tasks run on, for the next daemon to deal with. If it was
 * deleted, nobody could control them again, so they are stopped. */
static void leave_lost_store(Daemon *daemon) {
    _cleanup_free_ char *path = xasprintf("%s/" STORE_FILE, daemon->location->state);
    bool only_replaced = access(path, F_OK) == 0 && state_watch_has_socket(daemon->state_watch);
    bool deleted = store_is_deleted(daemon->store) && !only_replaced;
    (void)write_last(daemon);
    store_disown(daemon->store);
    if (deleted || !has_local_attempts(daemon->core))
        local_abandon(daemon->local, MIN(daemon->settings.default_grace, ABANDON_GRACE));
}

void daemon_free(Daemon *daemon) {
    if (!daemon)
        return;
    server_close(daemon->server);
    history_close(daemon->history);
    user_watch_free(daemon->user_watch);
    expiry_stop(&daemon->expiry);
    timers_stop(&daemon->timers);
    gpu_watch_free(daemon->gpu_watch);
    timer_stop(&daemon->memory_monitor.timer);
    last_seen_stop(&daemon->last_seen);

    if (daemon->lost_store)
        leave_lost_store(daemon);
    else if (daemon->server && write_last(daemon) && !has_local_attempts(daemon->core))
        local_halt(daemon->local);
    hooks_free(daemon->hooks);
    state_watch_free(daemon->state_watch);
    extras_clear(&daemon->extras);
    runner_free(daemon->runner);
    data_free(daemon->data);
    server_free(daemon->server);
    history_free(daemon->history);
    store_free(daemon->store);
    core_free(daemon->core);

    capacity_clear(&daemon->capacity);
    gpus_free(daemon->gpus);
    timer_stop(&daemon->watchdog);
    timer_stop(&daemon->recall_timer);
    watch_close(&daemon->signals);
    loop_free(daemon->loop);
    settings_clear(&daemon->settings);
    free(daemon->claimed_data_dir);
    free(daemon);
}

bool daemon_has_work(const Daemon *daemon) {
    return core_n_unfinished(daemon->core) > 0;
}

char *daemon_notice(Daemon *daemon) {
    return local_take_notice(daemon->local);
}

int daemon_listen(Daemon *daemon, int inherited, Error *error) {
    int fd = inherited >= 0 && state_watch_has_socket(daemon->state_watch)
                 ? fcntl(inherited, F_DUPFD_CLOEXEC, 3)
                 : -1;
    if (fd < 0 && (fd = state_watch_listen(daemon->state_watch, daemon->shared, error)) < 0)
        return fd;
    server_listen(daemon->server, fd);
    return 0;
}

void daemon_join_bus(Daemon *daemon) {
    Error error;
    if (server_join_bus(daemon->server, daemon->location->kind == LOCATION_SYSTEM, &error) < 0)
        log_warning("%s", error.message);
}

static void feed_watchdog(void *userdata) {
    Daemon *daemon = userdata;
    sd_notify(false, "WATCHDOG=1");
    timer_start(&daemon->watchdog, daemon->loop,
                clock_now(CLOCK_MONOTONIC) + daemon->watchdog_interval / 2, feed_watchdog, daemon);
}

static bool core_has_more(const Core *core) {
    return core_is_dirty(core) || !list_is_empty(&core->effects);
}

/* Lets the core decide, writes its decisions to the store, and only then carries them out. Fails as
 * store_write() does. */
static int advance(Daemon *daemon, Error *error) {
    int r = 0;
    for (unsigned i = 0; r == 0 && i < ROUNDS_PER_TURN && (i == 0 || core_has_more(daemon->core));
         i++) {
        hooks_collect(daemon->hooks); /* before the core drops a batch that was cleaned */
        if (daemon->server->closing)
            core_stop_prefetch(daemon->core);
        else
            core_advance(daemon->core);
        runner_prepare(daemon->runner);
        hooks_collect(daemon->hooks);
        r = store_write(daemon->store, daemon->core, error);
        if (r == -EAGAIN || r == -ENOTRECOVERABLE)
            return r;
        crash_point("daemon-before-effects");
        data_discount_room(daemon->data, store_reserve_spent(daemon->store));
        if (r == 0)
            server_written(daemon->server);
        runner_apply(daemon->runner, r == 0);
    }

    if ((daemon->store_failure.kind != ERROR_NONE) != (r < 0))
        log_warning("%s", r < 0 ? error->message : "the store can be written again");
    daemon->store_failure.kind = ERROR_NONE;
    if (r < 0)
        error_format(&daemon->store_failure, error->kind, 0, "%.*s",
                     (int)strcspn(error->message, "\n"), error->message);
    return r;
}

static int notice_lost_store(Daemon *daemon, Error *error) {
    int r =
        error_set(error, ERROR_FAILED,
                  "the scheduler has stopped, as its store in %s was removed, moved or "
                  "replaced\nif it was moved, 'cgsched start' carries on with CGSCHED_DIR set to "
                  "the new place",
                  daemon->location->state);
    daemon->lost_store = true;
    data_disown(daemon->data);
    server_fail_calls(daemon->server, error->message);
    return r;
}

/* An attempt that has survived every kill does not keep a halted daemon from exiting. */
static bool halt_is_complete(const Daemon *daemon) {
    if (!daemon->core->halting)
        return false;
    LIST_FOREACH (attempt, &daemon->core->attempts, Attempt, link)
        if (!attempt->stuck)
            return false;
    return !hooks_are_busy(daemon->hooks);
}

static void give_up_recall(void *userdata) {
    ((Daemon *)userdata)->recall_is_overdue = true;
}

/* Whether the daemon must wait, before it exits, for the keeper to give prefetched starts back.
 * Otherwise, after a reboot, nothing would show that those tasks never began. */
static bool awaits_recall(Daemon *daemon) {
    bool any = false;
    LIST_FOREACH (attempt, &daemon->core->attempts, Attempt, link)
        any |= attempt->provisional;
    if (any && !timer_is_started(&daemon->recall_timer))
        timer_start(&daemon->recall_timer, daemon->loop,
                    clock_now(CLOCK_MONOTONIC) + RECALL_TIMEOUT, give_up_recall, daemon);
    return any && !daemon->recall_is_overdue;
}

int daemon_run(Daemon *daemon, Error *error) {
    if (sd_watchdog_enabled(false, &daemon->watchdog_interval) > 0)
        feed_watchdog(daemon);

    for (bool busy = true;;) {
        int r = loop_wait(daemon->loop, !busy);
        if (r < 0)
            return error_set_errno(error, r, "cannot wait for events");
        core_set_time(daemon->core, instant_now());
        if (!store_is_in_place(daemon->store))
            return notice_lost_store(daemon, error);
        loop_dispatch(daemon->loop);
        memory_monitor_read(&daemon->memory_monitor);
        user_watch_run(daemon->user_watch);

        r = advance(daemon, error);
        if (r == -ENOTRECOVERABLE) {
            runner_release(daemon->runner);
            return r;
        }
        if (r != -EAGAIN) {
            if (!daemon->server->closing)
                hooks_run(daemon->hooks);
            server_answer(daemon->server, r < 0 ? error : NULL);
        }
        busy = r != -EAGAIN && history_run(daemon->history);
        busy |= server_flush(daemon->server) && r != -EAGAIN;
        runner_release(daemon->runner);
        busy |= r == 0 && (core_has_more(daemon->core) || store_has_extras_to_write(daemon->store));
        core_set_obstacle(daemon->core, daemon->store_failure.kind != ERROR_NONE
                                            ? daemon->store_failure.message
                                            : data_obstacle(daemon->data));
        last_seen_arm(&daemon->last_seen);
        if (r != -EAGAIN)
            history_arm(daemon->history);
        if (!daemon->server->closing) {
            timers_arm(&daemon->timers);
            gpu_watch_run(daemon->gpu_watch);
            memory_monitor_arm(&daemon->memory_monitor);
            expiry_arm(&daemon->expiry);
        }
        if ((daemon->server->closing || halt_is_complete(daemon)) && r != -EAGAIN &&
            !server_owes_replies(daemon->server) && !awaits_recall(daemon))
            return daemon->restarts ? -ERESTART : 0;
    }
}

int daemon_wind_down(Daemon *daemon, Error *error) {
    assert(!daemon_has_work(daemon));
    core_set_halting(daemon->core, true);
    return daemon_run(daemon, error);
}
