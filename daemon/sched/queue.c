#include "daemon/sched/queue.h"

#include <search.h>

#include "daemon/core/actor.h"

#define LONGEST_SEARCH 512 /* more than a line holds */

bool spec_goes_before(const Spec *a, const Spec *b) {
    if (a->priority != b->priority)
        return a->priority > b->priority;
    /* Going deep first keeps the number of parents that wait small. Calls stay in order. */
    bool both_calls =
        a->need.executor_kind == EXECUTOR_ACTOR && b->need.executor_kind == EXECUTOR_ACTOR;
    if (a->batch->depth != b->batch->depth && !both_calls)
        return a->batch->depth > b->batch->depth;
    if (a->batch != b->batch)
        return a->batch->first < b->batch->first;
    return a->number < b->number;
}

static bool node_before(const HeapNode *a, const HeapNode *b) {
    return spec_goes_before(container_of(a, Spec, queue_node), container_of(b, Spec, queue_node));
}

void queue_init(Queue *queue) {
    *queue = (Queue){.specs.before = node_before};
}

static int compare_needs(const void *a, const void *b) {
    _Static_assert(sizeof(Need) == sizeof(Amounts) + 3 * sizeof(uint64_t), "Need has padding");
    return memcmp(&((const Queue *)a)->need, &((const Queue *)b)->need, sizeof(Need));
}

static Queue *owner_queue(Core *core, Owner *owner, const Need *need) {
    Queue **found = tfind(&(Queue){.need = *need}, &owner->queues, compare_needs);
    if (found)
        return *found;

    Queue *queue = xnew(Queue);
    queue_init(queue);
    queue->owner = owner;
    queue->need = *need;
    if (!tsearch(queue, &owner->queues, compare_needs))
        out_of_memory();
    list_append(&owner->active, &queue->link);
    list_append(&core->contenders, &owner->link);
    return queue;
}

void queue_leave(Core *core, Spec *spec) {
    Queue *queue = TAKE_PTR(spec->queue);
    if (!queue)
        return;
    if (core->reservation.spec == spec)
        core->reservation.spec = NULL;
    heap_remove(&queue->specs, &spec->queue_node);

    Owner *owner = queue->owner;
    if (!owner || queue_first(queue))
        return;
    tdelete(queue, &owner->queues, compare_needs);
    list_remove(&queue->link);
    if (list_is_empty(&owner->active))
        list_remove(&owner->link);
    heap_clear(&queue->specs);
    free(queue);
}

void queue_update(Core *core, Spec *spec) {
    const Batch *batch = spec->batch;
    bool throttled = batch->max_running > 0 && batch->n_attempts >= batch->max_running;
    if (throttled || list_is_empty(&spec->ready)) {
        queue_leave(core, spec);
        return;
    }
    if (spec->queue)
        return;

    core->nothing_fits = false;
    spec->queue = spec->need.executor_kind == EXECUTOR_ACTOR
                      ? actor_queue_for(core, spec)
                      : owner_queue(core, batch->owner, &spec->need);
    if (spec->queue)
        heap_put(&spec->queue->specs, &spec->queue_node);
    else /* its actor stopped while it was throttled */
        list_append(&core->unsettled.batches, &spec->batch->review);
}

void queue_update_batch(Core *core, Batch *batch) {
    for (size_t i = 0; i < batch->specs.n; i++)
        queue_update(core, batch->specs.items[i]);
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

void queue_add_task(Core *core, Task *task) {
    Spec *spec = task->spec;
    list_append(place_for(spec, task), &task->link);
    spec->last_added = task;
    queue_update(core, spec);
}

void queue_remove_task(Core *core, Task *task) {
    if (!list_is_linked(&task->link))
        return;
    Spec *spec = task->spec;
    list_remove(&task->link);
    if (list_is_empty(&spec->ready))
        queue_leave(core, spec);
    if (list_is_empty(&spec->early))
        heap_remove(&core->begin_timers, &spec->begin_node);
}
