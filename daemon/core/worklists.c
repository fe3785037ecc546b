#include "daemon/core/worklists.h"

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

void batch_touch(Core *core, Batch *batch) {
    list_append(&core->dirty.batches, &batch->dirty);
}

void attempt_add_effect(Core *core, Attempt *attempt, Effect effect) {
    attempt->effects |= effect;
    list_append(&core->effects, &attempt->effect_link);
}

void batch_unref(Core *core, Batch *batch) {
    assert(batch->n_referrers > 0);
    batch->n_referrers--;
    if (batch_is_unreferenced(batch))
        list_append(&core->droppable, &batch->droppable);
}
