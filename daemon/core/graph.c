#include "daemon/core/graph.h"

#include "daemon/core/batch.h"
#include "daemon/core/conditions.h"
#include "daemon/core/task.h"

const char *const edge_keys[EDGE_KIND_COUNT] = {
    [EDGE_AFTER] = "after",           [EDGE_INPUT] = "input",
    [EDGE_AFTER_ANY] = "after-any",   [EDGE_AFTER_FAIL] = "after-fail",
    [EDGE_AFTER_EACH] = "after-each", [EDGE_INPUT_EACH] = "input-each",
    [EDGE_AFTER_TREE] = "after-tree", [EDGE_WHEN] = "when",
};

void graph_add_named(const Dict *record, EdgeKind kind, Ids *ids) {
    if (kind == EDGE_WHEN)
        conditions_add_ids(record, ids);
    else
        dict_get_ids(record, edge_keys[kind], ids);
}

static int check_kind(Core *core, const Owner *owner, const Edge *edge, const Ids *ids,
                      uint64_t n_rows, Error *error) {
    int r = select_require_all(core, ids, error);
    if (r < 0)
        return r;

    uint64_t n = ids_count(ids);
    if (edge_is_elementwise(edge) && n != n_rows)
        return error_set(error, ERROR_INVALID,
                         "it names %" PRIu64 " tasks, but this submit has %" PRIu64
                         ": the two must be equally long",
                         n, n_rows);
    uint64_t most = edge->kind == EDGE_INPUT ? LIMIT_EDGES : LIMIT_PREREQUISITES;
    if (n > most)
        return error_set(error, ERROR_LIMIT,
                         "%" PRIu64 " tasks are too many: the limit is %" PRIu64, n, most);

    uint64_t n_edges = 0;
    SPAN_FOREACH (span, core, ids) {
        if (edge_carries_input(edge) && span.batch->owner != owner)
            return error_set(error, ERROR_ACCESS_DENIED,
                             "the result of task %" PRIu64 " belongs to another user",
                             span.range.first);
        if (span.batch->recurs && edge->kind != EDGE_AFTER_ANY)
            return error_set(error, ERROR_INVALID,
                             "task %" PRIu64 " recurs, and so is never done\n"
                             "have its command submit what is to follow each run",
                             span.range.first);
        n_edges++;
    }
    /* The batch is checked again once it is made, but its edges alone could take gigabytes. */
    return ledger_check(&owner->ledger, QUOTA_MEMORY, n_edges * sizeof(Edge), error);
}

int graph_check(Core *core, const Owner *owner, const Dict *options, uint64_t n_rows,
                Error *error) {
    int r = conditions_check(options, error);
    if (r < 0)
        return r;
    for (EdgeKind kind = 0; kind < EDGE_KIND_COUNT; kind++) {
        _cleanup_ids_ Ids ids = {0};
        graph_add_named(options, kind, &ids);
        if (ids.n == 0 && !dict_has(options, edge_keys[kind]))
            continue;
        r = check_kind(core, owner, &(Edge){.kind = kind}, &ids, n_rows, error);
        if (r < 0) {
            error_prefix(error, "%s: ", edge_keys[kind]);
            return r;
        }
    }
    return 0;
}

static uint32_t *counts_for_edge(const Edge *edge) {
    DependencyCounts *counts = &edge->target->dependency_counts;
    if (edge->kind == EDGE_AFTER_ANY)
        return counts->any;
    return edge->kind == EDGE_AFTER_FAIL ? counts->fail : counts->after;
}

/* The status of a source that the edge's target has counted. */
static DependencyStatus told_by(const Edge *edge, const Task *source) {
    return edge->kind == EDGE_AFTER_TREE ? source->subtree_told : source->told;
}

static void link_edge(Edge *edge) {
    edge->target->awaits_subtree |= edge->kind == EDGE_AFTER_TREE || edge->source->awaits_subtree;
    edge->source->n_referrers++;
    if (edge->range.first == edge->range.last)
        list_append(&task_extra(batch_task(edge->source, edge->range.first))->dependents,
                    &edge->link);
    else
        list_append(&edge->source->dependents, &edge->link);

    if (edge_is_elementwise(edge))
        return;
    for (TaskId id = edge->range.first; id <= edge->range.last; id++)
        if (edge->kind == EDGE_WHEN)
            condition_count(edge, batch_task(edge->source, id));
        else
            counts_for_edge(edge)[told_by(edge, batch_task(edge->source, id))]++;
}

void graph_connect(Core *core, Batch *batch) {
    for (EdgeKind kind = 0; kind < EDGE_KIND_COUNT; kind++) {
        if (kind == EDGE_WHEN) {
            conditions_connect(core, batch);
            continue;
        }
        _cleanup_ids_ Ids ids = {0};
        dict_get_ids(&batch->record, edge_keys[kind], &ids);
        uint64_t position = 0;
        SPAN_FOREACH (span, core, &ids) {
            VECTOR_PUSH(&batch->edges, (Edge){.kind = kind,
                                              .source = span.batch,
                                              .target = batch,
                                              .range = span.range,
                                              .position = position});
            position += span.range.last - span.range.first + 1;
        }
    }
    /* They are linked only now, as the array moves while it grows. */
    for (size_t i = 0; i < batch->edges.n; i++)
        link_edge(&batch->edges.items[i]);
    conditions_review(batch);
}

void graph_describe(Batch *copy) {
    for (EdgeKind kind = 0; kind < EDGE_KIND_COUNT; kind++) {
        _cleanup_ids_ Ids ids = {0};
        graph_add_named(&copy->record, kind, &ids);
        uint64_t position = 0;
        for (size_t i = 0; i < ids.n; position += range_size(ids.ranges[i++]))
            VECTOR_PUSH(
                &copy->edges,
                (Edge){.kind = kind, .target = copy, .range = ids.ranges[i], .position = position});
    }
}

void graph_disconnect(Core *core, Batch *batch) {
    for (size_t i = 0; i < batch->edges.n; i++) {
        list_remove(&batch->edges.items[i].link);
        batch_unref(core, batch->edges.items[i].source);
    }
    VECTOR_CLEAR(&batch->edges);
    VECTOR_CLEAR(&batch->conditions);
}

Task *edge_target_of(const Edge *edge, const Task *source) {
    return batch_task_of_row(edge->target, edge->position + task_id(source) - edge->range.first);
}

IdRange edge_range_for(const Edge *edge, const Task *target) {
    if (!edge_is_elementwise(edge))
        return edge->range;
    uint64_t row = task_row(target);
    if (row < edge->position || row - edge->position >= range_size(edge->range))
        return (IdRange){1, 0};
    TaskId id = edge->range.first + row - edge->position;
    return (IdRange){id, id};
}

/* The edge of this elementwise kind that leads to the task, and in *ret_id the task that it starts
 * at; or NULL. A batch's edges are sorted by kind, then by position. */
static const Edge *find_elementwise(const Task *task, EdgeKind kind, TaskId *ret_id) {
    const Batch *batch = task_batch(task);
    const Edge *edge = batch->edges.items;
    if (batch->edges.n == 0)
        return NULL;
    for (size_t n = batch->edges.n; n > 1; n -= n / 2) {
        const Edge *middle = &edge[n / 2];
        if (middle->kind < kind || (middle->kind == kind && middle->position <= task_row(task)))
            edge = middle;
    }
    IdRange source = edge_range_for(edge, task);
    *ret_id = source.first;
    return edge->kind == kind && source.first <= source.last ? edge : NULL;
}

Edge *graph_next_dependent(const Task *task, const Edge *previous) {
    const Link *ranged = &task_batch(task)->dependents;
    const Link *single = task->extra ? &task->extra->dependents : NULL;
    TaskId id = task_id(task);

    const Link *link = previous ? previous->link.next : single ? single->next : ranged->next;
    for (link = link == single ? ranged->next : link; link != ranged; link = link->next) {
        Edge *edge = container_of(link, Edge, link);
        if (edge->range.first <= id && id <= edge->range.last)
            return edge;
    }
    return NULL;
}

DependencyStatus dependency_status_of(const Task *task) {
    if (task->state == STATE_DONE)
        return DEPENDENCY_DONE;
    if (task->state == STATE_FAILED)
        return DEPENDENCY_FAILED;
    if (task->state == STATE_CANCELLED)
        return task->outcome.reason == REASON_SKIPPED ? DEPENDENCY_SKIPPED : DEPENDENCY_CANCELLED;
    const Attempt *attempt = task->attempt;
    return attempt && attempt->released && !attempt->requeue ? DEPENDENCY_LEAVING
                                                             : DEPENDENCY_PENDING;
}

static bool breaks_dependents(DependencyStatus status) {
    return status == DEPENDENCY_FAILED || status == DEPENDENCY_CANCELLED ||
           status == DEPENDENCY_LEAVING;
}

bool subtree_has_failed(const Task *task) {
    if (task->state == STATE_DONE)
        return task->extra && task->extra->n_failed_children > 0;
    return task_has_ended(task) && task->outcome.reason != REASON_SKIPPED;
}

DependencyStatus subtree_status_of(const Task *task) {
    DependencyStatus own = dependency_status_of(task);
    if (own != DEPENDENCY_DONE)
        return own;
    if (subtree_has_failed(task))
        return DEPENDENCY_FAILED;
    return subtree_is_open(task) ? DEPENDENCY_PENDING : DEPENDENCY_DONE;
}

static Readiness counts_readiness(const DependencyCounts *counts) {
    uint32_t n_handled = 0;
    for (DependencyStatus status = 0; status < DEPENDENCY_STATUS_COUNT; status++) {
        if (breaks_dependents(status) && counts->after[status] > 0)
            return READINESS_BROKEN;
        n_handled += counts->fail[status];
    }

    bool awaits_failure = n_handled > 0 && counts->fail[DEPENDENCY_FAILED] == 0;
    if (counts->after[DEPENDENCY_SKIPPED] > 0 ||
        (awaits_failure && counts->fail[DEPENDENCY_PENDING] == 0))
        return READINESS_NEEDLESS;
    if (awaits_failure || counts->after[DEPENDENCY_PENDING] > 0 ||
        counts->any[DEPENDENCY_PENDING] > 0 || counts->any[DEPENDENCY_LEAVING] > 0)
        return READINESS_PENDING;
    return READINESS_MET;
}

void graph_tell(Core *core, Task *task) {
    DependencyStatus old = task->told, status = dependency_status_of(task);
    DependencyStatus old_subtree = task->subtree_told, subtree = subtree_status_of(task);
    bool was_running = task->told_running;
    bool is_running = task->attempt && task->attempt->running;
    bool has_new_status = status != old || subtree != old_subtree;
    if (!has_new_status && is_running == was_running)
        return;
    task->told_running = is_running;
    task->told = status;
    task->subtree_told = subtree;

    DEPENDENT_FOREACH (edge, task) {
        Batch *target = edge->target;
        if (edge->kind == EDGE_WHEN && condition_recount(edge, task, old, was_running))
            batch_unsettle(core, target);
        if (edge->kind == EDGE_WHEN || !has_new_status)
            continue;
        if (edge_is_elementwise(edge)) {
            Task *dependent = edge_target_of(edge, task);
            if (dependent)
                task_unsettle(core, dependent);
            continue;
        }

        Readiness before = counts_readiness(&target->dependency_counts);
        counts_for_edge(edge)[edge->kind == EDGE_AFTER_TREE ? old_subtree : old]--;
        counts_for_edge(edge)[told_by(edge, task)]++;
        if (counts_readiness(&target->dependency_counts) == before)
            continue;
        target->broken_by = 0;
        batch_unsettle(core, target);
    }
}

static const Task *find_failed_child(const Task *parent) {
    LIST_FOREACH (batch, &parent->extra->children, Batch, sibling)
        if (subtree_parent(batch) && batch->first >= parent->extra->first_child)
            BATCH_FOREACH (child, batch)
                if (subtree_has_failed(child))
                    return child;
    return NULL;
}

/* The task that made a subtree fail; or if that has left memory, its nearest ancestor. */
static const Task *find_failure_in_subtree(const Task *task) {
    for (const Task *child; task->state == STATE_DONE && (child = find_failed_child(task));)
        task = child;
    return task;
}

/* The answer is remembered, so that a sweep does not search once for each of its tasks. */
static const Task *find_broken_prerequisite(const Core *core, Batch *batch) {
    const Task *known = batch->broken_by ? core_find(core, batch->broken_by) : NULL;
    if (known && (breaks_dependents(known->told) || subtree_has_failed(known)))
        return known;

    for (const Edge *edge = batch->edges.items;; edge++) {
        assert(edge < batch->edges.items + batch->edges.n);
        if (edge->kind != EDGE_AFTER && edge->kind != EDGE_INPUT && edge->kind != EDGE_AFTER_TREE)
            continue;
        for (TaskId id = edge->range.first; id <= edge->range.last; id++)
            if (breaks_dependents(told_by(edge, batch_task(edge->source, id)))) {
                known = find_failure_in_subtree(batch_task(edge->source, id));
                batch->broken_by = task_id(known);
                return known;
            }
    }
}

Readiness graph_readiness(Core *core, const Task *task, TaskId *ret_cause) {
    Batch *batch = task_batch(task);
    if (batch->edges.n == 0)
        return READINESS_MET;

    Readiness readiness = counts_readiness(&batch->dependency_counts);
    const Task *breaker =
        readiness == READINESS_BROKEN ? find_broken_prerequisite(core, batch) : NULL;
    for (EdgeKind kind = EDGE_AFTER_EACH; !breaker && kind <= EDGE_INPUT_EACH; kind++) {
        TaskId id;
        const Edge *edge = find_elementwise(task, kind, &id);
        const Task *source = edge ? batch_task(edge->source, id) : NULL;
        if (!source || source->told == DEPENDENCY_DONE)
            continue;
        if (breaks_dependents(source->told))
            breaker = source;
        Readiness own = source->told == DEPENDENCY_SKIPPED ? READINESS_NEEDLESS : READINESS_PENDING;
        readiness = MAX(readiness, own);
    }
    if (!breaker) {
        Verdict verdict = batch->prospect.verdict;
        return verdict == VERDICT_NEVER     ? READINESS_BROKEN
               : verdict == VERDICT_NOT_YET ? MAX(readiness, READINESS_PENDING)
                                            : readiness;
    }

    bool passed_on = breaker->outcome.reason == REASON_DEPENDENCY && breaker->cause > 0;
    *ret_cause = passed_on ? breaker->cause : task_id(breaker);
    return READINESS_BROKEN;
}

void graph_prerequisites(const Task *task, unsigned kinds, Ids *ids) {
    const Batch *batch = task_batch(task);
    if (batch->edges.n == 0)
        return;
    /* The record has the ranges as they were given, where the edges have one for each batch. */
    for (EdgeKind kind = 0; kind < EDGE_AFTER_EACH; kind++)
        if (kinds >> kind & 1)
            graph_add_named(&batch->record, kind, ids);
    for (EdgeKind kind = EDGE_AFTER_EACH; kind <= EDGE_INPUT_EACH; kind++) {
        TaskId id;
        if ((kinds >> kind & 1) && find_elementwise(task, kind, &id))
            ids_add(ids, id);
    }
}

void graph_add_subtree_dependents(const Batch *batch, Edges *edges) {
    for (const Task *parent; (parent = subtree_parent(batch)); batch = task_batch(parent))
        DEPENDENT_FOREACH (edge, parent)
            if (edge->kind == EDGE_AFTER_TREE)
                VECTOR_PUSH(edges, edge);
}

void graph_dependents(const Task *task, Ids *ids) {
    DEPENDENT_FOREACH (edge, task) {
        const Task *dependent;
        if (!edge_is_elementwise(edge))
            ids_add_range(ids, edge->target->first, batch_last(edge->target));
        else if ((dependent = edge_target_of(edge, task)))
            ids_add(ids, task_id(dependent));
    }
}
