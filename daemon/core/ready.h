/* Each spec's list of ready tasks, in the order of their ids. A spec is in a queue
 * (sched/runqueue.h) while it has some and its batch is not throttled. */
#pragma once

#include "daemon/core/core.h"
#include "daemon/sched/runqueue.h"

void runqueue_add_task(Core *core, Task *task);
/* Takes it off whichever of its spec's lists it is on. */
void runqueue_remove_task(Core *core, Task *task);

/* Puts a spec on its queue or takes it off, as its tasks and its batch's throttle now say. */
void runqueue_update(Core *core, Spec *spec);
void runqueue_update_batch(Core *core, Batch *batch);
void runqueue_leave(Core *core, Spec *spec);
