#include "daemon/core/worklists.h"

/* Rough sizes in memory, which allow for a small result and the executor's details. */
#define CACHED_BATCH_SIZE (16 << 10)
#define CACHED_TASK_SIZE (1 << 10)

void task_touch(Core *core, Task *task) {
    if (task->dirty)
        return;
    task->dirty = true;
    ids_add(&core->dirty.tasks, task_id(task));
    if (core->dirty.tasks.failed)
        out_of_memory();
}

void task_unsettle(Core *core, Task *task) {
    if (task->unsettled || task_has_ended(task))
        return;
    task->unsettled = true;
    VECTOR_PUSH(&core->unsettled.tasks, task);
}

void batch_unsettle(Core *core, Batch *batch) {
    batch->n_reviewed = 0;
    list_append(&core->unsettled.batches, &batch->review);
}

void batch_touch(Core *core, Batch *batch) {
    list_append(&core->dirty.batches, &batch->dirty);
}

void attempt_add_effect(Core *core, Attempt *attempt, Effect effect) {
    attempt->effects |= effect;
    list_append(&core->effects, &attempt->effect_link);
}

void batch_unlist_idle(Core *core, Batch *batch) {
    core->idle.cached_size -= TAKE(batch->cached_size, 0);
    list_remove(&batch->idle);
}

static void list_as_leaving(Core *core, Batch *batch) {
    batch_unlist_idle(core, batch);
    batch->archive_at = core->now.monotonic + (core->policy.history_cache > 0 ? ARCHIVE_DELAY : 0);
    list_append(&core->idle.leaving, &batch->idle);
}

/* The cache is for the newest batches, which `list` shows. One with prerequisites or a parent is
 * left out, as it would keep all of them in memory too. */
static bool suits_cache(const Core *core, const Batch *batch, size_t size) {
    return size <= core->policy.history_cache / 2 && batch->edges.n == 0 && !batch->parent_batch &&
           !batch_is_forgotten(batch) && batch->ended_at >= core->archive.newest_end;
}

void batch_list_if_idle(Core *core, Batch *batch) {
    if (!batch_is_idle(batch))
        return;
    if (batch_is_droppable(batch)) {
        list_append(&core->droppable, &batch->droppable);
        return;
    }

    size_t size = CACHED_BATCH_SIZE + (size_t)batch->n_tasks * CACHED_TASK_SIZE +
                  batch->record.bytes.size + batch->environment->list.size +
                  batch->specs.n * batch->specs.items[0]->options.bytes.size;
    if (!suits_cache(core, batch, size)) {
        list_as_leaving(core, batch);
        return;
    }
    batch_unlist_idle(core, batch);
    list_append(&core->idle.cached, &batch->idle);
    core->idle.cached_size += batch->cached_size = size;
    while (core->idle.cached_size > core->policy.history_cache)
        list_as_leaving(core, LIST_FIRST(&core->idle.cached, Batch, idle));
}

void batch_unref(Core *core, Batch *batch) {
    assert(batch->n_referrers > 0);
    batch->n_referrers--;
    batch_list_if_idle(core, batch);
}
