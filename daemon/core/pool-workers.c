#include "daemon/core/pool-workers.h"

#include "daemon/core/actor.h"
#include "daemon/core/attempt.h"
#include "daemon/core/pool-call.h"
#include "daemon/core/refresh.h"
#include "daemon/core/submit.h"
#include "daemon/core/task.h"

#define IDLE_GRACE USEC_PER_SEC

/* One whose call was taken back while it was starting is free too, though it does not run yet. */
static bool is_free(const Attempt *worker) {
    return !worker->partner && !worker->paused && !worker->exited && worker->stop == STOP_NONE;
}

void pool_worker_stop(Core *core, Attempt *worker, const char *message) {
    if (worker->stop != STOP_NONE)
        return;
    worker->stop_reason = REASON_CANCEL;
    worker->unneeded = true;
    worker->stop_message = xstrdup(message);
    attempt_stop(core, worker, STOP_TERMINATE, IDLE_GRACE);
}

static bool is_call_to(const Spec *spec, const Actor *actor) {
    return spec->in_pool && spec->batch->owner == actor->pool->owner &&
           streq(spec->actor, actor->name);
}

static const Driver *driver_of(const Core *core, const Batch *batch) {
    LIST_FOREACH (driver, &core->drivers, Driver, link)
        if (ids_contains(&driver->tasks, batch->first))
            return driver;
    return NULL;
}

/* A program needs a pool for each folder and environment that it has had, but wants one bound. So
 * a pool's `max_running` also counts the calls that its driver has made to other pools. */
static bool counts_against(const Spec *spec, const Actor *actor, const Driver *driver) {
    return is_call_to(spec, actor) ||
           (driver && spec->in_pool && ids_contains(&driver->tasks, spec->batch->first));
}

static void admit_calls(Core *core, Actor *actor) {
    const Driver *driver = driver_of(core, actor->pool);
    uint32_t n = 0;
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        n += attempt->n_waits == 0 && counts_against(attempt->task->spec, actor, driver);

    /* One that has not found room yet gives way to one that goes before it, which may be what the
     * holders of that room are waiting for. */
    const Spec *first = runqueue_first(&actor->calls);
    LIST_FOREACH (spec, &core->admitted_calls, Spec, admitted_link) {
        if (!counts_against(spec, actor, driver))
            continue;
        bool is_too_many = n >= actor->pool->max_running && is_call_to(spec, actor);
        if (!is_too_many && !(first && spec_goes_before(first, spec))) {
            n++;
            continue;
        }
        runqueue_leave(core, spec);
        runqueue_update(core, spec);
    }

    for (Spec *spec; n < actor->pool->max_running && (spec = runqueue_first(&actor->calls)); n++) {
        runqueue_leave(core, spec);
        list_append(&core->admitted_calls, &spec->admitted_link);
        runqueue_update(core, spec);
    }
}

void pool_calls_admit(Core *core) {
    LIST_FOREACH (actor, &core->actors, Actor, link)
        if (actor->on_demand && actor->pool->max_running > 0)
            admit_calls(core, actor);
}

/* What a pool's workers offer to one call. */
typedef struct Survey {
    Attempt *suitable; /* of several, the last one used, so that the others can expire */
    Attempt *oldest;   /* of the other free ones */
    uint32_t n_workers, n_unsuitable;
} Survey;

static Survey survey_workers(const Core *core, const Spec *pool, const Spec *call) {
    Survey survey = {0};
    LIST_FOREACH (worker, &core->pool_workers, Attempt, worker_link) {
        if (task_batch(worker->task)->parent != pool->batch->first)
            continue;
        survey.n_workers++;
        if (is_free(worker) && pool_worker_suits(worker->task->spec, pool, call))
            survey.suitable = worker;
        else if (is_free(worker) && survey.n_unsuitable++ == 0)
            survey.oldest = worker;
    }
    return survey;
}

static int start_worker(Core *core, const Spec *pool, const Spec *call, Attempt **ret,
                        Error *error) {
    _cleanup_dict_ Dict options = {0};
    pool_worker_options(pool, call, &options);
    int r = core_stage_worker(core, pool->batch, &options, error);
    if (r < 0) {
        error_prefix(error, "cannot start a worker for it: ");
        return r;
    }
    Task *task = core->batches.items[core->batches.n - 1]->tasks;
    core_commit_staged(core, &(Caller){.credentials = pool->batch->credentials}, &(Ids){0});
    task_refresh(core, task);
    *ret = attempt_begin(core, task, &(Decision){0});
    return 0;
}

static int find_worker(Core *core, const Spec *call, Attempt **ret, Error *error) {
    const Actor *actor = core_find_actor(core, call->batch->owner->uid, call->actor);
    if (!actor || !actor->on_demand)
        return error_set(error, ERROR_NO_SUCH_TASK, "its worker pool '%s' has been stopped",
                         call->actor);

    const Spec *pool = actor->pool->specs.items[0];
    const Survey survey = survey_workers(core, pool, call);
    *ret = survey.suitable;
    if (*ret)
        return 0;
    if (survey.n_workers >= LIMIT_REPLICAS)
        return error_set(error, ERROR_LIMIT,
                         "its worker pool has the most workers there can be, %d", LIMIT_REPLICAS);
    /* Calls whose limits all differ would otherwise fill the memory with idle workers. */
    if ((uint64_t)survey.n_unsuitable * MILLI > core->machine.total.of[RESOURCE_CPUS])
        pool_worker_stop(core, survey.oldest, "it made way for a worker with other limits");
    return start_worker(core, pool, call, ret, error);
}

static void refuse(Core *core, Attempt *call, Reason reason, const Error *error) {
    Task *task = call->task;
    core_attempt_abandoned(core, call);
    if (!task_has_ended(task))
        task_end_unstarted(core, task, reason, 0, error->message);
}

static void pair_calls(Core *core) {
    _cleanup_vector_ VECTOR(Attempt *) calls = {0};
    LIST_FOREACH (attempt, &core->effects, Attempt, effect_link)
        if (attempt->executor_kind == EXECUTOR_WARM && (attempt->effects & EFFECT_START) &&
            !attempt->partner)
            VECTOR_PUSH(&calls, attempt);

    for (size_t i = 0; i < calls.n; i++) {
        Attempt *call = calls.items[i], *worker = NULL;
        Error error;
        if (call->stop != STOP_NONE) /* the runner gives it back */
            continue;
        int r = find_worker(core, call->task->spec, &worker, &error);
        if (r < 0) {
            refuse(core, call, r == -ERROR_NO_SUCH_TASK ? REASON_DEPENDENCY : REASON_START, &error);
            continue;
        }
        call->partner = worker;
        worker->partner = call;
        if (worker->cpus_capped) /* without a cpu controller, it needs cores that are free now */
            attempt_add_effect(core, worker, EFFECT_LIMIT);
    }
}

static usec_t idle_deadline(const Attempt *worker) {
    return is_free(worker) ? saturating_add(worker->idle_since, worker->task->spec->idle)
                           : USEC_INFINITY;
}

void pool_workers_advance(Core *core) {
    pair_calls(core);
    LIST_FOREACH (worker, &core->pool_workers, Attempt, worker_link)
        if (idle_deadline(worker) <= core->now.monotonic)
            pool_worker_stop(core, worker, "it had no more calls");
}

usec_t pool_workers_next_deadline(const Core *core) {
    usec_t next = USEC_INFINITY;
    LIST_FOREACH (worker, &core->pool_workers, Attempt, worker_link)
        next = MIN(next, idle_deadline(worker));
    return next;
}
