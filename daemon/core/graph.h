/* Edges between tasks.
 *
 * An edge leads from a range of tasks to a whole batch, which counts its prerequisites by their
 * status. So n tasks after m others cost n + m, not n times m. Edges only lead to later batches, so
 * there is no cycle. */
#pragma once

#include "daemon/core/core.h"

typedef enum Readiness {
    READINESS_MET,
    READINESS_PENDING,
    READINESS_NEEDLESS, /* a handler with nothing to handle, or what comes after one */
    READINESS_BROKEN,
} Readiness;

/* The option that makes each kind of edge. */
extern const char *const edge_keys[EDGE_KIND_COUNT];

/* Appends the tasks that a request or a batch's record names for one kind of edge. */
void graph_add_named(const Dict *record, EdgeKind kind, Ids *ids);

static inline bool edge_is_elementwise(const Edge *edge) {
    return edge->kind == EDGE_AFTER_EACH || edge->kind == EDGE_INPUT_EACH;
}

static inline bool edge_carries_input(const Edge *edge) {
    return edge->kind == EDGE_INPUT || edge->kind == EDGE_INPUT_EACH;
}

/* Refuses edges from tasks that are not there, and joins of sweeps that differ in length. */
int graph_check(Core *core, const Owner *owner, const Dict *options, uint64_t n_rows, Error *error);
/* Makes the edges that the batch's record names. */
void graph_connect(Core *core, Batch *batch);
/* The same for a copy of an archived batch, whose edges get no `source`. */
void graph_describe(Batch *copy);
void graph_disconnect(Core *core, Batch *batch);

DependencyStatus dependency_status_of(const Task *task);
/* If the task's dependency status has changed, updates the counts of its dependents. */
void graph_tell(Core *core, Task *task);
/* With READINESS_BROKEN, *ret_cause is the task where the failure began; or is left alone, if it
 * is the conditions that can never be met. */
Readiness graph_readiness(Core *core, const Task *task, TaskId *ret_cause);

/* The task that an elementwise edge leads to from this one; or NULL. */
Task *edge_target_of(const Edge *edge, const Task *source);
/* The prerequisites that an edge of any kind gives one task; first > last if it gives none. */
IdRange edge_range_for(const Edge *edge, const Task *target);

/* Steps through the edges that lead from a task; start from NULL. */
Edge *graph_next_dependent(const Task *task, const Edge *previous);
#define DEPENDENT_FOREACH(edge, task)                                                              \
    for (Edge *edge = NULL; (edge = graph_next_dependent((task), edge));)

/* The task whose subtree a batch is part of; or NULL. See subtree.h. */
static inline Task *subtree_parent(const Batch *batch) {
    bool belongs = batch->parent_batch && !batch->is_pool && !batch->recurs;
    return belongs ? batch_task(batch->parent_batch, batch->parent) : NULL;
}

/* Whether some descendant has not ended. */
static inline bool subtree_is_open(const Task *task) {
    return task->extra && task->extra->n_open_batches > 0;
}

/* Whether the task failed or was cancelled, or is done and has a child of which that is true. A
 * task that still runs may yet retry such a child. */
bool subtree_has_failed(const Task *task);
DependencyStatus subtree_status_of(const Task *task);

/* Appends the --after-tree edges that lead from a batch's ancestors, and so wait for it too. */
typedef VECTOR(const Edge *) Edges;
void graph_add_subtree_dependents(const Batch *batch, Edges *edges);

/* Appends a task's prerequisites by edges of the kinds in `kinds` (a bit each), in order. */
void graph_prerequisites(const Task *task, unsigned kinds, Ids *ids);
void graph_dependents(const Task *task, Ids *ids);

#define EDGES_ALL ((1U << EDGE_KIND_COUNT) - 1)
#define EDGES_INPUT (1U << EDGE_INPUT | 1U << EDGE_INPUT_EACH)
#define EDGES_ELEMENTWISE (1U << EDGE_AFTER_EACH | 1U << EDGE_INPUT_EACH)
