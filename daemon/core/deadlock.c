/* A task needs its prerequisites, what it is blocked on, and, if it is a call, its worker. A search
 * along those needs finds both a way back to the caller and all that has yet to start. */

#include "daemon/core/deadlock.h"

#include "daemon/core/actor.h"
#include "daemon/core/graph.h"
#include "daemon/sched/room.h"

#define NO_STEP SIZE_MAX
#define STEPS_SHOWN 12

typedef struct Step {
    Task *task;
    size_t from;
    bool by_wait; /* otherwise by an edge */
} Step;

typedef struct Search {
    Core *core;
    const Task *caller;
    uint32_t mark;
    VECTOR(Step) steps;
    size_t found; /* the step that reached the caller */
} Search;

/* What the blocked tasks hold. */
typedef VECTOR(const Attempt *) Held;

static void search_clear(Search *search) {
    VECTOR_CLEAR(&search->steps);
}

static void visit(Search *search, Task *task, size_t from, bool by_wait) {
    if (task_has_ended(task) || TAKE(task->mark, search->mark) == search->mark)
        return;
    if (task == search->caller)
        search->found = search->steps.n;
    VECTOR_PUSH(&search->steps, (Step){task, from, by_wait});
}

static void visit_awaited(Search *search, const Attempt *attempt, size_t from) {
    LIST_FOREACH (waiter, &attempt->waits, Waiter, caller_link) {
        if (waiter->any) /* another of its tasks may free it */
            continue;
        TASK_FOREACH (task, search->core, &waiter->ids)
            if (!waiter_is_done_with(waiter, task))
                visit(search, task, from, true);
    }
}

static void visit_only_worker(Search *search, const Task *call, size_t from) {
    const Actor *actor =
        core_find_actor(search->core, task_batch(call)->owner->uid, call->spec->actor);
    if (!actor || (actor->pool->n_tasks > 1 && call->spec->worker < 0))
        return;
    uint32_t worker = (uint32_t)MAX(call->spec->worker, 0);
    if (worker < actor->pool->n_tasks)
        visit(search, &actor->pool->tasks[worker], from, true);
}

static void visit_needs(Search *search, size_t at) {
    Task *task = search->steps.items[at].task;
    const Attempt *attempt = task->attempt;
    if (attempt && attempt->executor_kind == EXECUTOR_ACTOR && attempt->partner)
        visit(search, attempt->partner->task, at, true);
    if (attempt) {
        visit_awaited(search, attempt, at);
        return;
    }

    if (task->spec->need.executor_kind == EXECUTOR_ACTOR)
        visit_only_worker(search, task, at);
    if (task->state == STATE_READY)
        return;

    /* The edges to a whole batch are followed once for all its tasks. */
    bool seen = TAKE(task_batch(task)->mark, search->mark) == search->mark;
    _cleanup_ids_ Ids ids = {0};
    graph_prerequisites(task, seen ? EDGES_ELEMENTWISE : EDGES_ALL, &ids);
    TASK_FOREACH (prerequisite, search->core, &ids)
        visit(search, prerequisite, at, false);
}

static void search_from(Search *search, Core *core, const Task *caller, const Ids *ids) {
    search_clear(search);
    *search = (Search){core, caller, core_new_mark(core), .found = NO_STEP};
    TASK_FOREACH (task, core, ids)
        visit(search, task, NO_STEP, true);
    for (size_t at = 0; at < search->steps.n && search->found == NO_STEP; at++)
        visit_needs(search, at);
}

static int refuse_circle(const Search *search, Error *error) {
    TaskId caller = task_id(search->caller);
    _cleanup_vector_ VECTOR(Step) path = {0};
    for (size_t at = search->found; at != NO_STEP; at = search->steps.items[at].from)
        VECTOR_PUSH(&path, search->steps.items[at]);
    if (path.n <= 1)
        return error_set(error, ERROR_WAIT_SELF,
                         "task %" PRIu64 " cannot wait for itself: %" PRIu64 " -> %" PRIu64, caller,
                         caller, caller);

    _cleanup_buffer_ Buffer text = {0};
    bool has_wait = false;
    buffer_printf(&text, "%" PRIu64, caller);
    for (size_t i = path.n; i-- > 0;) {
        has_wait |= path.items[i].by_wait && i + 1 < path.n;
        if (i < STEPS_SHOWN / 2 || path.n - i <= STEPS_SHOWN / 2)
            buffer_printf(&text, " -> %" PRIu64, task_id(path.items[i].task));
        else if (i == STEPS_SHOWN / 2)
            buffer_puts(&text, " -> ...");
    }
    return error_set(error, has_wait ? ERROR_WAIT_CYCLE : ERROR_WAIT_DOWNSTREAM,
                     "task %" PRIu64 " cannot wait for task %" PRIu64 ", %s: %s", caller,
                     task_id(path.items[path.n - 1].task),
                     has_wait ? "as that would close a cycle of waits"
                              : "which is downstream of it and starts only after it",
                     buffer_string(&text));
}

static bool fills_throttle(const Held *held, const Batch *batch) {
    uint32_t n = 0;
    for (size_t i = 0; batch->max_running > 0 && i < held->n; i++)
        n += task_batch(held->items[i]->task) == batch;
    return n > 0 && n >= batch->max_running;
}

/* Appends what the spec lacks, if `why` is given. */
static bool is_starved(const Core *core, const Held *held, const Spec *spec, Buffer *why) {
    _cleanup_room_ Room room = room_new(core, BASIS_NOTHING);
    room_follow(&room, spec);
    for (size_t i = 0; i < held->n; i++) {
        Grant grant = attempt_grant(held->items[i]);
        grant.amounts.of[RESOURCE_CPUS] = 0;
        room_change(&room, held->items[i]->task->spec, &grant, 1);
    }
    Grant wanted = need_grant(core, spec, &spec->need);
    if (spec_preempt_mode(spec) != PREEMPT_NEVER)
        wanted.borrowed = borrowable(spec_preempt_mode(spec));
    Resource lacking = pool_shortage(&core->machine, &room.load, &spec->need, false);
    CapShortage capped = room_cap_shortage(&room, spec, &wanted);
    if (lacking == RESOURCE_COUNT && !capped.cap && !fills_throttle(held, spec->batch))
        return false;

    if (!why)
        return true;
    if (lacking == RESOURCE_COUNT && !capped.cap)
        buffer_puts(why, "a place under its --max-running");
    else if (lacking == RESOURCE_COUNT && capped.resource == CAP_RUNNING)
        buffer_printf(why, "a place among the running tasks of queue '%s'", capped.cap->name);
    else
        pool_describe_need(&core->machine, &spec->need,
                           lacking == RESOURCE_COUNT ? capped.resource : lacking, why);
    return true;
}

static const Task *find_starved(const Search *search, const Held *held) {
    const Spec *fits = NULL;
    for (size_t i = 0; i < search->steps.n; i++) {
        const Task *task = search->steps.items[i].task;
        if ((task->attempt && !task->attempt->provisional) || task->spec == fits)
            continue;
        if (is_starved(search->core, held, task->spec, NULL))
            return task;
        fits = task->spec;
    }
    return NULL;
}

/* Takes out of `held` one task, other than the caller, that will wake without any of the others. */
static bool release_one(Core *core, Held *held, const Task *caller) {
    _cleanup_(search_clear) Search search = {0};
    for (size_t i = 0; i < held->n; i++) {
        const Attempt *attempt = held->items[i];
        if (attempt->task == caller)
            continue;
        const Ids self = {.ranges = &(IdRange){attempt->id, attempt->id}, .n = 1};
        search_from(&search, core, caller, &self);
        if (search.found != NO_STEP || find_starved(&search, held))
            continue;
        held->items[i] = held->items[--held->n];
        return true;
    }
    return false;
}

static int check_targets(Core *core, const Attempt *caller, const Ids *ids, Error *error) {
    _cleanup_(search_clear) Search search = {0};
    search_from(&search, core, caller->task, ids);
    if (search.found != NO_STEP)
        return refuse_circle(&search, error);

    _cleanup_vector_ Held held = {0};
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        if (attempt->n_waits > 0 || attempt == caller)
            VECTOR_PUSH(&held, attempt);

    const Task *starved;
    while ((starved = find_starved(&search, &held)) && release_one(core, &held, caller->task)) {
    }
    if (!starved)
        return 0;

    _cleanup_buffer_ Buffer why = {0};
    is_starved(core, &held, starved->spec, &why);
    return error_set(error, ERROR_WAIT_STARVED,
                     "task %" PRIu64 " cannot wait: task %" PRIu64 " needs %s, which can never fit "
                     "beside what the waiting tasks hold\n"
                     "do the rest of the work in a task that is submitted --after %" PRIu64,
                     caller->id, task_id(starved), buffer_string(&why), task_id(starved));
}

int deadlock_check(Core *core, const Waiter *waiter, Error *error) {
    if (!waiter->any)
        return check_targets(core, waiter->caller, &waiter->ids, error);

    int r = 0;
    TASK_FOREACH (task, core, &waiter->ids) {
        const Ids one = {.ranges = &(IdRange){task_id(task), task_id(task)}, .n = 1};
        r = check_targets(core, waiter->caller, &one, error);
        if (r >= 0)
            return 0;
    }
    return r;
}
