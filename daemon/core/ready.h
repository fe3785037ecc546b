/* Each spec's list of ready tasks, in the order of their ids. A spec is in a queue (sched/queue.h)
 * while it has some and its batch is not throttled. */
#pragma once

#include "daemon/core/core.h"
#include "daemon/sched/queue.h"

void queue_add_task(Core *core, Task *task);
/* Takes it off whichever of its spec's lists it is on. */
void queue_remove_task(Core *core, Task *task);

/* Puts a spec on its queue or takes it off, as its tasks and its batch's throttle now say. */
void queue_update(Core *core, Spec *spec);
void queue_update_batch(Core *core, Batch *batch);
void queue_leave(Core *core, Spec *spec);
