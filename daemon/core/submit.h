/* New tasks. A request is staged piece by piece, then committed or dropped as a whole; nothing else
 * may happen in the core in between. */
#pragma once

#include "daemon/core/core.h"

/* `request` is normalized. Appends to `ids` the tasks that will do the work, some of which a key
 * may have found. */
int core_stage(Core *core, const Caller *caller, const Dict *request, Ids *ids, Error *error);
/* Stages a worker of a worker pool. Its options are those of a call that has been admitted, so only
 * its owner's quotas can refuse it. */
int core_stage_worker(Core *core, const Batch *pool, const Dict *options, Error *error);
/* `ids` become the caller's `last`. The staged tasks are refreshed by the next core_settle(). */
void core_commit_staged(Core *core, const Caller *caller, const Ids *ids);
void core_drop_staged(Core *core);

/* Stages, commits and settles one submit. */
int core_submit(Core *core, const Caller *caller, const Dict *request, Ids *ids, Error *error);

/* What the id "last" means to a caller. */
const Ids *core_last_submit(Core *core, const Caller *caller);

/* Lets a foreground batch run on these descriptors, which stay the caller's. */
void core_attach(Core *core, Batch *batch, const int stdio[3], const Dict *extra_fds);
/* Forgets them again. */
void core_detach(Core *core, Batch *batch);

/* Queues the run of a recurring task that is due. If that is refused, the task backs off. */
void submit_next_run(Core *core, Task *task);
/* Queues the notification of a batch that has finished, if it asked for one. */
void submit_notification(Core *core, Batch *batch);
