#include "daemon/bus/warnings.h"

#include <ctype.h>
#include <linux/capability.h>
#include <search.h>
#include <signal.h>
#include <sys/syscall.h>

#include "daemon/core/admission.h"
#include "daemon/core/expansion.h"
#include "daemon/core/graph.h"
#include "daemon/exec/local/local.h"
#include "daemon/exec/local/logind.h"
#include "daemon/gpu/gpus.h"
#include "protocol/inheritance.h"
#include "protocol/pattern.h"
#include "protocol/warning-signal.h"

#define MOST_WARNINGS 20
/* How many of a sweep's tasks are checked for a shared output file. That finds it unless one axis
 * of the sweep is longer than this. */
#define ROWS_COMPARED 20000

static _printf_(2, 3) void warn(Call *call, const char *format, ...) {
    _cleanup_buffer_ Buffer text = {0}, all = {0};
    va_list args;
    va_start(args, format);
    buffer_vprintf(&text, format, args);
    va_end(args);

    /* The steps of an apply tend to repeat one another. */
    StringList earlier = dict_get_list(&call->reply, "warnings");
    size_t n = 0;
    STRING_LIST_FOREACH (warning, earlier) {
        if (++n == MOST_WARNINGS || streq(warning, buffer_string(&text)))
            return;
        string_list_add(&all, warning);
    }
    string_list_add(&all, buffer_string(&text));
    dict_remove(&call->reply, "warnings");
    dict_add_list(&call->reply, "warnings", string_list_of(&all));
}

static void check_pairs(Call *call, const Batch *batch, const Spec *spec) {
    /* A recurring task has no defaults itself, but its runs get them. */
    bool has_time = spec->time > 0 || (batch->recurs && !spec_has(spec, time) &&
                                       queue_default_time(call->core, spec->queue) > 0);
    bool has_memory =
        spec->mem > 0 ||
        (batch->recurs && !spec_has(spec, mem) &&
         (spec->mem_auto || call->core->policy.default_memory > 0 || spec->queue->max.memory > 0));
    if (spec_has(spec, retry_delay) && spec->retry_delay > 0 && spec->retries == 0)
        warn(call, "--retry-delay has no effect without --retries");
    if (spec->fail_fast && spec->max_failures > 1)
        warn(call, "--fail-fast has no effect beside --max-failures");
    if (spec->pure && spec->foreground)
        warn(call, "--pure has no effect: a task in the foreground cannot be run again");
    if (spec->grow && (spec->foreground || (!has_memory && !has_time)))
        warn(call, "--grow has no effect %s",
             spec->foreground ? "on a task in the foreground" : "without --mem or --time");
    if (spec->preempt && spec->priority <= 0 && !spec->queue_name)
        warn(call, "--preempt displaces only those of your tasks that have a lower --priority");
    if (spec->preemptible && spec->queue->rules->preempt_mode == PREEMPT_FREEZE)
        warn(call, "--preemptible has no effect: queue '%s' freezes its tasks", spec->queue->name);
    if (spec->signal != 0 && !has_time && spec_preempt_mode(spec) == PREEMPT_NEVER)
        warn(call, "--signal is sent only before a time limit or a pre-emption: give --time");
    if (warning_signal(spec->signal) == SIGKILL || warning_signal(spec->signal) == SIGSTOP)
        warn(call, "--signal: a task cannot catch SIG%s, so it is no warning; try USR1",
             sigabbrev_np(warning_signal(spec->signal)));
    if (spec->append && !spec->output && !spec->error)
        warn(call, "--append has no effect without --output or --error");
    if (batch->recurs && spec->writes.size > 0 && spec->reads.size == 0)
        warn(call, "with --writes and no --reads, each run after the first is up to date and does "
                   "nothing\nleave out --writes to have it run each time");
    if (spec->terminal && !spec->foreground)
        warn(call, "'terminal' has no effect on a task that is not in the foreground");
    if (batch->sweep.n_rows > 0 || batch->is_pool)
        return;
    SPEC_OPTION_FOREACH (option)
        if ((option->flags & SPEC_FOR_MANY) && dict_is_set(&spec->options, option->key))
            warn(call, "--%s has no effect: it counts the tasks of one submit, and this makes one",
                 option->key);
}

static void check_queue(Call *call, const Spec *spec) {
    const char *reason = spec->queue->drain_reason;
    if (reason && spec_is_queued_work(spec))
        warn(call, "queue '%s' is drained, so the task waits%s%s", spec->queue->name,
             *reason ? ": " : "", reason);
    if (spec->partition && !streq(spec->partition, DEFAULT_QUEUE) &&
        core_find_queue(call->core, spec->partition))
        warn(call, "--partition sends the task to Slurm\nfor this machine's queue: --queue %s",
             spec->partition);
}

static void check_grace(Call *call, const Dict *request, const Spec *spec) {
    static const char *const keys[] = {"grace", "linger"};
    for (size_t i = 0; i < ELEMENTSOF(keys); i++)
        if (dict_get_uint(request, keys[i], 0) > spec->queue->longest_grace)
            warn(call, "--%s is cut to %s, the longest on a shared scheduler without a max-grace",
                 keys[i], format_duration(spec->queue->longest_grace).text);
}

static void check_call(Call *call, const Dict *request) {
    SPEC_OPTION_FOREACH (option)
        if ((option->flags & SPEC_NO_CALL) && dict_is_set(request, option->key))
            warn(call, "'%s' has no effect on a call: give it when the actor is started",
                 option->key);
}

static void check_patterns(Call *call, const Batch *batch, const Spec *spec, const char *key) {
    const char *text = spec_string(spec, key), *p;
    if (!pattern_applies(&batch->sweep, text))
        return;
    if (pattern_uses(text, "a") && batch->sweep.n_rows == 0)
        warn(call, "--%s: %%a is 0, as this is not a sweep; %%j is the task's id", key);
    if (pattern_uses(text, "u") && !spec->user_name)
        warn(call, "--%s: %%u is the user's number, as the request has no 'user-name'", key);
    for (char letter; (p = pattern_next(text, &letter, &text));)
        if (isalpha((unsigned char)letter) && !pattern_is_known(letter))
            warn(call,
                 "--%s: %.*s%c is left as it is: the patterns are %%j, %%A, %%L, %%a, %%r, %%x, "
                 "%%u and "
                 "%%%%",
                 key, (int)(text - p), p, letter);
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(a, b);
}

static void free_paths(void **tree) {
    tdestroy(*tree, free);
}

static void check_shared_file(Call *call, const Batch *batch, const char *key) {
    _cleanup_(free_paths) void *seen = NULL;
    /* An array's index is in every name or in none. */
    uint32_t n = MIN(batch->n_tasks, batch->sweep.rows.n > 0 ? ROWS_COMPARED : 2);
    for (const Task *task = batch->tasks; n > 1 && task < batch->tasks + n; task++) {
        _cleanup_buffer_ Buffer file = {0}, folder = {0};
        if (!task_expand(task, key, &file) || startswith(buffer_string(&file), "/dev/"))
            return;
        if (*buffer_string(&file) != '/')
            task_expand(task, "cwd", &folder);
        _cleanup_free_ char *path =
            xasprintf("%s/%s", buffer_string(&folder), buffer_string(&file));
        char **found = tsearch(path, &seen, compare_paths);
        if (!found)
            out_of_memory();
        if (*found != path) {
            warn(call,
                 "--%s: several tasks write to %s, and each empties it\nput %%j, or the sweep's "
                 "placeholders, in its name",
                 key, buffer_string(&file));
            return;
        }
        TAKE_PTR(path);
    }
}

static void check_files(Call *call, const Batch *batch, const Spec *spec) {
    static const char *const keys[] = {"output", "error"};
    const char *input = spec->stdin_file;
    for (size_t i = 0; i < ELEMENTSOF(keys); i++) {
        const char *output = spec_string(spec, keys[i]);
        if (!output)
            continue;
        if (streq(output, "-") || startswith(output, "~/"))
            warn(call, "--%s: '%c' is taken as a name in the task's folder", keys[i], *output);
        check_patterns(call, batch, spec, keys[i]);
        if (spec->append)
            continue;
        check_shared_file(call, batch, keys[i]);
        if (input && streq(input, output) && !startswith(input, "/dev/"))
            warn(call, "--%s empties %s before the task has read it", keys[i], input);
    }
}

static bool may_raise_limits(void) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct data[_LINUX_CAPABILITY_U32S_3];
    return syscall(SYS_capget, &header, data) == 0 &&
           (data[0].effective & CAP_TO_MASK(CAP_SYS_RESOURCE));
}

#define RESTART_HINT "once its tasks have ended, run 'cgsched halt', and submit from this shell"

/* A private scheduler has no more rights than the shell that happened to start it. */
static void check_inheritance(Call *call, const Dict *options) {
    static const char ulimit_letters[INHERITED_LIMITS] = "tfdscmunlvxiqerR";
    Inheritance wanted;
    if (call->server->with.shared || !inheritance_from_dict(options, &wanted))
        return;
    for (int i = 0; i < INHERITED_LIMITS; i++) {
        struct rlimit own;
        if (getrlimit(i, &own) == 0 && wanted.limits[i].rlim_cur > own.rlim_max &&
            !may_raise_limits())
            warn(call,
                 "the task gets a lower 'ulimit -%c' than you have, as the scheduler was started "
                 "with one\n" RESTART_HINT,
                 ulimit_letters[i]);
    }
    int nice = getpriority(PRIO_PROCESS, 0);
    if (wanted.nice < nice && geteuid() != 0)
        warn(call, "the task runs at nice %d, as the scheduler was started so\n" RESTART_HINT,
             nice);
}

static void check_groups(Call *call) {
    const Credentials *user = &call->caller.credentials;
    if (call->server->with.shared)
        return;
    if (user->gid != getegid())
        warn(call,
             "the task runs with group %u, not your %u, as the scheduler was started "
             "so\n" RESTART_HINT,
             (unsigned)getegid(), (unsigned)user->gid);
    for (size_t i = 0; i < user->n_groups; i++)
        if (user->groups[i] != getegid() && !group_member(user->groups[i]))
            warn(call,
                 "the task is not in your group %u, as the scheduler was started without "
                 "it\n" RESTART_HINT,
                 (unsigned)user->groups[i]);
}

/* Asking the user database could block, and a false name only costs its sender a warning. */
static const char *login_name(const Batch *batch) {
    STRING_LIST_FOREACH (variable, string_list_of(&batch->environment->list))
        if (startswith(variable, "LOGNAME="))
            return variable + strlen("LOGNAME=");
    return NULL;
}

/* Each user is told once, as most tasks have no such files. A task in the foreground ends with its
 * client's login anyway. */
static void check_ipc(Call *call, const Spec *spec) {
    Server *server = call->server;
    uid_t uid = call->caller.credentials.uid;
    if (!server->logind_removes_ipc || spec->foreground || call->caller.attempt ||
        ids_contains(&server->told_of_ipc, uid) ||
        !logind_cleans_up_after(uid, login_name(spec->batch)))
        return;
    ids_add(&server->told_of_ipc, uid);
    ids_normalize(&server->told_of_ipc);
    warn(call,
         "when your last login ends, logind deletes the /dev/shm files and semaphores of your "
         "running tasks\nto keep them: loginctl enable-linger");
}

static void check_enforcement(Call *call, const Spec *spec) {
    Executor *local = runner_executor(call->server->with.runner, EXECUTOR_LOCAL);
    _cleanup_buffer_ Buffer gaps = {0};
    if (local)
        local_list_gaps(local, spec, &gaps);
    STRING_LIST_FOREACH (gap, string_list_of(&gaps))
        warn(call, "%s", gap);
}

static void check_local(Call *call, const Spec *spec) {
    const ServerConfig *with = &call->server->with;
    if (!TAKE(call->checked_submitter, true)) {
        check_inheritance(call, &spec->options);
        check_groups(call);
        check_ipc(call, spec);
    }
    STRING_LIST_FOREACH (variable, spec->env)
        if (gpus_own_variable(with->gpus, variable))
            warn(call, "-e %.*s has no effect, as the scheduler sets it: ask for GPUs with --gpus",
                 (int)strcspn(variable, "="), variable);
        else if (spec->tmp && startswith(variable, "TMPDIR="))
            warn(call, "--tmp has no effect beside -e TMPDIR");
    check_enforcement(call, spec);

    Executor *local = runner_executor(with->runner, EXECUTOR_LOCAL);
    if (local && local_keeper_is_outdated(local))
        warn(call,
             "the keeper is of an older release, so the task does not inherit your limits "
             "and descriptors, and no folder is made for its output%s\n"
             "restart the scheduler when no task is running: cgsched stop; cgsched start",
             with->shared ? "; nor does the kernel hold users to their caps" : "");
}

/* A submit whose --key matches an earlier task, `holder`, gets that task unchanged. Warns of the
 * options that are thus ignored. Those that affect the result were compared by the core already. */
static void check_key_holder(Call *call, const Dict *request, const Task *holder) {
    _cleanup_ids_ Ids wanted = {0}, had = {0};
    _cleanup_dict_ Dict changes = {0};
    dict_get_ids(request, "after", &wanted);
    graph_prerequisites(holder, EDGES_ALL, &had);
    ids_normalize(&had);
    TASK_FOREACH (task, call->core, &wanted)
        if (!ids_contains(&had, task_id(task))) {
            warn(call,
                 "the key gives task %" PRIu64 ", which was not made to run after task %" PRIu64
                 "\nto run it anew: cgsched clean %" PRIu64 ", and submit again",
                 task_id(holder), task_id(task), task_id(holder));
            break;
        }

    if (holder->held && !dict_is_set(request, "hold"))
        warn(call, "the key gives task %" PRIu64 ", which is held: cgsched resume %" PRIu64,
             task_id(holder), task_id(holder));

    if (holder->state == STATE_DONE && (dict_has(request, "reads") || dict_has(request, "writes")))
        warn(call,
             "the key gives task %" PRIu64 ", which is done, so its files are not checked again\n"
             "leave out --key to have it run when they have changed",
             task_id(holder));

    options_extract(request, OPTIONS_MUTABLE, &changes);
    DICT_FOREACH (entry, &changes) {
        if (task_has_ended(holder) && !(spec_option(entry.key)->flags & SPEC_LASTS))
            continue;
        DictEntry old;
        bool is_same = dict_find(&holder->spec->options, entry.key, &old) &&
                       old.size == entry.size && memcmp(old.value, entry.value, old.size) == 0;
        /* Relative times never compare equal, and the core has compared the variables. */
        if (!is_same && !startswith(entry.key, "begin") && !streq(entry.key, "env"))
            warn(call, "the key gives task %" PRIu64 ", which keeps its own --%s", task_id(holder),
                 entry.key);
    }
}

void warnings_for_submit(Call *call, const Dict *request, TaskId first, const Ids *ids) {
    bool made_any = false;
    const Task *holder = NULL;
    for (size_t i = 0; i < ids->n; i++) {
        made_any |= ids->ranges[i].last >= first;
        if (!holder && ids->ranges[i].first < first)
            holder = core_find(call->core, ids->ranges[i].first);
    }
    if (holder)
        check_key_holder(call, request, holder);
    if (!made_any)
        return;

    const Batch *batch = task_batch(core_find(call->core, first));
    const Spec *spec = batch->specs.items[0];
    ExecutorKind executor_kind = spec->need.executor_kind;
    check_pairs(call, batch, spec);
    check_queue(call, spec);
    if (executor_kind == EXECUTOR_ACTOR)
        check_call(call, request);
    else if (executor_kind != EXECUTOR_WARM)
        check_files(call, batch, spec);
    if (executor_kind == EXECUTOR_LOCAL) {
        check_grace(call, request, spec);
        check_local(call, spec);
    }
}

void warnings_for_changes(Call *call, const Dict *changes, bool will_run_again) {
    bool sets_delay = dict_is_set(changes, "retry-delay") && !dict_has(changes, "retries");
    bool sets_begin = dict_is_set(changes, "begin") && !will_run_again;
    const Task *first = call->ids.n > 0 ? core_find(call->core, call->ids.ranges[0].first) : NULL;
    if (first && first->spec->queue->max.grace == 0)
        check_grace(call, changes, first->spec);
    if (first && first->spec->need.executor_kind == EXECUTOR_LOCAL) {
        Spec changed;
        spec_parse(&changed, changes);
        check_enforcement(call, &changed);
    }
    if (!sets_delay && !sets_begin)
        return;
    TASK_FOREACH (task, call->core, &call->ids) {
        if (task->spec->retries == 0 && TAKE(sets_delay, false))
            warn(call, "--retry-delay has no effect on task %" PRIu64 " without --retries",
                 task_id(task));
        if (task->attempt && TAKE(sets_begin, false))
            warn(call, "task %" PRIu64 " has started, so --begin holds only if it runs again",
                 task_id(task));
    }
}
