#include "daemon/core/subtree.h"

#include "daemon/core/graph.h"

static void set_open(Core *core, Batch *batch, bool is_open) {
    for (Task *parent; (parent = subtree_parent(batch)) && batch->is_open != is_open;) {
        int change = is_open ? 1 : -1;
        batch->is_open = is_open;
        parent->extra->n_open_batches += change;
        graph_tell(core, parent);
        if (parent->spec->every > 0)
            task_unsettle(core, parent);

        batch = task_batch(parent);
        batch->n_open_batches += change;
        is_open = batch_n_unfinished(batch) > 0 || batch->n_open_batches > 0;
    }
}

void subtree_review(Core *core, Batch *batch) {
    set_open(core, batch, batch_n_unfinished(batch) > 0 || batch->n_open_batches > 0);
}

void subtree_leave(Core *core, Batch *batch) {
    set_open(core, batch, false);
}

void subtree_count_failure(Core *core, Task *task, bool had_failed) {
    for (Task *parent;
         subtree_has_failed(task) != had_failed && (parent = subtree_parent(task_batch(task))) &&
         task_id(task) >= parent->extra->first_child;
         task = parent) {
        bool adds = !had_failed;
        had_failed = subtree_has_failed(parent);
        /* The first release did not count failures. */
        uint32_t *n = &parent->extra->n_failed_children;
        *n = adds ? *n + 1 : (uint32_t)saturating_sub(*n, 1);
        task_touch(core, parent);
        graph_tell(core, parent);
    }
}

void subtree_restart(const Core *core, Task *task) {
    const TaskExtra *extra = task->extra;
    bool may_have_children =
        (task->n_attempts > 0 && task_batch(task)->has_archived_referrers) ||
        (extra && (!list_is_empty(&extra->children) || extra->n_failed_children > 0));
    if (!may_have_children)
        return;
    task_extra(task)->first_child = core->next_id;
    task->extra->n_failed_children = 0;
}

void subtree_add_unfinished(const Task *task, Ids *ids) {
    _cleanup_vector_ VECTOR(const Task *) parents = {0};
    if (subtree_is_open(task))
        VECTOR_PUSH(&parents, task);
    while (parents.n > 0) {
        const Task *parent = parents.items[--parents.n];
        LIST_FOREACH (batch, &parent->extra->children, Batch, sibling)
            for (uint32_t i = 0; batch->is_open && i < batch->n_tasks; i++) {
                if (!task_has_ended(&batch->tasks[i]))
                    ids_add(ids, batch->first + i);
                if (subtree_is_open(&batch->tasks[i]))
                    VECTOR_PUSH(&parents, &batch->tasks[i]);
            }
    }
}
