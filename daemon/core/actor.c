#include "daemon/core/actor.h"

#include "base/text.h"
#include "daemon/core/attempt.h"
#include "daemon/core/call-prefetch.h"
#include "daemon/core/task.h"

#define FIRST_RESTART_DELAY (10 * USEC_PER_MSEC)
#define MOST_DOUBLINGS 9

void core_actor_calls(const Core *core, const Actor *actor, Ids *ids) {
    LIST_FOREACH (batch, &core->unfinished, Batch, link) {
        const Spec *spec = batch->specs.items[0];
        if (!spec_is_call(spec) || batch->owner != actor->pool->owner ||
            !streq(spec->actor, actor->name))
            continue;
        BATCH_FOREACH (task, batch)
            if (!task_has_ended(task))
                ids_add(ids, task_id(task));
    }
}

void actor_list_workers(const Core *core, const Actor *actor, Ids *ids) {
    if (!actor->on_demand)
        ids_add_range(ids, actor->pool->first, batch_last(actor->pool));
    LIST_FOREACH (worker, &core->pool_workers, Attempt, worker_link)
        if (task_batch(worker->task)->parent == actor->pool->first)
            ids_add(ids, worker->id);
    ids_normalize(ids);
}

int actor_check_input(Protocol protocol, const char *input, size_t size, Error *error) {
    if (protocol == PROTOCOL_LINES && size > 0 && memchr(input, '\n', size))
        return error_set(
            error, ERROR_INVALID,
            "the call has a newline in it, but the actor takes one line for each call\n"
            "send a call for each line with --each, or start the actor with --protocol json");
    if (protocol == PROTOCOL_JSON && !utf8_is_valid(input, size))
        return error_set(error, ERROR_INVALID,
                         "the call is not valid UTF-8, which JSON needs\n"
                         "encode it, or start the actor with --protocol binary");
    return 0;
}

static int check_inputs(const Actor *actor, const Sweep *sweep, const Spec *spec, Error *error) {
    if (spec->payload.data)
        return actor_check_input(actor->protocol, spec->payload.data, spec->payload.size, error);

    for (uint64_t row = 0; row < sweep->rows.n; row++) {
        const char *input = sweep_value(sweep, row, 0);
        int r = actor_check_input(actor->protocol, input, strlen(input), error);
        if (r < 0) {
            error_prefix(error, "row %" PRIu64 ": ", row + 1);
            return r;
        }
    }
    return 0;
}

static int check_pool(const Actor *namesake, const Spec *spec, Error *error) {
    const char *protocol = spec->protocol;
    if (namesake)
        return error_set(error, ERROR_CONFLICT,
                         "you have an actor named '%s' already: stop it, or use another name",
                         namesake->name);
    if (protocol && text_index(protocol_names, protocol) < 0)
        return error_set(error, ERROR_INVALID,
                         "'%s' is not a protocol: use lines, json, binary or task", protocol);
    if (spec->min_replicas > (int32_t)spec->replicas)
        return error_set(error, ERROR_INVALID, "--min-replicas is more than --replicas");
    return 0;
}

int actor_check(const Core *core, const Owner *owner, const Sweep *sweep, const Spec *spec,
                Error *error) {
    const char *name = spec->actor;
    if (!name)
        return 0;
    if (executor_traits[spec->need.executor_kind].is_remote && !spec->in_pool)
        return error_set(error, ERROR_NOT_SUPPORTED, "actors run only on this machine: drop --on");

    const Actor *actor = core_find_actor(core, owner->uid, name);
    if (spec->replicas > 0)
        return check_pool(actor, spec, error);
    if (!actor)
        return error_set(error, ERROR_NO_SUCH_TASK,
                         "you have no actor named '%s'\nsee which there are: cgsched actor list",
                         name);
    if (spec->worker >= (int64_t)actor->pool->n_tasks)
        return error_set(error, ERROR_INVALID,
                         "actor '%s' has no worker %" PRId32 ": they are 0 to %" PRIu32, name,
                         spec->worker, actor->pool->n_tasks - 1);
    if (sweep->runs.n > 0 || sweep->commands || spec->foreground)
        return error_set(error, ERROR_INVALID, "a call takes a payload or rows, and no terminal");
    return check_inputs(actor, sweep, spec, error);
}

void actor_new(Core *core, Batch *pool) {
    const Spec *spec = pool->specs.items[0];
    Actor *actor = pool->actor = xnew(Actor);
    *actor = (Actor){
        .name = spec->actor ?: "",
        .pool = pool,
        .protocol = spec_protocol(spec),
        .on_demand = spec->in_pool,
        .min_replicas = spec->min_replicas >= 0 ? spec->min_replicas : spec->idle == USEC_INFINITY,
        .max_restarts = spec->restarts,
        .idle = spec->idle,
        .workers = xcalloc(pool->n_tasks, sizeof(Worker)),
    };
    list_append(&core->actors, &actor->link);

    /* One starts at once, so that it has loaded by the first call, unless none is asked for. */
    uint32_t n_started = spec->min_replicas >= 0 ? (uint32_t)spec->min_replicas : 1;
    for (uint32_t i = 0; i < pool->n_tasks; i++)
        pool->tasks[i].dormant = i >= n_started || actor->on_demand;
}

/* Sends its calls to be refreshed, which refuses them. Returns whether it had any. */
static bool close_queue(Core *core, RunQueue *queue) {
    bool had_calls = runqueue_first(queue) != NULL;
    for (Spec *spec; (spec = runqueue_first(queue));) {
        runqueue_leave(core, spec);
        batch_unsettle(core, spec->batch);
    }
    return had_calls;
}

void actor_free(Core *core, Actor *actor) {
    if (!actor)
        return;
    list_remove(&actor->link);
    /* A worker pool's calls go on to the ordinary queues, as some need no warm worker. */
    for (Spec *spec; actor->on_demand && (spec = runqueue_first(&actor->calls));) {
        runqueue_leave(core, spec);
        runqueue_update(core, spec);
    }
    close_queue(core, &actor->calls);
    for (uint32_t i = 0; i < actor->pool->n_tasks; i++)
        close_queue(core, &actor->workers[i].aimed);
    actor->pool->actor = NULL;
    free(actor->workers);
    free(actor);
}

/* The same for the calls to a worker pool that has stopped, which wait in the ordinary queues. */
static void close_pool(Core *core, const Spec *pool) {
    const Owner *owner = pool->batch->owner;
    if (!pool->in_pool || core_find_actor(core, owner->uid, pool->actor))
        return;
    LIST_FOREACH (batch, &core->unfinished, Batch, link) {
        const Spec *spec = batch->specs.items[0];
        if (spec->need.executor_kind != EXECUTOR_WARM || batch->owner != owner ||
            !streq(spec->actor, pool->actor))
            continue;
        for (size_t i = 0; i < batch->specs.n; i++)
            runqueue_leave(core, batch->specs.items[i]);
        batch_unsettle(core, batch);
    }
}

bool actors_retire(Core *core) {
    bool unsettled = false;
    LIST_FOREACH (actor, &core->actors, Actor, link) {
        const Batch *pool = actor->pool;
        uint32_t n_left = batch_n_unfinished(pool);
        if (n_left == 0) {
            actor_free(core, actor);
            close_pool(core, pool->specs.items[0]);
            unsettled = true;
            continue;
        }
        for (uint32_t i = 0; n_left < pool->n_tasks && i < pool->n_tasks; i++)
            if (task_has_ended(&pool->tasks[i]))
                unsettled |= close_queue(core, &actor->workers[i].aimed);
    }
    return unsettled;
}

static Worker *worker_of(const Task *task) {
    const Batch *pool = task_batch(task);
    return &pool->actor->workers[task - pool->tasks];
}

void actor_call_ended(Core *core, const Attempt *call, bool answered) {
    Attempt *worker = call->partner;
    worker->idle_since = core->now.monotonic;
    call_prefetch_note_end(core, call, answered);
    if (worker->task->spec->is_pool_worker) {
        list_remove(&worker->worker_link);
        list_append(&core->pool_workers, &worker->worker_link);
        if (worker->cpus_capped) /* it gives up its cores */
            attempt_add_effect(core, worker, EFFECT_LIMIT);
    }
    if (call->paused) /* its answer was on its way already */
        attempt_set_paused(core, worker, false);
    if (answered && TAKE(worker->task->n_failures, 0) > 0)
        task_touch(core, worker->task);
}

bool actor_restarts_worker(const Task *worker, usec_t *ret_delay) {
    unsigned n = worker->n_failures;
    *ret_delay = n > 1 ? FIRST_RESTART_DELAY << MIN(n - 2, MOST_DOUBLINGS) : 0;
    return worker->outcome.reason != REASON_START && !worker->spec->is_pool_worker &&
           n <= task_batch(worker)->actor->max_restarts;
}

static bool is_idle(const Task *task) {
    const Attempt *attempt = task->attempt;
    return attempt && attempt->running && !attempt->partner && !attempt->paused &&
           attempt->stop == STOP_NONE && list_is_empty(&attempt->prefetched_calls);
}

static const Spec *next_call(const Actor *actor, const Task *worker) {
    const Spec *spec = runqueue_first(&actor->calls),
               *aimed = runqueue_first(&worker_of(worker)->aimed);
    return aimed && (!spec || spec_goes_before(aimed, spec)) ? aimed : spec;
}

static void give_call(Core *core, const Actor *actor, Task *task) {
    Attempt *worker = task->attempt;
    const Spec *spec = next_call(actor, task);
    if (!spec)
        return;
    Attempt *call = attempt_begin(core, spec_first_ready(spec), &(Decision){0});
    call->partner = worker;
    worker->partner = call;
    for (uint32_t n = 0; (spec = next_call(actor, task)) && call_prefetch_suits(worker, spec, n);
         n++)
        call_prefetch_add(worker, attempt_begin(core, spec_first_ready(spec), &(Decision){0}));
}

/* Counts no further than `enough`. */
static uint32_t count_calls(const RunQueue *queue, uint32_t enough) {
    uint32_t n = 0;
    for (const Spec *spec = NULL; n < enough && (spec = runqueue_find(queue, spec, NULL, NULL));) {
        LIST_FOREACH (task, &spec->ready, Task, link)
            if (++n >= enough)
                break;
    }
    return n;
}

static uint32_t count_awake(const Batch *pool) {
    uint32_t n = 0;
    BATCH_FOREACH (task, pool)
        n += !task_has_ended(task) && !task->dormant;
    return n;
}

static void wake_workers(Core *core, const Actor *actor) {
    uint32_t n_awake = count_awake(actor->pool);
    if (n_awake == batch_n_unfinished(actor->pool))
        return;

    uint32_t n_starting = 0, n_calls = count_calls(&actor->calls, actor->pool->n_tasks);
    BATCH_FOREACH (task, actor->pool)
        n_starting += !task_has_ended(task) && !task->dormant && task->state != STATE_RUNNING &&
                      task->state != STATE_PAUSED;

    BATCH_FOREACH (task, actor->pool) {
        if (!task->dormant || (n_starting >= n_calls && n_awake >= actor->min_replicas &&
                               !runqueue_first(&worker_of(task)->aimed)))
            continue;
        task->dormant = false;
        task_touch(core, task);
        task_unsettle(core, task);
        n_starting++;
        n_awake++;
    }
}

static usec_t idle_deadline(const Actor *actor, const Task *task) {
    if (!is_idle(task))
        return USEC_INFINITY;
    return saturating_add(MAX(task->attempt->idle_since, task->attempt->started.monotonic),
                          actor->idle);
}

static void stop_idle_workers(Core *core, const Actor *actor) {
    uint32_t n_awake = count_awake(actor->pool);
    for (uint32_t i = actor->pool->n_tasks; i-- > 0 && n_awake > actor->min_replicas;) {
        Task *task = &actor->pool->tasks[i];
        if (idle_deadline(actor, task) > core->now.monotonic)
            continue;
        task->dormant = task->attempt->requeue = true;
        task->attempt->stop_reason = REASON_CANCEL;
        attempt_stop(core, task->attempt, STOP_TERMINATE, task->spec->grace);
        n_awake--;
    }
}

void actors_advance(Core *core) {
    LIST_FOREACH (actor, &core->actors, Actor, link) {
        if (actor->on_demand)
            continue;
        BATCH_FOREACH (task, actor->pool)
            if (is_idle(task) && !core->drained)
                give_call(core, actor, task);
        wake_workers(core, actor);
        if (actor->idle != USEC_INFINITY)
            stop_idle_workers(core, actor);
    }
}

usec_t actors_next_deadline(const Core *core) {
    usec_t next = USEC_INFINITY;
    LIST_FOREACH (actor, &core->actors, Actor, link) {
        if (actor->idle == USEC_INFINITY || count_awake(actor->pool) <= actor->min_replicas)
            continue;
        BATCH_FOREACH (task, actor->pool)
            next = MIN(next, idle_deadline(actor, task));
    }
    return next;
}
