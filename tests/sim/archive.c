/* Archives batches and loads them again, as daemon/history does but without its thread. */
#include "daemon/store/archive.h"
#include "daemon/core/hold.h"
#include "daemon/core/result.h"
#include "daemon/store/copies.h"
#include "tests/sim/sim.h"

static void require(Sim *sim, int r) {
    if (r < 0)
        sim_fail(sim, 0, sim->db.cause);
}

void sim_archive(Sim *sim) {
    Core *core = sim->core;
    if (core_is_dirty(core) || core_next_archival(core) > core->now.monotonic)
        return;
    int n = database_archive(&sim->db, core);
    require(sim, n);
    sim_trace(sim, "%d batches are archived", n);
    tally.archived += (unsigned)n;
}

/* A read takes turns with writes, so it may see batches that have been loaded or dropped since. */
static bool load_once(Sim *sim, const Ids *ids, unsigned links) {
    Core *core = sim->core;
    _cleanup_ids_ Ids sources = {0}, gone = {0};
    ids_add_all(&gone, &core->dirty.dropped_batches);
    ids_normalize(&gone);
    core_find_link_sources(core, ids, links, &sources);

    Copies copies = {.template = core};
    WholeRead read = {.ids = ids, .from = 1, .follow = links, .sources = &sources};
    sim->db.status = 0;
    require(sim, copies_read_whole(&copies, &sim->db, &read));
    EXPECT(sim, 0, read.from == 0);
    return copies_unarchive(&copies, core, &gone) && links_onward(links);
}

void sim_load(Sim *sim, const Ids *ids, unsigned links) {
    while (load_once(sim, ids, links)) {
    }
}

void step_load(Sim *sim) {
    TaskId first = 1 + sim_below(sim, sim->model.end), last = first + sim_below(sim, 8);
    sim_trace_ids(sim, "load", IDS(first, last));
    sim_load(sim, IDS(first, last), sim_below(sim, LINK_KEEPS));
}

static void find_in_memory(const Core *core, Ids *ids) {
    SPAN_FOREACH (span, core, IDS(1, MAX_TASKS))
        ids_add_range(ids, span.range.first, span.range.last);
}

void sim_load_to_retry(Sim *sim, const Ids *ids, Ids *loaded) {
    sim_load(sim, ids, LINK_REVIVABLE);
    find_in_memory(sim->core, loaded);
    if (sim_one_in(sim, 2))
        sim_load(sim, IDS(1, MAX_TASKS), 0);
}

void sim_load_to_clean(Sim *sim, const Ids *ids) {
    bool is_lineage[MAX_TASKS] = {0};
    sim_load(sim, ids, LINK_LINEAGE);
    if (!sim_one_in(sim, 4))
        return;
    TASK_FOREACH (task, sim->core, ids)
        is_lineage[task_id(task)] = result_is_lineage(task);
    sim_load(sim, IDS(1, MAX_TASKS), 0);
    TASK_FOREACH (task, sim->core, ids)
        EXPECT(sim, task_id(task), is_lineage[task_id(task)] == result_is_lineage(task));
}

static Depth all_tasks(_unused_ const void *userdata, _unused_ const Span *span) {
    return DEPTH_TASKS;
}

static void audit_copy(Sim *sim, const Span *span, Archive *totals, bool *seen) {
    for (TaskId id = span->range.first; id <= span->range.last; id++) {
        const Task *task = batch_task(span->batch, id);
        const Known *known = &sim->model.tasks[id];
        const Result *result = task_result(task);
        EXPECT(sim, id, !TAKE(seen[id], true) && task->forgotten == known->cleaned);
        EXPECT(sim, id, task->state == known->state && task->n_attempts == known->n_attempts);
        totals->n_in[task->state] += !task->forgotten;
        totals->result_bytes += result && !result->gone ? result->size : 0;
    }
}

/* It is read in small parts, in either direction. */
void audit_archive(Sim *sim) {
    const Core *core = sim->core;
    if (core_is_dirty(core))
        return;
    Archive totals = {0};
    bool seen[MAX_TASKS] = {0}, reverse = sim_one_in(sim, 2);
    PartialRead read = {.ids = IDS(1, MAX_TASKS),
                        .reverse = reverse,
                        .depth = all_tasks,
                        .most_tasks = 1 + sim_below(sim, 64),
                        .next = reverse ? MAX_TASKS : 1};
    sim->db.status = 0;
    while ((read.from = read.next) > 0) {
        Copies copies = {.template = sim->core};
        require(sim, copies_read_part(&copies, &sim->db, &read));
        for (size_t i = 0; i < copies.spans.n; i++)
            audit_copy(sim, &copies.spans.items[i], &totals, seen);
        copies_clear(&copies);
    }
    EXPECT(sim, 0, memcmp(totals.n_in, core->archive.n_in, sizeof(totals.n_in)) == 0);
    EXPECT(sim, 0, totals.result_bytes == core->archive.result_bytes);
    for (TaskId id = 1; id < sim->model.end; id++)
        EXPECT(sim, id, core_find(core, id) ? !seen[id] : seen[id] || sim->model.tasks[id].cleaned);
}
