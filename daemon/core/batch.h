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
    const Dict *record;  /* the sweep, the edges, and "picks": its rows, counted from 1 */
    const Dict *options; /* of its first spec */
} BatchPlan;

/* Appends a batch, whose tasks are waiting but not yet refreshed. Fails only if the plan does not
 * agree with itself. */
int batch_new(Core *core, const BatchPlan *plan, Batch **ret);
/* The caller takes it out of core->batches. */
void batch_free(Core *core, Batch *batch);

void batches_drop_unreferenced(Core *core);

/* Returns the environment with these contents, made with `id` (0 for a new one) if there is none.
 * It is freed with the last batch that takes it, or by environment_unref() if none does. */
Environment *environment_intern(Core *core, StringList list, uint64_t id);
void environment_unref(Core *core, Environment *environment);
