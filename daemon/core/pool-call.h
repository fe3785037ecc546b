/* The options of calls to worker pools, and of the workers that run them.
 *
 * Most calls run in a warm worker, as EXECUTOR_WARM. A call that asks for what a worker cannot pass
 * from one call to the next, such as a GPU or a node of a cluster, becomes an ordinary command: the
 * pool's, with the payload on its stdin. */
#pragma once

#include "daemon/core/core.h"

/* Completes a submit's options from the actor or pool that it calls, and leaves any other submit's
 * alone. It may point `environment` at the pool's. */
int call_settle(const Core *core, Owner *owner, const Dict *record, Dict *options,
                StringList *environment, Error *error);
/* The key of an option for which the call needs a worker of its own; or NULL. */
const char *pool_call_find_unshared(const Spec *call);

/* Appends the options of a new worker for this call. */
void pool_worker_options(const Spec *pool, const Spec *call, Dict *options);
/* Whether pool_worker_options() would give a worker like this one. */
bool pool_worker_suits(const Spec *worker, const Spec *pool, const Spec *call);
