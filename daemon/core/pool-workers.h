/* The workers of worker pools.
 *
 * A worker pool is an actor whose calls hold the resources, and whose workers hold none. Its calls
 * wait in the ordinary run queues. Once one has been chosen to start, it is given an idle worker
 * that has the same limits, or else a new one. So a worker's cgroup never has to change, and a
 * call that passes a limit takes only its own worker with it.
 *
 * The pool's own task never runs: it keeps the command, and is the parent of the workers, so that
 * to cancel it ends them. Each worker is a batch of one task, with a single attempt. */
#pragma once

#include "daemon/core/core.h"

/* Call before dispatch(). The calls to a pool that has a `max_running` wait in the pool's own
 * queue, and this moves as many as may start to the run queues. Calls that are blocked do not
 * count, or recursion could not finish. */
void pool_calls_admit(Core *core);
/* Call after dispatch(). Gives a worker to each call that has just begun, and stops the workers
 * that have been idle for too long. */
void pool_workers_advance(Core *core);
usec_t pool_workers_next_deadline(const Core *core);
/* Stops an idle worker, which ends as done. `message` says why, in its record. */
void pool_worker_stop(Core *core, Attempt *worker, const char *message);
