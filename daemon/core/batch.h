/* A batch's life: made by a submit or from the store, counted, and dropped once all its tasks are
 * forgotten and nothing refers to them. */
#pragma once

#include "daemon/core/core.h"

/* All that a batch is made from. */
typedef struct BatchPlan {
    TaskId first;
    uint32_t n_tasks;
    Credentials credentials;
    usec_t submitted_at;
    TaskId parent;
    uint32_t depth;
    Environment *environment;
    Dict *record;        /* the sweep, the edges, and "picks": its rows, counted from 1 */
    const Dict *options; /* of its first spec */
} BatchPlan;

/* Appends a batch, whose tasks are waiting but not yet refreshed. Fails only if the plan does not
 * agree with itself. */
int batch_new(Core *core, const BatchPlan *plan, Batch **ret);
/* Offers zeroed memory for the tasks of the next new batch, if it has that many. Returns the memory
 * of the last offer, unless a batch has taken it. The first touch of a page is most of a large
 * submit's cost, and this lets a thread do it. */
Task *core_reserve_tasks(Core *core, Task *tasks, uint64_t n);
/* Adds a variant of its options. */
Spec *batch_add_spec(Core *core, Batch *batch, const Dict *options);
/* The variant with these options; or NULL. */
Spec *batch_find_spec(Batch *batch, const Dict *options);

/* Both are for a batch that is no longer in core->batches. The second also has it deleted from the
 * store. */
void batch_free(Core *core, Batch *batch);
void batch_drop(Core *core, Batch *batch);
void batches_drop_unreferenced(Core *core);

/* The steps of batch_new(), for batches that come from the archive. batch_build() makes one without
 * tasks or an environment; it reads only the core's machine and policy, so it can run on a thread.
 * batch_discard() frees such a batch. batch_join() gives it its owner, parent, edges and keys. */
int batch_build(Core *core, const BatchPlan *plan, Batch **ret);
void batch_discard(Core *core, Batch *batch);
void batch_join(Core *core, Batch *batch);
/* Lists it among its parent's children, or among core->orphans. */
void batch_join_parent(Core *core, Batch *batch);

/* Change core->batches and nothing else. Those that are put in are sorted by id. */
void batches_take_out(Core *core, const Batches *batches);
void batches_put_in(Core *core, const Batches *batches);

/* Returns the environment with these contents and this id (0 for any), made if there is none.
 * It is freed with the last batch that takes it, or by environment_unref() if none does. */
Environment *environment_intern(Core *core, StringList list, uint64_t id);
void environment_unref(Core *core, Environment *environment);
