#include "daemon/core/ready.h"

#include "daemon/core/actor-lookup.h"
#include "daemon/core/profiles.h"

#define LONGEST_SEARCH 512 /* more than are ever prefetched, and so come back together */

void runqueue_leave(Core *core, Spec *spec) {
    if (!spec->runqueue)
        return;
    if (core->reservation.spec == spec)
        core->reservation.spec = NULL;
    runqueue_erase(core, spec);
    list_remove(&spec->admitted_link);
    profile_remove_spec(spec);
}

void runqueue_update(Core *core, Spec *spec) {
    const Batch *batch = spec->batch;
    bool throttled = batch->is_under_review ||
                     (batch->max_running > 0 && batch->n_attempts >= batch->max_running);
    if (throttled || list_is_empty(&spec->ready)) {
        runqueue_leave(core, spec);
        return;
    }
    if (spec->runqueue)
        return;

    Actor *pool = spec->in_pool && !list_is_linked(&spec->admitted_link)
                      ? core_find_actor(core, batch->owner->uid, spec->actor)
                      : NULL;
    if (pool && pool->on_demand && pool->pool->max_running > 0) {
        runqueue_insert(&pool->calls, spec); /* until pool_calls_admit() */
        return;
    }

    core->nothing_fits = false;
    profile_add_spec(core, spec);
    RunQueue *queue = spec->need.executor_kind == EXECUTOR_ACTOR ? actor_queue_for(core, spec)
                                                                 : runqueue_for(core, spec);
    if (queue)
        runqueue_insert(queue, spec);
    else /* its actor stopped while it was throttled */
        batch_unsettle(core, spec->batch);
}

void runqueue_update_batch(Core *core, Batch *batch) {
    for (size_t i = 0; i < batch->specs.n; i++)
        runqueue_update(core, batch->specs.items[i]);
}

static bool is_ready_in(const Task *task, const Spec *spec) {
    return task && task->spec == spec && task->state == STATE_READY && list_is_linked(&task->link);
}

/* What the task goes in front of, to be in the order of ids. Tasks come back near the front, or in
 * rising runs, so a short search from the last one will do; failing that it goes to the end. */
static Link *place_for(Spec *spec, const Task *task) {
    Link *end = &spec->ready, *place = end->next;
    if (list_is_empty(end) || container_of(end->prev, Task, link) < task)
        return end;
    if (is_ready_in(spec->last_added, spec) && spec->last_added < task)
        place = spec->last_added->link.next;
    for (unsigned n = 0; n < LONGEST_SEARCH && place != end; n++, place = place->next)
        if (container_of(place, Task, link) > task)
            return place;
    return end;
}

void runqueue_add_task(Core *core, Task *task) {
    Spec *spec = task->spec;
    list_append(place_for(spec, task), &task->link);
    spec->last_added = task;
    runqueue_update(core, spec);
}

void runqueue_remove_task(Core *core, Task *task) {
    if (!list_is_linked(&task->link))
        return;
    Spec *spec = task->spec;
    list_remove(&task->link);
    if (list_is_empty(&spec->ready))
        runqueue_leave(core, spec);
    if (list_is_empty(&spec->early))
        heap_remove(&core->begin_timers, &spec->begin_node);
}
