/* Each cancel runs its pre-kill and post-kill hooks independently of the others. Ended tasks wait
 * for on-end in one queue, which keeps them in order; each run of on-end takes as many jobs from
 * its front as fit. A job with many tasks takes several runs. */

#include "daemon/hooks/hooks.h"

#include <signal.h>

#include "base/crash.h"
#include "base/log.h"
#include "daemon/core/attempt.h"
#include "daemon/core/output.h"
#include "daemon/hooks/job.h"
#include "daemon/loop/child.h"
#include "daemon/loop/fd-reserve.h"

#define TASKS_PER_TURN 1000 /* the most to describe in a turn, so that the loop does not stall */
#define TASKS_PER_RUN 10000
#define MOST_CHILDREN 16
#define RETRY_DELAY (100 * USEC_PER_MSEC)

/* A queue of jobs whose hooks run one after another. Each cancel has one, and on-end has one. */
typedef struct HookQueue {
    Hooks *hooks;
    Link jobs;
    Ids stopping; /* a cancel's tasks that had an attempt */
    Child *child;
    size_t n_served; /* the first jobs, whose descriptions the last run was given */
    Link link;
} HookQueue;

struct Hooks {
    HooksConfig with;
    Link queues;
    HookQueue *ends; /* the queue for on-end; or NULL */
    uint64_t next_number;
    size_t n_described; /* descriptions that wait in memory for on-end */
    unsigned n_children;
    Timer retry;
};

static const char *const hook_names[HOOK_COUNT] = {"pre-kill", "post-kill", "on-end"};

static HookJob *first_job(const HookQueue *queue) {
    return LIST_FIRST(&queue->jobs, HookJob, link);
}

static HookQueue *queue_new(Hooks *hooks) {
    HookQueue *queue = xnew(HookQueue);
    queue->hooks = hooks;
    list_init(&queue->jobs);
    list_append(&hooks->queues, &queue->link);
    return queue;
}

static void queue_free(HookQueue *queue) {
    if (queue->hooks->ends == queue)
        queue->hooks->ends = NULL;
    child_abandon(queue->child);
    LIST_DRAIN (job, &queue->jobs, HookJob, link)
        hook_job_free(queue->hooks->with.core, job);
    list_remove(&queue->link);
    ids_clear(&queue->stopping);
    free(queue);
}

static void enqueue(Hooks *hooks, HookJob *job) {
    _cleanup_ids_ Ids ids = {0};
    for (size_t i = job->row; i < job->table.n; i++)
        ids_add_range(&ids, job->table.items[i].range.first, job->table.items[i].range.last);
    hold_set(hooks->with.core, &job->hold, &ids);

    if (job->hook == HOOK_ON_END) {
        hooks->ends = hooks->ends ?: queue_new(hooks);
        hooks->n_described += json_array_size(job->described);
        list_append(&hooks->ends->jobs, &job->link);
        return;
    }

    HookQueue *queue = queue_new(hooks);
    list_append(&queue->jobs, &job->link);
    for (size_t i = 0; i < job->table.n; i++) {
        TASK_FOREACH (task, hooks->with.core,
                      (&(Ids){.ranges = &job->table.items[i].range, .n = 1}))
            if (task->attempt)
                ids_add(&queue->stopping, task_id(task));
    }
}

Hooks *hooks_new(const HooksConfig *config, const Extras *extras) {
    Hooks *hooks = xnew(Hooks);
    *hooks = (Hooks){.with = *config, .next_number = EXTRA_FIRST_HOOK};
    list_init(&hooks->queues);
    for (size_t i = extras->n; i-- > 0;) {
        const Extra *extra = &extras->items[i];
        if (extra->number < EXTRA_FIRST_HOOK)
            continue;
        enqueue(hooks, hook_job_load(extra->number, &extra->dict));
        hooks->next_number = extra->number + 1;
    }
    return hooks;
}

void hooks_free(Hooks *hooks) {
    if (!hooks)
        return;
    LIST_DRAIN (queue, &hooks->queues, HookQueue, link)
        queue_free(queue);
    timer_stop(&hooks->retry);
    free(hooks);
}

bool hooks_are_busy(const Hooks *hooks) {
    return !list_is_empty(&hooks->queues);
}

static void save(const Hooks *hooks, const HookJob *job) {
    _cleanup_dict_ Dict saved = {0};
    hook_job_save(job, &saved);
    store_put_extra(hooks->with.store, job->number, &saved);
}

static void discard(const Hooks *hooks, HookJob *job) {
    store_put_extra(hooks->with.store, job->number, &(Dict){0});
    hook_job_free(hooks->with.core, job);
}

static void add_end(CancelTable *table, const Task *task) {
    CancelRow *last = table->n > 0 ? &table->items[table->n - 1] : NULL;
    TaskId id = task_id(task);
    if (last && last->was == task->state && last->range.last + 1 == id)
        last->range.last = id;
    else
        VECTOR_PUSH(table, (CancelRow){{id, id}, task->state});
}

/* Describes each task as early as possible, before it can be cleaned or retried. Some are left for
 * later only if there are so many that they would stall the loop, or fill the memory behind a slow
 * hook. */
static void collect_ends(Hooks *hooks, const Ids *ended) {
    HookJob *job = hook_job_new(hooks->next_number++, HOOK_ON_END);
    TASK_FOREACH (task, hooks->with.core, ended) {
        bool was_withdrawn = task->forgotten && !task_batch(task)->stored; /* on a full disk */
        if (task_has_ended(task) && !was_withdrawn)
            add_end(&job->table, task);
    }
    if (job->table.n == 0) {
        hook_job_free(hooks->with.core, job);
        return;
    }
    hook_job_describe(job, hooks->with.core, hooks->with.runner,
                      MIN(saturating_sub(TASKS_PER_RUN, hooks->n_described), TASKS_PER_TURN));
    save(hooks, job);
    enqueue(hooks, job);
}

void hooks_collect(Hooks *hooks) {
    Core *core = hooks->with.core;
    _cleanup_ids_ Ids ended = core_take_events(core, EVENT_ENDED);
    if (ended.n > 0 && hooks->with.settings->hooks[HOOK_ON_END])
        collect_ends(hooks, &ended);

    if (core->cancels.n == 0)
        return;
    HookJob *job = hook_job_new(hooks->next_number++, HOOK_PRE_KILL);
    job->table = core_take_cancels(core);
    save(hooks, job);
    enqueue(hooks, job);
}

/* Drops the descriptions that the hook's last run was given, and the on-end jobs that are
 * complete. */
static void conclude_run(HookQueue *queue) {
    Hooks *hooks = queue->hooks;
    for (; queue->n_served > 0; queue->n_served--) {
        HookJob *job = first_job(queue);
        bool is_end = job->hook == HOOK_ON_END;
        hooks->n_described -= is_end ? json_array_size(job->described) : 0;
        json_array_clear(job->described);
        if (is_end && hook_job_is_described(job))
            discard(hooks, job);
        else if (is_end)
            save(hooks, job);
    }
}

static void on_hook_exit(void *userdata, const ChildResult *result) {
    HookQueue *queue = userdata;
    const char *name = hook_names[first_job(queue)->hook];
    queue->child = NULL;
    queue->hooks->n_children--;
    if (result->timed_out)
        log_warning("the %s hook took too long, and was killed", name);
    else if (result->exit_code != 0)
        log_warning("the %s hook exited with code %d: %.500s", name, result->exit_code,
                    buffer_string(&result->errors));

    /* A service manager that stops the daemon sends SIGTERM to its hooks too. That run is left to
     * hooks_run(), which a daemon that is stopping no longer calls. */
    if (result->exit_code != 128 + SIGTERM)
        conclude_run(queue);
}

/* Fills in the hook's input, and returns how many jobs contributed to it. */
static size_t gather_input(HookQueue *queue, json_t *input) {
    Hooks *hooks = queue->hooks;
    size_t n_jobs = 0, budget = TASKS_PER_TURN;
    LIST_FOREACH (job, &queue->jobs, HookJob, link) {
        size_t n = hook_job_describe(job, hooks->with.core, hooks->with.runner,
                                     saturating_sub(budget, json_array_size(job->described)));
        budget -= n;
        hooks->n_described += job->hook == HOOK_ON_END ? n : 0;
        json_array_extend(input, job->described);
        n_jobs++;
        if (!hook_job_is_described(job) || json_array_size(input) >= TASKS_PER_RUN)
            break;
    }
    return n_jobs;
}

/* This timer only wakes the loop, so that hooks_run() is called again. */
static void on_retry_due(_unused_ void *userdata) {
}

static void start_run(HookQueue *queue, Hook hook) {
    Hooks *hooks = queue->hooks;
    json_auto_t *tasks = json_array();
    size_t n_jobs = gather_input(queue, tasks);
    _cleanup_free_ char *text = json_dumps(tasks, JSON_COMPACT);
    if (!text)
        out_of_memory();
    _cleanup_buffer_ Buffer input = {0};
    buffer_printf(&input, "%s\n", text);
    must(buffer_status(&input));

    const ChildRequest request = {
        .argv = (char *[]){"/bin/sh", "-c", hooks->with.settings->hooks[hook],
                           (char *)hook_names[hook], NULL},
        .input = &input,
        .timeout = hooks->with.settings->hook_timeout,
    };
    int r = child_start(hooks->with.loop, &request, on_hook_exit, queue, &queue->child);
    bool may_succeed_later = is_passing_shortage(r) || r == -EAGAIN;
    queue->n_served = may_succeed_later ? 0 : n_jobs;
    hooks->n_children += r >= 0;
    if (r < 0)
        timer_start(&hooks->retry, hooks->with.loop, clock_now(CLOCK_MONOTONIC) + RETRY_DELAY,
                    on_retry_due, NULL);
    if (r < 0 && !may_succeed_later)
        log_warning("cannot start the %s hook: %s", hook_names[hook], strerror(-r));
}

/* Starts the hook for the first job, if possible. Returns false once it has run for all that job's
 * tasks. */
static bool run_hook(HookQueue *queue) {
    Hooks *hooks = queue->hooks;
    const HookJob *job = first_job(queue);
    if (!hooks->with.settings->hooks[job->hook] ||
        (hook_job_is_described(job) && json_array_size(job->described) == 0))
        return false;
    /* If this must wait, a running hook wakes the loop when it exits. */
    if (hooks->n_children == 0 ||
        (hooks->n_children < MOST_CHILDREN && fd_reserve_allows(FD_USE_BRIEF)))
        start_run(queue, job->hook);
    return true;
}

static bool some_are_still_stopping(const HookQueue *queue) {
    TASK_FOREACH (task, queue->hooks->with.core, &queue->stopping)
        if (task->attempt && task->attempt->stop > STOP_SOFT && !task->attempt->stuck)
            return true;
    return false;
}

static void finish_pre_kill(HookQueue *queue, HookJob *job) {
    Core *core = queue->hooks->with.core;
    TASK_FOREACH (task, core, &queue->stopping)
        if (task->attempt)
            core_attempt_proceed(core, task->attempt);
    job->hook = HOOK_POST_KILL;
    job->row = job->next = 0;
    save(queue->hooks, job);
}

static void advance(HookQueue *queue) {
    if (queue->child)
        return;
    conclude_run(queue);
    for (HookJob *job; (job = first_job(queue));) {
        if ((job->hook == HOOK_POST_KILL && some_are_still_stopping(queue)) || run_hook(queue))
            return;
        if (job->hook == HOOK_PRE_KILL)
            finish_pre_kill(queue, job);
        else
            discard(queue->hooks, job);
    }
    queue_free(queue);
}

void hooks_run(Hooks *hooks) {
    if (hooks_are_busy(hooks))
        crash_point("daemon-before-hooks");
    LIST_FOREACH (queue, &hooks->queues, HookQueue, link)
        advance(queue);
}
