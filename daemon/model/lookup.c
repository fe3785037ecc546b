#include "daemon/model/lookup.h"

#include <search.h>

size_t core_batch_position(const Core *core, TaskId id) {
    size_t low = 0, high = core->batches.n;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (batch_last(core->batches.items[middle]) < id)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

Task *core_find(const Core *core, TaskId id) {
    size_t at = core_batch_position(core, id);
    if (at == core->batches.n || core->batches.items[at]->first > id)
        return NULL;
    return batch_task(core->batches.items[at], id);
}

bool core_next_span(const Core *core, const Ids *ids, Span *span) {
    for (TaskId from = span->batch ? span->range.last + 1 : 0; span->index < ids->n;
         span->index++, from = 0) {
        const IdRange *range = &ids->ranges[span->index];
        from = MAX(from, range->first);
        if (from > range->last)
            continue;
        /* Most often it is the batch after the last one. */
        size_t at = span->position + 1;
        if (at >= core->batches.n || core->batches.items[at]->first != from)
            at = core_batch_position(core, from);
        if (at == core->batches.n || core->batches.items[at]->first > range->last)
            continue;

        span->position = at;
        span->batch = core->batches.items[at];
        span->range.first = MAX(from, span->batch->first);
        span->range.last = MIN(range->last, batch_last(span->batch));
        return true;
    }
    return false;
}

bool core_next_part(const Core *core, const Ids *ids, TaskId from, bool reverse, Span *ret) {
    IdRange range;
    if (!ids_next_range(ids, from, reverse, &range))
        return false;
    TaskId id = reverse ? range.last : range.first;
    size_t at = core_batch_position(core, id);
    Batch *batch = at < core->batches.n ? core->batches.items[at] : NULL;
    if (batch && batch->first <= id) {
        *ret = (Span){.batch = batch, .range = range_intersect(range, batch_range(batch))};
        return true;
    }
    const IdRange gap = {at > 0 ? batch_last(core->batches.items[at - 1]) + 1 : 0,
                         batch ? batch->first - 1 : TASK_ID_MAX};
    *ret = (Span){.range = range_intersect(range, gap)};
    return true;
}

void span_add_remembered(const Span *span, Ids *ids) {
    if (span->batch->n_forgotten == 0)
        ids_add_range(ids, span->range.first, span->range.last);
    else if (!batch_is_forgotten(span->batch))
        for (TaskId id = span->range.first; id <= span->range.last; id++)
            if (!batch_task(span->batch, id)->forgotten)
                ids_add(ids, id);
}

static int compare_owners(const void *a, const void *b) {
    return CMP(((const Owner *)a)->uid, ((const Owner *)b)->uid);
}

Owner *core_owner(Core *core, uid_t uid) {
    Owner **found = tfind(&(Owner){.uid = uid}, &core->owners, compare_owners);
    if (found)
        return *found;

    Owner *owner = xnew(Owner);
    owner->uid = uid;
    owner->weight = owner->default_weight = MILLI;
    list_init(&owner->active);
    list_init(&owner->profiles);
    if (core->policy.configure_owner)
        core->policy.configure_owner(core->policy.userdata, owner);
    if (!tsearch(owner, &core->owners, compare_owners))
        out_of_memory();
    VECTOR_PUSH(&core->all_owners, owner);
    return owner;
}

Queue *core_find_queue(const Core *core, const char *name) {
    for (size_t i = 0; i < core->queues.n; i++)
        if (streq(core->queues.items[i]->name, name))
            return core->queues.items[i];
    return NULL;
}

uint64_t core_n_unfinished(const Core *core) {
    uint64_t n = 0;
    for (State state = 0; !state_has_ended(state); state++)
        n += core->n_in[state];
    return n;
}

uint64_t core_result_bytes(const Core *core) {
    return core->result_bytes + core->archive.result_bytes;
}

bool core_has_all(const Core *core, const Ids *ids) {
    uint64_t n = 0;
    SPAN_FOREACH (span, core, ids)
        n += range_size(span.range);
    return n == ids_count(ids);
}

static int compare_rows(const void *a, const void *b) {
    return CMP(*(const uint32_t *)a, *(const uint32_t *)b);
}

Task *batch_task_of_row(const Batch *batch, uint64_t row) {
    if (!batch->rows)
        return row < batch->n_tasks ? &batch->tasks[row] : NULL;
    const uint32_t *found = bsearch(&(uint32_t){(uint32_t)row}, batch->rows, batch->n_tasks,
                                    sizeof(uint32_t), compare_rows);
    return found ? &batch->tasks[found - batch->rows] : NULL;
}

int core_no_such_task(const Core *core, TaskId id, Error *error) {
    if (id > 0 && id < core->next_id)
        return error_set(error, ERROR_NO_SUCH_TASK, "task %" PRIu64 " has been cleaned away", id);
    return error_set(error, ERROR_NO_SUCH_TASK, "there is no task %" PRIu64, id);
}

int core_lookup(const Core *core, TaskId id, Task **ret, Error *error) {
    Task *task = core_find(core, id);
    if (!task || task->forgotten)
        return core_no_such_task(core, id, error);
    *ret = task;
    return 0;
}

int core_require_range(const Core *core, IdRange range, Error *error) {
    for (TaskId id = range.first; id <= range.last;) {
        Task *task;
        int r = core_lookup(core, id, &task, error);
        if (r < 0)
            return r;
        const Batch *batch = task_batch(task);
        id = batch->n_forgotten > 0 ? id + 1 : batch_last(batch) + 1;
    }
    return 0;
}

int select_require_all(const Core *core, const Ids *ids, Error *error) {
    int r = 0;
    for (size_t i = 0; i < ids->n && r >= 0; i++)
        r = core_require_range(core, ids->ranges[i], error);
    return r;
}

TaskExtra *task_extra(Task *task) {
    if (!task->extra) {
        task->extra = xnew(TaskExtra);
        task->extra->task = task;
        task_batch(task)->has_extras = true;
        list_init(&task->extra->dependents);
        list_init(&task->extra->children);
        list_init(&task->extra->waiters);
    }
    return task->extra;
}
