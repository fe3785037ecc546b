/* Tasks that are ready, kept so that finding the next one never depends on how many there are.
 *
 * A spec lists its ready tasks. A queue is a heap of the specs that have the same owner and the
 * same need, so if its first task does not fit, none does. */
#pragma once

#include "daemon/core/core.h"

struct Queue {
    Owner *owner; /* NULL for an actor's, which is not freed when it empties */
    Need need;
    Heap specs;
    Link link;
};

void queue_init(Queue *queue);

/* Among one owner's: by priority, then children before their elders, then by id. */
bool spec_goes_before(const Spec *a, const Spec *b);

static inline Spec *queue_first(const Queue *queue) {
    HeapNode *node = heap_top(&queue->specs);
    return node ? container_of(node, Spec, queue_node) : NULL;
}

static inline Task *spec_first_ready(const Spec *spec) {
    return LIST_FIRST(&spec->ready, Task, link);
}

void queue_add_task(Core *core, Task *task);
/* Takes it off whichever of its spec's lists it is on. */
void queue_remove_task(Core *core, Task *task);

/* Puts a spec on its queue or takes it off, as its tasks and its batch's throttle now say. */
void queue_update(Core *core, Spec *spec);
void queue_update_batch(Core *core, Batch *batch);
void queue_leave(Core *core, Spec *spec);
