#include "daemon/core/downstream.h"

#include "daemon/core/cancel.h"
#include "daemon/core/graph.h"

typedef struct Walk {
    uint32_t mark;
    Tasks reached;
    Ids *spared;
} Walk;

/* A notification is renewed by the retry itself. */
static void reach(Walk *walk, Task *task) {
    if (!task || task->forgotten || task->spec->notification || task_batch(task)->recurs ||
        TAKE(task->mark, walk->mark) == walk->mark)
        return;
    if (retry_obstacle(task))
        ids_add(walk->spared, task_id(task));
    else
        VECTOR_PUSH(&walk->reached, task);
}

static void follow(Walk *walk, const Edge *edge, const Task *source) {
    if (edge->target->owner != task_batch(source)->owner)
        return;
    if (edge_is_elementwise(edge))
        reach(walk, edge_target_of(edge, source));
    else if (TAKE(edge->target->mark, walk->mark) != walk->mark)
        BATCH_FOREACH (task, edge->target)
            reach(walk, task);
}

/* Its parent will submit another in its place. */
static bool has_reached_ancestor(const Walk *walk, const Task *task) {
    while ((task = subtree_parent(task_batch(task))))
        if (task->mark == walk->mark && !retry_obstacle(task))
            return true;
    return false;
}

int downstream_find(Core *core, const Ids *ids, Ids *found, Ids *spared, Error *error) {
    Walk walk = {.mark = core_new_mark(core), .spared = spared};
    TASK_FOREACH (task, core, ids) {
        task->mark = walk.mark;
        VECTOR_PUSH(&walk.reached, task);
    }
    size_t n_named = walk.reached.n;
    for (size_t i = 0; i < walk.reached.n; i++) {
        const Task *task = walk.reached.items[i];
        DEPENDENT_FOREACH (edge, task)
            follow(&walk, edge, task);
        _cleanup_vector_ Edges from_above = {0};
        if (i == 0 || task_batch(task) != task_batch(walk.reached.items[i - 1]))
            graph_add_subtree_dependents(task_batch(task), &from_above);
        for (size_t k = 0; k < from_above.n; k++)
            follow(&walk, from_above.items[k], task);
    }

    _cleanup_vector_ Tasks reached = walk.reached;
    for (size_t i = n_named; i < reached.n; i++) {
        const Task *task = reached.items[i];
        if (has_reached_ancestor(&walk, task))
            continue;
        if (task_has_ended(task) || task->state == STATE_CANCELLING)
            ids_add(found, task_id(task));
        else if (task->attempt)
            return error_set(error, ERROR_CONFLICT,
                             "task %" PRIu64 " is downstream, and is running on the old results\n"
                             "wait for it, or stop it first: cgsched cancel %" PRIu64,
                             task_id(task), task_id(task));
    }
    ids_normalize(found);
    ids_normalize(spared);
    return 0;
}
