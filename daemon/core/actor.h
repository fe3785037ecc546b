/* Actors: a batch whose tasks are workers, and a queue of the calls that name it.
 *
 * A worker that is restarted keeps its task and gets a new attempt. A call's attempt is paired with
 * its worker's through `partner`. When a worker's attempt ends, the core ends its call as well. */
#pragma once

#include "daemon/core/actor-lookup.h"
#include "daemon/core/ready.h"
#include "daemon/sched/runqueue.h"

/* Appends the ids of its calls that have not ended. */
void core_actor_calls(const Core *core, const Actor *actor, Ids *ids);
/* Appends the ids of its workers; for a worker pool, of those that are alive. */
void actor_list_workers(const Core *core, const Actor *actor, Ids *ids);
/* Ends a worker's attempt quickly, and starts a fresh one. Its call, if it has one, fails. */
void core_worker_reset(Core *core, Attempt *worker);
/* The same because the worker misbehaved, which counts against its restarts. The message, such as
 * "the worker printed two lines for one call", goes to the call. */
void core_worker_fault(Core *core, Attempt *worker, const char *message);

/* Stops a pool's worker that has asked to take no more calls. */
void core_worker_retire(Core *core, Attempt *worker);

/* Refuses an input that the protocol cannot carry. */
int actor_check_input(Protocol protocol, const char *input, size_t size, Error *error);
/* Refuses a bad pool, or a call that has no actor. Other options pass. */
int actor_check(const Core *core, const Owner *owner, const Sweep *sweep, const Spec *spec,
                Error *error);
void actor_new(Core *core, Batch *pool);
void actor_free(Core *core, Actor *actor);

void actor_call_ended(Core *core, const Attempt *call, bool answered);
/* Whether a worker whose attempt failed is started again; if so, after how long. */
bool actor_restarts_worker(const Task *worker, usec_t *ret_delay);

/* Pairs calls with idle workers, and wakes and stops workers as the demand says. */
void actors_advance(Core *core);
usec_t actors_next_deadline(const Core *core);
/* Removes actors whose workers have all ended. Returns whether that left anything to settle. */
bool actors_retire(Core *core);
