#include "daemon/core/archive.h"

#include "daemon/core/graph.h"
#include "daemon/core/hold.h"
#include "daemon/core/result.h"
#include "daemon/core/spec.h"
#include "daemon/core/task.h"

/* The most work for one archival, in rows that the store writes. Freeing this many tasks takes as
 * long as one row. */
#define ARCHIVAL_ROWS 2000
#define TASKS_PER_ROW 256
#define MOST_NOT_DONE_RANGES 64

usec_t core_next_archival(const Core *core) {
    const Batch *batch = LIST_FIRST(&core->idle.leaving, Batch, idle);
    return batch ? batch->archive_at : USEC_INFINITY;
}

static int compare_links(const void *a, const void *b) {
    return CMP(((const BatchLink *)a)->source, ((const BatchLink *)b)->source);
}

static bool may_be_revived(const Batch *batch) {
    return batch->n_in[STATE_FAILED] + batch->n_in[STATE_CANCELLED] > 0 ||
           batch->specs.items[0]->notification;
}

void batch_links(const Batch *batch, BatchLinks *links) {
    unsigned flags = LINK_DEPENDENT | LINK_KEEPS | (may_be_revived(batch) ? LINK_REVIVABLE : 0);
    unsigned lineage = batch_may_run_again(batch) ? LINK_LINEAGE : 0;
    for (size_t i = 0; i < batch->edges.n; i++) {
        const Edge *edge = &batch->edges.items[i];
        VECTOR_PUSH(links, (BatchLink){edge->source->first,
                                       flags | (edge_carries_input(edge) ? lineage : 0)});
    }
    if (batch->parent_batch)
        VECTOR_PUSH(links, (BatchLink){batch->parent_batch->first, LINK_CHILD | LINK_KEEPS});
    else if (batch->parent > 0)
        VECTOR_PUSH(links, (BatchLink){batch->parent, LINK_CHILD});
    if (links->n < 2)
        return;

    qsort(links->items, links->n, sizeof(BatchLink), compare_links);
    BatchLink *kept = links->items;
    for (size_t i = 1; i < links->n; i++) {
        if (links->items[i].source == kept->source)
            kept->flags |= links->items[i].flags;
        else
            *++kept = links->items[i];
    }
    links->n = (size_t)(kept - links->items) + 1;
}

/* The lesser of two times, where 0 is none. */
static usec_t earlier(usec_t a, usec_t b) {
    return a > 0 && b > 0 ? MIN(a, b) : MAX(a, b);
}

static void summarize_task(const Task *task, Leaver *leaver, Archive *totals) {
    Summary *summary = &leaver->summary;
    summary->first_ended_at = MIN(summary->first_ended_at, task->outcome.ended_at);
    leaver->batch->ended_at = MAX(leaver->batch->ended_at, task->outcome.ended_at);
    summary->reasons |= 1U << task->outcome.reason;

    Ids *not_done = &leaver->not_done;
    if (task->state != STATE_DONE && not_done->n < MOST_NOT_DONE_RANGES)
        ids_add(not_done, task_id(task));
    else if (task->state != STATE_DONE)
        not_done->ranges[not_done->n - 1].last = task_id(task);
    if (!task->extra)
        return;

    summary->has_killed |= dict_has(task_detail(task), "killed");
    const Result *result = task_result(task);
    if (!result || result->gone || result->size == 0)
        return;
    totals->result_bytes += result->size;
    if (earlier(leaver->used_at, result->used_at) != leaver->used_at && !result_guard(task))
        leaver->used_at = result->used_at;
}

/* Adds a batch to the totals, or with a sign of -1 takes it away. */
static void count_batch(Archive *totals, const Batch *batch, int sign) {
    if (batch_is_forgotten(batch))
        return;
    totals->n_batches += sign;
    totals->n_keyed += batch->keyed ? sign : 0;
    for (State state = 0; state < STATE_COUNT; state++)
        totals->n_in[state] += (int64_t)sign * batch->n_in[state];
}

static void add_leaver(Archival *archival, Batch *batch) {
    Archive *totals = &archival->totals;
    Leaver leaver = {.batch = batch, .summary.first_ended_at = INT64_MAX};
    BATCH_FOREACH (task, batch)
        if (!task->forgotten)
            summarize_task(task, &leaver, totals);
    VECTOR_PUSH(&archival->leavers, leaver);

    count_batch(totals, batch, 1);
    if (batch_is_forgotten(batch))
        return;
    totals->oldest_end = earlier(totals->oldest_end, batch->ended_at);
    totals->newest_end = MAX(totals->newest_end, batch->ended_at);
    totals->oldest_use = earlier(totals->oldest_use, leaver.used_at);
}

/* The batches that a batch refers to, counted from 0; NULL after the last. */
static Batch *referent(const Batch *batch, size_t i) {
    if (i < batch->edges.n)
        return batch->edges.items[i].source;
    return i == batch->edges.n ? batch->parent_batch : NULL;
}

/* A task that was cancelled softly may yet be requeued, which revives its dependents. */
static bool has_soft_cancel(const Core *core) {
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        if (attempt->released)
            return true;
    return false;
}

static bool must_stay(const Batch *batch, bool may_revive) {
    return batch->attached || (may_revive && batch->edges.n > 0 && may_be_revived(batch));
}

/* Takes the next batch that is due or nearly so, which lets many be archived together. */
static Batch *take_due(Core *core, bool may_revive) {
    for (Batch *batch; (batch = LIST_FIRST(&core->idle.leaving, Batch, idle)) &&
                       batch->archive_at <= core->now.monotonic + ARCHIVE_DELAY / 2;) {
        list_remove(&batch->idle);
        if (!batch_is_idle(batch))
            continue;
        if (!must_stay(batch, may_revive))
            return batch;
        batch->archive_at = core->now.monotonic + ARCHIVE_DELAY;
        list_append(&core->idle.leaving, &batch->idle);
    }
    return NULL;
}

/* A leaver's references are taken back for the while, to find the batches that only leavers refer
 * to. So a chain is archived in long stretches, and not a batch at a time. */
void core_plan_archival(Core *core, Archival *archival) {
    *archival = (Archival){.totals = core->archive};
    Batches *next = &archival->next;
    bool may_revive = has_soft_cancel(core);
    for (size_t cost = 0; cost < ARCHIVAL_ROWS;) {
        Batch *source, *batch = next->n > 0 ? next->items[--next->n] : take_due(core, may_revive);
        if (!batch)
            break;
        batch_unlist_idle(core, batch);
        add_leaver(archival, batch);
        cost += 1 + batch->edges.n + batch->n_tasks / TASKS_PER_ROW;
        for (size_t i = 0; (source = referent(batch, i)); i++) {
            source->n_referrers--;
            if (batch_is_idle(source) && !must_stay(source, may_revive))
                VECTOR_PUSH(next, source);
        }
    }

    for (size_t n = 0; n < archival->leavers.n; n++) {
        Batch *source, *batch = archival->leavers.items[n].batch;
        for (size_t i = 0; (source = referent(batch, i)); i++)
            source->n_referrers++;
        /* If the store cannot be written, it is tried again then. */
        batch->archive_at = core->now.monotonic + ARCHIVE_DELAY;
        list_append(&core->idle.leaving, &batch->idle);
    }
}

void core_archive(Core *core, const Archival *archival) {
    _cleanup_vector_ Batches batches = {0};
    for (size_t i = 0; i < archival->leavers.n; i++)
        VECTOR_PUSH(&batches, archival->leavers.items[i].batch);
    batches_take_out(core, &batches);

    for (size_t n = 0; n < batches.n; n++) {
        Batch *source, *batch = batches.items[n];
        if (archival->leavers.items[n].is_unwanted) {
            batch_drop(core, batch);
            continue;
        }
        for (size_t i = 0; (source = referent(batch, i)); i++)
            source->has_archived_referrers = true;
        /* Its environment leaves memory with it, but stays in the store. */
        size_t n_dropped = core->dirty.dropped_environments.n;
        batch_free(core, batch);
        core->dirty.dropped_environments.n = n_dropped;
    }
    core->archive = archival->totals;

    for (size_t i = 0; i < archival->next.n; i++) {
        Batch *batch = archival->next.items[i];
        batch_unlist_idle(core, batch);
        batch->archive_at = core->now.monotonic;
        list_prepend(&core->idle.leaving, &batch->idle);
    }
}

void archival_clear(Archival *archival) {
    for (size_t i = 0; i < archival->leavers.n; i++)
        ids_clear(&archival->leavers.items[i].not_done);
    VECTOR_CLEAR(&archival->leavers);
    VECTOR_CLEAR(&archival->next);
}

static void unarchive_one(Core *core, Batch *batch, Link *finished, Link *results) {
    batch->is_copy = false;
    batch->stored = true;
    batch->n_stored_specs = (uint32_t)batch->specs.n;
    batch_join(core, batch);
    specs_resolve_missing(core, batch);
    specs_update_grace(core, batch);
    count_batch(&core->archive, batch, -1);
    if (!batch_is_forgotten(batch))
        list_append(finished, &batch->link);

    uint64_t before = core->result_bytes;
    BATCH_FOREACH (task, batch) {
        batch->n_kept += task->kept;
        if (task_result(task))
            result_count(core, task_result(task), results);
    }
    core->archive.result_bytes -= core->result_bytes - before;
}

void core_unarchive(Core *core, const Batches *copies) {
    if (copies->n == 0)
        return;
    _cleanup_ids_ Ids ids = {0};
    Link finished, results;
    list_init(&finished);
    list_init(&results);
    batches_put_in(core, copies);
    for (size_t i = 0; i < copies->n; i++) {
        unarchive_one(core, copies->items[i], &finished, &results);
        ids_add_range(&ids, copies->items[i]->first, batch_last(copies->items[i]));
    }
    list_merge(&core->finished, &finished, BATCH_END_OFFSET);
    list_merge(&core->results, &results, RESULT_USE_OFFSET);
    LIST_FOREACH (child, &core->orphans, Batch, sibling)
        if (ids_contains(&ids, child->parent))
            batch_join_parent(core, child);

    holds_cover(core, &ids);
    for (size_t i = 0; i < copies->n; i++)
        batch_list_if_idle(core, copies->items[i]);
    if (core->archive.n_batches == 0)
        core->archive = (Archive){0};
    core->dirty.archive = true;
    ids_add_all(&core->dirty.unarchived, &ids);
    if (ids.failed || core->dirty.unarchived.failed)
        out_of_memory();
}

void core_set_oldest_archived_use(Core *core, usec_t time) {
    core->archive.oldest_use = time;
    core->dirty.archive = true;
}

static void reach(Batches *reached, Batch *batch, uint32_t mark) {
    if (TAKE(batch->mark, mark) != mark)
        VECTOR_PUSH(reached, batch);
}

static void reach_targets(Batches *reached, const Link *edges, unsigned links, uint32_t mark) {
    LIST_FOREACH (edge, edges, Edge, link)
        if ((links & LINK_DOWNSTREAM) || may_be_revived(edge->target))
            reach(reached, edge->target, mark);
}

void core_find_link_sources(Core *core, const Ids *ids, unsigned links, Ids *sources) {
    _cleanup_vector_ Batches reached = {0};
    uint32_t mark = core_new_mark(core);
    SPAN_FOREACH (span, core, ids)
        reach(&reached, span.batch, mark);

    for (size_t i = 0; i < reached.n; i++) {
        const Batch *batch = reached.items[i];
        /* A detached child does not count as a referrer. */
        if (batch->has_archived_referrers || (links & LINK_CHILD))
            ids_add_range(sources, batch->first, batch_last(batch));
        if (!links_onward(links))
            continue;
        if (subtree_parent(batch)) /* what comes after its parent's subtree depends on it too */
            reach(&reached, batch->parent_batch, mark);
        reach_targets(&reached, &batch->dependents, links, mark);
        BATCH_FOREACH (task, batch)
            if (task->extra)
                reach_targets(&reached, &task->extra->dependents, links, mark);
    }
}

void core_shrink(Core *core) {
    if (core_is_dirty(core) || core->unsettled.tasks.n > 0)
        return;
    VECTOR_CLEAR(&core->unsettled.tasks);
    ids_clear(&core->dirty.tasks);
    ids_clear(&core->dirty.dropped_batches);
    ids_clear(&core->dirty.unarchived);

    Batches *batches = &core->batches;
    Batch **items = reallocarray(batches->items, batches->n + 1, sizeof(Batch *));
    if (items)
        *batches = (Batches){items, batches->n, batches->n + 1};
}
