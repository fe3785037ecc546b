#include "daemon/core/submit.h"

#include "base/text.h"
#include "daemon/core/actor.h"
#include "daemon/core/admission.h"
#include "daemon/core/batch-quota.h"
#include "daemon/core/batch.h"
#include "daemon/core/deadlock.h"
#include "daemon/core/declared-files.h"
#include "daemon/core/expansion.h"
#include "daemon/core/graph.h"
#include "daemon/core/key.h"
#include "daemon/core/notification.h"
#include "daemon/core/oversight.h"
#include "daemon/core/policy.h"
#include "daemon/core/pool-call.h"
#include "daemon/core/recurrence.h"
#include "daemon/core/spec.h"
#include "daemon/core/task.h"
#include "protocol/options.h"

/* After which a recurring task tries again to submit a run that was refused. */
#define REFUSED_RUN_DELAY (60 * USEC_PER_SEC)

static const char default_environment[] = "PATH=/usr/local/bin:/usr/bin:/bin";

static int check_command(const Spec *spec, const Sweep *sweep, Error *error) {
    bool has_argv = spec->argv.size > 0;
    const char *cwd = spec->cwd;

    if (spec->actor && sweep->batch > 1)
        return error_set(error, ERROR_INVALID, "batch: a call to an actor takes one value");
    if (spec->actor && sweep->n_nameless > 1)
        return error_set(error, ERROR_INVALID,
                         "a call to an actor takes one value, but there are %zu lists of them\n"
                         "give --each once",
                         sweep->n_nameless);
    if (spec->need.executor_kind == EXECUTOR_WARM && cwd && *cwd != '/')
        return error_set(error, ERROR_INVALID, "cwd: '%s' is not an absolute path", cwd);
    if (!executor_traits[spec->need.executor_kind].runs_command)
        return has_argv ? error_set(error, ERROR_INVALID, "a call has a payload, not a command")
                        : check_assignments("env", spec->env, error);
    if (spec->payload.data || spec->worker >= 0)
        return error_set(error, ERROR_INVALID, "only a call to an actor has a payload or a worker");
    if (!has_argv && !sweep->commands)
        return error_set(error, ERROR_INVALID, "there is no command to run");
    if (has_argv && sweep->commands)
        return error_set(error, ERROR_INVALID, "the rows are commands already: give no other");
    if (spec->script.data && (spec->shell || sweep->commands))
        return error_set(error, ERROR_INVALID, "a stored script takes arguments, not a shell line");
    if (cwd && *cwd != '/' && *cwd != '{')
        return error_set(error, ERROR_INVALID, "cwd: '%s' is not an absolute path", cwd);
    if (spec->foreground && (sweep->n_rows > 0 || spec->key))
        return error_set(error, ERROR_INVALID,
                         "a task in the foreground cannot be a sweep or have a key: use submit");
    if (spec->stdin_file && spec->stdin_data.data)
        return error_set(error, ERROR_INVALID, "give stdin-file or stdin-data, not both");
    if (spec->replicas > 0 && (spec->stdin_file || spec->stdin_data.data))
        return error_set(error, ERROR_INVALID, "a worker reads its calls on stdin: drop --stdin");
    int r;
    if ((r = sweep_check_script(sweep, &spec->options, error)) < 0 ||
        (r = expansion_check_slot(sweep, &spec->options, error)) < 0 ||
        (r = expansion_check_label(sweep, &spec->options, "name", error)) < 0 ||
        (r = expansion_check_label(sweep, &spec->options, "key", error)) < 0)
        return r;
    return check_assignments("env", spec->env, error)
               ?: check_assignments("env-pattern", spec->env_pattern, error);
}

static int check_room(const Core *core, const Owner *owner, const BatchPlan *plan, const Spec *spec,
                      Error *error) {
    uint64_t n_staged = plan->n_tasks;
    if (core->n_staged > 0)
        n_staged += core->next_id - core->batches.items[core->batches.n - core->n_staged]->first;

    if (core->halting)
        return error_set(error, ERROR_HALTED, "the scheduler is halting");
    if (n_staged > LIMIT_REQUEST_TASKS)
        return error_set(error, ERROR_LIMIT, "too many tasks for one request: the limit is %d",
                         LIMIT_REQUEST_TASKS);
    if (plan->depth > LIMIT_NESTING)
        return error_set(error, ERROR_LIMIT, "tasks are nested too deeply: the limit is %d",
                         LIMIT_NESTING);
    /* A notification gets past a full queue. A batch makes one as it finishes, so those cannot pile
     * up; those that wait for earlier tasks could, and have a bound. */
    Ledger ledger = owner->ledger;
    uint64_t *most = &ledger.limit[QUOTA_TASKS];
    if (spec->notification)
        *most = dict_has(plan->record, "after-any") ? saturating_add(*most, *most) : 0;
    return ledger_check(&ledger, QUOTA_TASKS, plan->n_tasks, error);
}

/* An option that only Slurm understands would otherwise be ignored without a word. */
static int imply_slurm(Dict *options, Error *error) {
    const char *on = dict_get_string(options, "on");
    for (const Option *option = NULL; (option = option_next(option, OPTIONS_SLURM));) {
        if (!dict_has(options, option->key))
            continue;
        if (on && streq(on, "local"))
            return error_set(error, ERROR_INVALID, "--%s is for Slurm, and so excludes --on local",
                             option->key);
        if (!on)
            dict_add_string(options, "on", "slurm");
        break;
    }
    return 0;
}

/* 1 or 2 if the path is one that a process opens its own stdout or stderr by; else 0. */
static int stream_named_by(const char *path) {
    static const char *const names[] = {"/dev/stdout", "/dev/stderr",     "/dev/fd/1",
                                        "/dev/fd/2",   "/proc/self/fd/1", "/proc/self/fd/2",
                                        NULL};
    int index = path ? text_index(names, path) : -1;
    return index < 0 ? 0 : 1 + index % 2;
}

/* A task's outputs are opened before it has streams, so such a path can only mean "as usual". */
static int settle_streams(Dict *options, Error *error) {
    int output = stream_named_by(dict_get_string(options, "output"));
    int errors = stream_named_by(dict_get_string(options, "error"));
    bool has_file = dict_has(options, "output") && output == 0;
    if (output == STDERR_FILENO || errors == (has_file ? STDERR_FILENO : STDOUT_FILENO))
        return error_set(
            error, ERROR_INVALID,
            "--output and --error take files, not the task's streams\n"
            "redirect in a shell line instead, such as --shell 'CMD 2>&1' or 'CMD >FILE'");
    if (output != 0)
        dict_remove(options, "output");
    if (errors != 0)
        dict_remove(options, "error");
    return 0;
}

/* "auto" stays here if it could ever fit here. */
static void settle_executor_kind(const Core *core, Owner *owner, Dict *options) {
    const char *on = dict_get_string(options, "on");
    if (!on || !streq(on, "auto"))
        return;
    dict_remove(options, "on");
    if (spec_check(core, owner, options, NULL) == -ERROR_NEVER_FITS)
        dict_add_string(options, "on", "remote");
}

static Batch *stage_batch(Core *core, BatchPlan *plan, StringList environment) {
    Batch *batch;
    plan->environment = environment_intern(core, environment, 0);
    int r = batch_new(core, plan, &batch);
    assert(r == 0);
    environment_unref(core, plan->environment);
    batch->staged = true;
    core->n_staged++;
    batch_charge_unstored(batch);
    return batch;
}

/* A run has the locks of its recurring task, and what an administrator set there may pass the
 * rules. */
static int check_rules(const Core *core, const Caller *caller, Owner *owner, const Spec *spec,
                       Error *error) {
    _cleanup_dict_ Dict unlocked = {0};
    if (spec->locked.size > 0)
        dict_assign(&unlocked, &spec->options);
    STRING_LIST_FOREACH (key, spec->locked)
        dict_remove(&unlocked, key);
    must(dict_status(&unlocked));
    int r = caller->is_admin || spec_is_locked(spec, "queue")
                ? 0
                : admission_check_access(spec, &caller->credentials, error);
    return r
               ?: admission_check_maxima(core, owner, spec,
                                         spec->locked.size > 0 ? &unlocked : NULL, error);
}

static int stage_rows(Core *core, const Caller *caller, BatchPlan *plan, const Spec *spec,
                      const Sweep *sweep, StringList environment, Ids *ids, Error *error) {
    Dict *record = plan->record;
    _cleanup_ids_ Ids own = {0}, picks = {0};
    Owner *owner = core_owner(core, plan->credentials.uid);
    uint64_t n_rows = spec->replicas ?: MAX(sweep->n_rows, 1);

    int r;
    if ((r = check_command(spec, sweep, error)) < 0 ||
        (r = declared_files_check(sweep, spec, error)) < 0 ||
        (r = recurrence_check(spec, sweep, record, environment, error)) < 0 ||
        (r = actor_check(core, owner, sweep, spec, error)) < 0 ||
        (r = spec_validate(core, owner, spec, error)) < 0 ||
        (r = check_rules(core, caller, owner, spec, error)) < 0 ||
        (r = graph_check(core, owner, record, n_rows, error)) < 0)
        return r;

    if (spec->key) {
        r = keys_check_quota(owner, sweep, spec, error)
                ?: keys_resolve(core, owner->uid, sweep, spec, record, &own, &picks, error);
        if (r < 0)
            return r;
        plan->n_tasks = (uint32_t)ids_count(&picks);
        dict_add_ids(record, "picks", &picks);
    } else {
        plan->n_tasks = (uint32_t)n_rows;
        ids_add_range(&own, plan->first, plan->first + n_rows - 1);
    }

    r = check_room(core, owner, plan, spec, error);
    if (r < 0)
        return r;
    /* One notification covers the new tasks and those that keys found, so the batch has none. */
    _cleanup_dict_ Dict without_notify = {0};
    bool notifies_at_once = plan->n_tasks < n_rows && spec->notify && spec->every == 0;
    if (notifies_at_once) {
        dict_assign(&without_notify, &spec->options);
        dict_remove(&without_notify, "notify");
        plan->options = &without_notify;
    }
    const Batch *batch = plan->n_tasks > 0 ? stage_batch(core, plan, environment) : NULL;
    plan->options = &spec->options;
    /* The notification of a batch that has finished cannot be refused. */
    if (batch && (!spec->notification || dict_has(record, "after-any")))
        r = batch_check_quotas(batch, error);
    if (r >= 0 && batch)
        r = deadlock_check_submit(core, batch, error);
    if (r >= 0 && caller->attempt) /* its task keeps the ids, as its last submit */
        r = ledger_check(&owner->ledger, QUOTA_MEMORY, own.n * sizeof(IdRange), error);
    if (r >= 0 && notifies_at_once) {
        _cleanup_dict_ Dict request = {0};
        _cleanup_ids_ Ids notification = {0};
        notification_request_for_ids(sweep, spec, environment, &own, &request);
        r = core_stage(core, &(Caller){.credentials = caller->credentials}, &request, &notification,
                       error);
    }
    if (r < 0)
        core_drop_staged(core);
    else
        ids_add_all(ids, &own);
    return r;
}

static int stage_child(Core *core, const Caller *caller, const Task *parent, const Dict *request,
                       Ids *ids, Error *error) {
    _cleanup_dict_ Dict options = {0}, record = {0};
    options_extract(request, OPTIONS_MUTABLE | OPTIONS_FIXED | OPTIONS_ACTOR | OPTIONS_INTERNAL,
                    &options);
    options_extract(request, OPTIONS_EDGES | OPTIONS_SWEEP, &record);
    if (dict_get_bool(&options, "bash")) {
        dict_remove(&options, "shell");
        dict_add_bool(&options, "shell", true);
    }
    int r;
    if ((r = imply_slurm(&options, error)) < 0 || (r = settle_streams(&options, error)) < 0)
        return r;
    Owner *owner = core_owner(core, caller->credentials.uid);
    owner_join_groups(core, owner, &caller->credentials);
    StringList environment = dict_has(request, "environ")
                                 ? dict_get_list(request, "environ")
                                 : (StringList){default_environment, sizeof(default_environment)};
    r = call_settle(core, owner, &record, &options, &environment, error);
    if (r < 0)
        return r;
    settle_executor_kind(core, owner, &options);
    admission_add_defaults(core, owner, &options);

    /* It points into the request, as the record will grow. */
    _cleanup_(sweep_clear) Sweep sweep = {0};
    if ((r = sweep_init(&sweep, request, error)) < 0 ||
        (r = expansion_check_size(&sweep, &options, error)) < 0)
        return r;
    expansion_mark_patterns(&sweep, &options);
    sweep_save_symbols(&sweep, &record);
    must(dict_status(&options) < 0 ? -ENOMEM : dict_status(&record));
    Spec spec;
    spec_init(&spec, core, &options);

    BatchPlan plan = {
        .first = core->next_id,
        .credentials = caller->credentials,
        .submitted_at = core->now.realtime,
        .parent = parent ? task_id(parent) : 0,
        /* A task that resubmits itself detached would otherwise reach the nesting limit. */
        .depth =
            parent && !spec.detach ? task_batch(parent)->depth + !task_batch(parent)->recurs : 0,
        .record = &record,
        .options = &options,
    };
    return stage_rows(core, caller, &plan, &spec, &sweep, environment, ids, error);
}

int core_stage(Core *core, const Caller *caller, const Dict *request, Ids *ids, Error *error) {
    return stage_child(core, caller, caller->attempt ? caller->attempt->task : NULL, request, ids,
                       error);
}

int core_stage_worker(Core *core, const Batch *pool, const Dict *options, Error *error) {
    Dict record = {0};
    BatchPlan plan = {
        .first = core->next_id,
        .n_tasks = 1,
        .credentials = pool->credentials,
        .submitted_at = core->now.realtime,
        .parent = pool->first,
        .depth = pool->depth,
        .record = &record,
        .options = options,
    };
    const Batch *batch = stage_batch(core, &plan, string_list_of(&pool->environment->list));
    int r = batch_check_quotas(batch, error);
    if (r < 0)
        core_drop_staged(core);
    return r;
}

static Ids *last_submit(Core *core, const Caller *caller) {
    if (caller->attempt)
        return &task_extra(caller->attempt->task)->last;
    return &core_owner(core, caller->credentials.uid)->last;
}

const Ids *core_last_submit(Core *core, const Caller *caller) {
    return last_submit(core, caller);
}

void core_commit_staged(Core *core, const Caller *caller, const Ids *ids) {
    for (; core->n_staged > 0; core->n_staged--) {
        Batch *batch = core->batches.items[core->batches.n - core->n_staged];
        batch->staged = false;
        batch_touch(core, batch);
        batch_unsettle(core, batch);
        ids_add_range(&core->events[EVENT_CHANGED], batch->first, batch_last(batch));
    }
    if (ids->n == 0)
        return;

    Ids *last = last_submit(core, caller);
    ids_clear(last);
    ids_add_all(last, ids);
    Owner *owner = core_owner(core, caller->credentials.uid);
    if (caller->attempt)
        task_touch(core, caller->attempt->task);
    else if (!TAKE(owner->dirty, true))
        VECTOR_PUSH(&core->dirty.owners, owner);
}

void core_drop_staged(Core *core) {
    for (; core->n_staged > 0; core->n_staged--) {
        Batch *batch = core->batches.items[--core->batches.n];
        core->next_id = batch->first;
        batch_free(core, batch);
    }
}

void submit_next_run(Core *core, Task *task) {
    const Credentials *user = &task_batch(task)->credentials;
    const Caller caller = {.credentials = *user, .is_admin = policy_is_admin(&core->policy, user)};
    _cleanup_dict_ Dict request = {0};
    _cleanup_ids_ Ids ids = {0};
    Error error;
    recurrence_request(task, &request);
    if (stage_child(core, &caller, task, &request, &ids, &error) >= 0) {
        core_commit_staged(core, &caller, &(Ids){0});
        recurrence_note_run(core, task, ids.ranges[0].first);
        return;
    }
    _cleanup_free_ char *message = xasprintf("its run is due, but was refused: %s", error.message);
    task_set_message(task, message);
    task_set_back_off(core, task, MIN(task->spec->every, REFUSED_RUN_DELAY));
    task_touch(core, task);
}

void submit_notification(Core *core, Batch *batch) {
    if (batch->notified || batch_n_unfinished(batch) > 0)
        return;
    batch->notified = true;
    batch_touch(core, batch);

    /* It is refused only when the scheduler is halting. */
    _cleanup_dict_ Dict request = {0};
    _cleanup_ids_ Ids ids = {0};
    const Caller caller = {.credentials = batch->credentials};
    notification_request_for_batch(batch, &request);
    if (core_stage(core, &caller, &request, &ids, NULL) >= 0)
        core_commit_staged(core, &caller, &(Ids){0});
}
