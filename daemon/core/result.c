#include "daemon/core/result.h"

#include "daemon/core/graph.h"
#include "daemon/core/task.h"

void result_copy(Task *task, const Result *from) {
    Result *result = task_extra(task)->result = xnew(Result);
    *result = (Result){
        .size = from->size,
        .checksum = from->checksum,
        .embedded = from->embedded,
        .gone = from->gone,
        .used_at = from->used_at,
        .stamp = from->stamp,
        .task = task,
    };
    if (result->embedded && !result->gone)
        buffer_append(&result->bytes, from->bytes.data, from->bytes.size);
    must(buffer_status(&result->bytes));
}

void result_count(Core *core, Result *result, Link *evictable) {
    Batch *batch = task_batch(result->task);
    if (result->gone) {
        batch->n_gone++;
        return;
    }
    core->result_bytes += result->size;
    if (batch->pure)
        list_append(evictable, &result->link);
}

void result_set(Core *core, Task *task, const Result *from) {
    result_free(core, task);
    result_copy(task, from);
    Result *result = task_result(task);
    result->used_at = result->used_at ?: core->now.realtime;
    result_count(core, result, &core->results);
    if (!result->gone)
        ids_add(&core->events[EVENT_SEALED], task_id(task));
}

void result_free(Core *core, Task *task) {
    Result *result = task_result(task);
    if (!result)
        return;
    if (result->gone)
        task_batch(task)->n_gone--;
    else if (!task_batch(task)->is_copy)
        core->result_bytes -= result->size;
    list_remove(&result->link);
    buffer_clear(&result->bytes);
    free(TAKE_PTR(task->extra->result));
}

void result_discard(Core *core, Task *task) {
    const Result *result = task_result(task);
    /* An embedded one has a file too, if it has been an input. */
    if (result && !result->gone)
        VECTOR_PUSH(&core->garbage,
                    (Garbage){task_id(task), task_batch(task)->owner->uid, 0, task->n_attempts});
    result_free(core, task);
}

/* Asks of each batch that takes the task as an input, with the one consumer if it is elementwise.
 */
static bool any_consumer(const Task *task, bool (*test)(const Batch *batch, const Task *consumer)) {
    DEPENDENT_FOREACH (edge, task) {
        const Task *consumer = edge_is_elementwise(edge) ? edge_target_of(edge, task) : NULL;
        if (edge_carries_input(edge) && (consumer || !edge_is_elementwise(edge)) &&
            test(edge->target, consumer))
            return true;
    }
    return false;
}

static bool is_unfinished(const Batch *batch, const Task *consumer) {
    return consumer ? !task_has_ended(consumer) : batch_n_unfinished(batch) > 0;
}

static bool has_attempt(const Batch *batch, const Task *consumer) {
    return consumer ? consumer->attempt != NULL : batch->n_attempts > 0;
}

bool batch_may_run_again(const Batch *batch) {
    uint32_t n_left = batch->n_tasks - batch->n_forgotten;
    return n_left > (batch->pure || batch->n_kept > 0 ? 0 : batch->n_in[STATE_DONE]);
}

static bool may_run_again(const Batch *batch, const Task *consumer) {
    if (consumer)
        return !consumer->forgotten &&
               (consumer->state != STATE_DONE || batch->pure || consumer->kept);
    return batch_may_run_again(batch);
}

bool result_is_lineage(const Task *task) {
    return any_consumer(task, may_run_again);
}

bool result_is_being_read(const Task *task) {
    return task->state == STATE_DONE && any_consumer(task, has_attempt);
}

const char *result_rebuild_obstacle(const Task *task) {
    const Batch *batch = task_batch(task);
    if (task->forgotten)
        return "the task has been cleaned away";
    if (batch->temporary && !batch->pure)
        return "it was temporary, and the program that made it has let go of it";
    if (task->spec->need.executor_kind == EXECUTOR_STORED)
        return "it was put, so no command makes it";
    if (!batch->pure || batch->foreground)
        return "the task was not submitted with --pure, so it is not run again unasked";
    return NULL;
}

void result_find_missing_inputs(Core *core, const Task *task, unsigned kinds, Tasks *missing) {
    _cleanup_ids_ Ids inputs = {0};
    graph_prerequisites(task, kinds, &inputs);
    ids_normalize(&inputs);
    SPAN_FOREACH (span, core, &inputs) {
        if (span.batch->n_gone + span.batch->n_forgotten == 0)
            continue;
        for (TaskId id = span.range.first; id <= span.range.last; id++) {
            Task *input = batch_task(span.batch, id);
            if (input->forgotten || (task_result(input) && task_result(input)->gone))
                VECTOR_PUSH(missing, input);
        }
    }
}

/* Whether its producer could run again: no input, however far back, may be gone for good. */
static bool can_come_back(const Task *task) {
    _cleanup_vector_ VECTOR(const Task *) rerun = {0};
    VECTOR_PUSH(&rerun, task);

    /* Past this many, sharing among the inputs could make the search very long; assume the worst.
     */
    for (size_t at = 0; at < rerun.n && at < LIMIT_EDGES; at++) {
        const Batch *batch = task_batch(rerun.items[at]);
        for (size_t i = 0; i < batch->edges.n; i++) {
            const Edge *edge = &batch->edges.items[i];
            if (!edge_carries_input(edge) || edge->source->n_gone + edge->source->n_forgotten == 0)
                continue;
            IdRange range = edge_range_for(edge, rerun.items[at]);
            for (TaskId id = range.first; id <= range.last; id++) {
                const Task *input = batch_task(edge->source, id);
                bool gone = task_result(input) && task_result(input)->gone;
                if (input->forgotten || (gone && !edge->source->pure))
                    return false;
                if (gone)
                    VECTOR_PUSH(&rerun, input);
            }
        }
    }
    return rerun.n < LIMIT_EDGES;
}

const char *result_guard(const Task *task) {
    if (!task_batch(task)->pure || task_batch(task)->foreground)
        return "cannot be rebuilt, as its task is not --pure";
    if (task->kept)
        return "is kept";
    if (any_consumer(task, is_unfinished))
        return "is needed by a task that has not ended";
    return can_come_back(task) ? NULL : "cannot be rebuilt, as one of its inputs is gone";
}

static bool may_succeed(const Batch *batch, const Task *consumer) {
    return consumer ? !task_has_ended(consumer) && consumer->state != STATE_CANCELLING
                    : batch_n_unfinished(batch) > batch->n_in[STATE_CANCELLING];
}

bool result_is_disposable(const Task *task) {
    return task_batch(task)->temporary && !task->kept && !any_consumer(task, may_succeed);
}

void core_result_used(Core *core, Task *task) {
    Result *result = task_result(task);
    if (!result || !list_is_linked(&result->link))
        return;
    result->used_at = core->now.realtime;
    list_remove(&result->link);
    list_append(&core->results, &result->link);
    task_touch(core, task);
}
