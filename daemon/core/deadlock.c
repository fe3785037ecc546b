/* A task needs its prerequisites, the subtrees that it comes after, what it is blocked on, and, if
 * it is a call, its worker. A search along those needs finds both a way back to the caller and all
 * that has yet to start. */

#include "daemon/core/deadlock.h"

#include "daemon/core/actor.h"
#include "daemon/core/graph.h"
#include "daemon/core/subtree.h"
#include "daemon/sched/room.h"

#define NO_STEP SIZE_MAX
#define STEPS_SHOWN 12

typedef struct Step {
    const Task *task;
    size_t from;
    bool by_wait; /* otherwise by an edge */
} Step;

typedef struct Search {
    Core *core;
    const Task *caller;
    uint32_t mark;
    const Batch *newcomer;  /* in place of `caller`: one that is being submitted */
    unsigned ignored_edges; /* a bit for each EdgeKind that is not followed */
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

static void visit_subtrees(Search *search, const Task *task, size_t from) {
    _cleanup_ids_ Ids roots = {0}, ids = {0};
    graph_prerequisites(task, 1U << EDGE_AFTER_TREE, &roots);
    TASK_FOREACH (root, search->core, &roots)
        subtree_add_unfinished(root, &ids);
    TASK_FOREACH (descendant, search->core, &ids) {
        if (task_batch(descendant) == search->newcomer)
            search->found = from;
        visit(search, descendant, from, false);
    }
}

static void visit_needs(Search *search, size_t at) {
    const Task *task = search->steps.items[at].task;
    const Attempt *attempt = task->attempt;
    if (attempt && attempt->executor_kind == EXECUTOR_ACTOR && attempt->partner)
        visit(search, attempt->partner->task, at, true);
    if (attempt && attempt->prefetched_to)
        visit(search, attempt->prefetched_to->task, at, true);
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
    graph_prerequisites(task, seen ? EDGES_ELEMENTWISE : EDGES_ALL & ~search->ignored_edges, &ids);
    TASK_FOREACH (prerequisite, search->core, &ids)
        visit(search, prerequisite, at, false);
    if (!seen)
        visit_subtrees(search, task, at);
}

static void search_run(Search *search, const Ids *ids) {
    TASK_FOREACH (task, search->core, ids)
        visit(search, task, NO_STEP, true);
    for (size_t at = 0; at < search->steps.n && search->found == NO_STEP; at++)
        visit_needs(search, at);
}

static void search_from(Search *search, Core *core, const Task *caller, const Ids *ids) {
    search_clear(search);
    *search = (Search){core, caller, core_new_mark(core), .found = NO_STEP};
    search_run(search, ids);
}

/* Appends the steps that led to the caller, as in "4 -> 3 -> 2". */
static void format_path(const Search *search, Buffer *out) {
    _cleanup_vector_ VECTOR(const Task *) path = {0};
    for (size_t at = search->found; at != NO_STEP; at = search->steps.items[at].from)
        VECTOR_PUSH(&path, search->steps.items[at].task);
    for (size_t i = path.n; i-- > 0;)
        if (i < STEPS_SHOWN / 2 || path.n - i <= STEPS_SHOWN / 2)
            buffer_printf(out, "%s%" PRIu64, i + 1 < path.n ? " -> " : "", task_id(path.items[i]));
        else if (i == STEPS_SHOWN / 2)
            buffer_puts(out, " -> ...");
}

static int refuse_circle(const Search *search, Error *error) {
    TaskId caller = task_id(search->caller);
    const Step *first = &search->steps.items[search->found];
    if (first->from == NO_STEP)
        return error_set(error, ERROR_WAIT_SELF,
                         "task %" PRIu64 " cannot wait for itself: %" PRIu64 " -> %" PRIu64, caller,
                         caller, caller);

    bool has_wait = false;
    for (; first->from != NO_STEP; first = &search->steps.items[first->from])
        has_wait |= first->by_wait;
    _cleanup_buffer_ Buffer path = {0};
    format_path(search, &path);
    return error_set(error, has_wait ? ERROR_WAIT_CYCLE : ERROR_WAIT_DOWNSTREAM,
                     "task %" PRIu64 " cannot wait for task %" PRIu64 ", %s: %" PRIu64 " -> %s",
                     caller, task_id(first->task),
                     has_wait ? "as that would close a cycle of waits"
                              : "which is downstream of it and starts only after it",
                     caller, buffer_string(&path));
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

int deadlock_check_submit(Core *core, const Batch *batch, Error *error) {
    if (!batch->awaits_subtree || !subtree_parent(batch))
        return 0;
    _cleanup_(search_clear) Search search = {
        .core = core, .mark = core_new_mark(core), .newcomer = batch, .found = NO_STEP};
    search_run(&search, &(Ids){.ranges = &(IdRange){batch->first, batch_last(batch)}, .n = 1});
    if (search.found == NO_STEP)
        return 0;

    const Task *gatherer = search.steps.items[search.found].task;
    if (task_batch(gatherer) == batch)
        return error_set(
            error, ERROR_WAIT_SELF,
            "the task would wait for itself, as it is part of the tree that it comes after\n"
            "name the tasks that its parent has submitted instead, or give it --detach");
    return error_set(error, ERROR_WAIT_CYCLE,
                     "the task would wait for task %" PRIu64
                     ", whose --after-tree would wait for it\n"
                     "give it --detach, which leaves it out of the tree",
                     task_id(gatherer));
}

bool deadlock_explain(Core *core, const Task *task, Buffer *out) {
    if (task->state != STATE_WAITING || !task_batch(task)->awaits_subtree)
        return false;
    /* A condition or an --after-fail may be met while some of its tasks have not ended. */
    _cleanup_(search_clear)
        Search search = {core, task, core_new_mark(core), .found = NO_STEP,
                         .ignored_edges = 1U << EDGE_WHEN | 1U << EDGE_AFTER_FAIL};
    /* It is not marked as visited, so that the search can come back to it. */
    VECTOR_PUSH(&search.steps, (Step){task, NO_STEP, false});
    search_run(&search, &(Ids){0});
    if (search.found == NO_STEP)
        return false;

    buffer_puts(out, "deadlocked, as each of these waits for the next: ");
    format_path(&search, out);
    buffer_puts(out, "; cancel one of them");
    return true;
}
