#include "daemon/core/output.h"

#include "daemon/core/task.h"
#include "daemon/core/waiter.h"

Ids core_take_events(Core *core, EventKind kind) {
    return TAKE(core->events[kind], (Ids){0});
}

CancelTable core_take_cancels(Core *core) {
    return TAKE(core->cancels, (CancelTable){0});
}

size_t core_take_garbage(Core *core, Garbage **ret) {
    size_t n = core->garbage.n;
    *ret = TAKE_PTR(core->garbage.items);
    VECTOR_CLEAR(&core->garbage);
    return n;
}

void core_take_woken(Core *core, Link *list) {
    LIST_DRAIN (waiter, &core->woken, Waiter, link)
        list_append(list, &waiter->link);
}

bool core_has_woken(const Core *core) {
    return !list_is_empty(&core->woken);
}

const Ids *core_dirty_tasks(Core *core) {
    ids_normalize(&core->dirty.tasks);
    return &core->dirty.tasks;
}

void core_add_unused_result(Core *core, TaskId id, uid_t uid, uint32_t attempt) {
    VECTOR_PUSH(&core->garbage, (Garbage){.id = id, .uid = uid, .result = attempt});
}

void core_set_result_stamp(Core *core, Task *task, uint64_t stamp) {
    if (TAKE(task_result(task)->stamp, stamp) != stamp)
        task_touch(core, task);
}

void core_set_obstacle(Core *core, const char *text) {
    core->obstacle = text;
}

void core_set_archive_is_being_read(Core *core, bool is_being_read) {
    core->archive_is_being_read = is_being_read;
}
