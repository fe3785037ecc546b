/* Finds tasks, batches and owners in the state. */
#pragma once

#include "daemon/model/state.h"

/* These find forgotten tasks too, as long as their batch is held, but never archived ones. */
size_t core_batch_position(const Core *core, TaskId id); /* of the first that ends at or after id */
Task *core_find(const Core *core, TaskId id);
Owner *core_owner(Core *core, uid_t uid);
/* It finds those too that only tasks still name. */
Queue *core_find_queue(const Core *core, const char *name);
uint64_t core_n_unfinished(const Core *core);
/* The size of all results, archived ones included. */
uint64_t core_result_bytes(const Core *core);
/* Whether every one of the ids, which need not be normalized, is of a batch in memory. */
bool core_has_all(const Core *core, const Ids *ids);
/* NULL if a key left the row out. */
Task *batch_task_of_row(const Batch *batch, uint64_t row);

/* Both refuse an id that does not exist or was cleaned. */
int core_lookup(const Core *core, TaskId id, Task **ret, Error *error);
int select_require_all(const Core *core, const Ids *ids, Error *error);

int core_require_range(const Core *core, IdRange range, Error *error);
/* The error for such an id, which says whether it was cleaned away. */
int core_no_such_task(const Core *core, TaskId id, Error *error);

/* Makes it on first use. */
TaskExtra *task_extra(Task *task);

/* Steps through the parts of some ids that lie in one batch each. Start from a zeroed one. */
typedef struct Span {
    Batch *batch;
    IdRange range;
    size_t index, position; /* in the ids, and in core->batches */
} Span;

bool core_next_span(const Core *core, const Ids *ids, Span *span);

/* Finds the next part of some normalized ids, from `from` on in either direction, that lies wholly
 * in one batch in memory or in none. In the latter case ret->batch is NULL. */
bool core_next_part(const Core *core, const Ids *ids, TaskId from, bool reverse, Span *ret);

static inline Task *batch_task(const Batch *batch, TaskId id) {
    return &batch->tasks[id - batch->first];
}

/* Appends those of its tasks that have not been cleaned. */
void span_add_remembered(const Span *span, Ids *ids);

#define SPAN_FOREACH(span, core, ids) for (Span span = {0}; core_next_span((core), (ids), &span);)

/* Two nested loops, so `break` leaves only the current span. */
#define TASK_FOREACH(task, core, ids)                                                              \
    SPAN_FOREACH (task##_span, core, ids)                                                          \
        for (Task *task = batch_task(task##_span.batch, task##_span.range.first);                  \
             task <= batch_task(task##_span.batch, task##_span.range.last); task++)
