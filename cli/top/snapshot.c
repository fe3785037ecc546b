#include "cli/top/snapshot.h"

#include <fcntl.h>

#include "base/file.h"

#define MOST_RUNNING 1000
#define MOST_TASKS 200 /* of each kind of task that is not running */
#define MOST_SUBMITS 100
#define LARGEST_UNFOLDED 4
#define FAILURES_SHOWN 5 /* from folded sweeps */
#define SHORTEST_MEASURE (90 * USEC_PER_MSEC)

#define BIT(state) (1U << STATE_##state)

typedef struct SnapshotBuilder {
    Snapshot *snapshot;
    cgsched_client *client;
    const Filter *filter;
} SnapshotBuilder;

static const cgsched_record *keep(Snapshot *snapshot, cgsched_record *reply) {
    VECTOR_PUSH(&snapshot->replies, reply);
    return reply;
}

uint64_t row_count(const Row *row, State state) {
    if (!row->is_sweep)
        return row->state == state;
    const cgsched_record *counts = cgsched_record_child(row->record, "counts");
    return (uint64_t)cgsched_record_int(counts, state_names[state], 0);
}

void row_ids(const Row *row, Ids *ids) {
    if (row->is_sweep)
        record_ids(row->record, "ids", ids);
    else
        ids_add(ids, row->id);
}

/* Adds the tasks in `states`: those among `ids`, or with NULL those of the filter. */
static int add_tasks(const SnapshotBuilder *builder, const Ids *ids, unsigned states, int64_t limit,
                     bool newest) {
    static char *const fields[] = {
        "id",          "state",      "uid",           "group",      "name",        "argv",
        "message",     "kind",       "actor",         "started_at", "ended_at",    "attempt",
        "cpu_seconds", "memory",     "limits",        "gpus",       "peak_memory", "read_rate",
        "write_rate",  "read_bytes", "written_bytes", "gpu_load",   "gpu_memory",  NULL};
    _cleanup_buffer_ Buffer names = {0};
    for (State state = 0; state < STATE_COUNT; state++)
        if (states & 1U << state)
            buffer_printf(&names, "%s%s", names.size > 0 ? "," : "", state_names[state]);
    if (names.size == 0 || (ids && ids->n == 0))
        return 0;

    _cleanup_options_ cgsched_options *request = xoptions(ids ? NULL : builder->filter->selection);
    if (ids)
        options_add_ids(request, "ids", ids);
    cgsched_options_set(request, "state", names.data);
    cgsched_options_set_int(request, "limit", limit);
    cgsched_options_set_flag(request, "reverse", newest);
    cgsched_options_set_strings(request, "fields", fields);
    cgsched_record *page = NULL;
    int r = cgsched_list(builder->client, request, &page);
    if (r < 0) /* A task that the overview named may have been cleaned since. */
        return ids && r == -ENOENT ? 0 : r;

    const cgsched_record *task;
    keep(builder->snapshot, page);
    for (size_t i = 0; (task = cgsched_record_at(page, "tasks", i)); i++)
        VECTOR_PUSH(&builder->snapshot->rows,
                    (Row){task, task_id(task), false, task_state(task), -1});
    builder->snapshot->is_partial |= !ids && cgsched_record_int(page, "next", 0) > 0;
    return 0;
}

static Row sweep_row(const cgsched_record *submit) {
    size_t n;
    State state = sweep_state(cgsched_record_child(submit, "counts"));
    return (Row){submit, cgsched_record_ids(submit, "ids", &n)->first, true, state, -1};
}

static int add_submits(const SnapshotBuilder *builder) {
    _cleanup_options_ cgsched_options *request = xoptions(builder->filter->selection);
    cgsched_record *overview = NULL;
    cgsched_options_set_int(request, "limit", MOST_SUBMITS);
    int r = cgsched_overview(builder->client, request, &overview);
    if (r < 0)
        return r;
    keep(builder->snapshot, overview);
    builder->snapshot->is_partial |= cgsched_record_int(overview, "omitted", 0) > 0;

    _cleanup_ids_ Ids small = {0}, failing = {0}, paused = {0};
    const cgsched_record *submit;
    for (size_t i = 0; (submit = cgsched_record_at(overview, "batches", i)); i++) {
        if (cgsched_record_count(submit, "ids") <= LARGEST_UNFOLDED) {
            record_ids(submit, "ids", &small);
            continue;
        }
        Row row = sweep_row(submit);
        VECTOR_PUSH(&builder->snapshot->rows, row);
        if (row_count(&row, STATE_FAILED) > 0)
            row_ids(&row, &failing);
        if (row_count(&row, STATE_PAUSED) > 0 && row_count(&row, STATE_PAUSED) <= LARGEST_UNFOLDED)
            row_ids(&row, &paused);
    }
    if ((r = add_tasks(builder, &small, ~0U, (int64_t)ids_count(&small), false)) < 0 ||
        (r = add_tasks(builder, &paused, BIT(PAUSED), MOST_TASKS, false)) < 0)
        return r;
    return add_tasks(builder, &failing, BIT(FAILED), FAILURES_SHOWN, true);
}

static int add_unfolded(const SnapshotBuilder *builder) {
    unsigned states = builder->filter->states;
    int r = add_tasks(builder, NULL, states & (BIT(READY) | BIT(WAITING) | BIT(PAUSED)), MOST_TASKS,
                      false);
    if (r < 0 || (r = add_tasks(builder, NULL, states & BIT(FAILED), MOST_TASKS, true)) < 0)
        return r;
    return add_tasks(builder, NULL, states & (BIT(DONE) | BIT(CANCELLED)), MOST_TASKS, true);
}

static int row_rank(const Row *row) {
    if (state_has_ended(row->state))
        return row->state == STATE_FAILED ? 2 : 3;
    bool has_begun = row->state != STATE_READY && row->state != STATE_WAITING &&
                     cgsched_record_type(row->record, "started_at") != CGSCHED_ABSENT;
    return has_begun ? 0 : 1;
}

static int compare_rows(const void *a, const void *b) {
    const Row *x = a, *y = b;
    int order = state_has_ended(x->state) ? CMP(y->id, x->id) : CMP(x->id, y->id);
    return CMP(row_rank(x), row_rank(y)) ?: order ?: CMP(y->is_sweep, x->is_sweep);
}

const Row *snapshot_find(const Snapshot *snapshot, TaskId id, bool is_sweep) {
    for (size_t i = 0; i < snapshot->rows.n; i++)
        if (snapshot->rows.items[i].id == id && snapshot->rows.items[i].is_sweep == is_sweep)
            return &snapshot->rows.items[i];
    return NULL;
}

/* Sorts the rows, after dropping duplicates and those that lack the filter's texts. */
static void arrange(Snapshot *snapshot, const Filter *filter) {
    size_t n = TAKE(snapshot->rows.n, 0);
    for (size_t i = 0; i < n; i++) {
        Row row = snapshot->rows.items[i];
        if (filter_finds(filter, row.record) && !snapshot_find(snapshot, row.id, row.is_sweep))
            snapshot->rows.items[snapshot->rows.n++] = row;
    }
    if (snapshot->rows.n > 0)
        qsort(snapshot->rows.items, snapshot->rows.n, sizeof(Row), compare_rows);
}

/* The CPUs that a task uses: over the last interval if it ran throughout, or else on average. */
static double measure_task(const Row *row, const Snapshot *previous, usec_t interval) {
    double used = cgsched_record_double(row->record, "cpu_seconds", -1);
    double started = cgsched_record_double(row->record, "started_at", -1);
    double elapsed = task_elapsed(row->record);
    if (used < 0 || elapsed <= 0)
        return -1;

    const Row *before =
        state_has_ended(row->state) ? NULL : snapshot_find(previous, row->id, false);
    if (!before || before->cpus < 0 ||
        cgsched_record_double(before->record, "started_at", -1) != started)
        return used / elapsed;
    if (interval < SHORTEST_MEASURE)
        return before->cpus;
    return MAX(used - cgsched_record_double(before->record, "cpu_seconds", 0), 0) /
           usec_to_seconds(interval);
}

/* Reads the parent cgroup of all tasks, which also counts those that started and ended between two
 * snapshots. */
static double read_cpu_seconds(const char *cgroup) {
    _cleanup_free_ char *path = xasprintf("%s/cpu.stat", cgroup ?: "");
    _cleanup_buffer_ Buffer stat = {0};
    if (!cgroup || file_read_at(AT_FDCWD, path, 1 << 16, &stat) < 0)
        return -1;
    const char *number = startswith(buffer_string(&stat), "usage_usec ");
    return number ? usec_to_seconds(strtoull(number, NULL, 10)) : -1;
}

static void measure(Snapshot *snapshot, const Snapshot *previous) {
    usec_t interval = snapshot->taken_at - previous->taken_at;
    for (size_t i = 0; i < snapshot->rows.n; i++) {
        Row *row = &snapshot->rows.items[i];
        row->cpus = measure_task(row, previous, interval);
        if (row_rank(row) == 0)
            snapshot->cpus += MAX(row->cpus, 0);
    }
    if (previous->taken_at > 0 && previous->cpu_seconds >= 0 &&
        snapshot->cpu_seconds >= previous->cpu_seconds)
        snapshot->cpus =
            interval < SHORTEST_MEASURE
                ? previous->cpus
                : (snapshot->cpu_seconds - previous->cpu_seconds) / usec_to_seconds(interval);
}

static int add_memory(const cgsched_record *task, void *snapshot) {
    ((Snapshot *)snapshot)->memory += cgsched_record_double(task, "memory", 0);
    return 0;
}

static int ask_totals(Snapshot *snapshot, cgsched_client *client) {
    _cleanup_options_ cgsched_options *running = xoptions(NULL);
    cgsched_record *info = NULL, *pool = NULL, *counts = NULL;
    cgsched_options_set(running, "state", "running,cancelling");
    cgsched_options_set(running, "fields", "memory");
    int r = cgsched_info(client, &info);
    if (r >= 0 && (r = cgsched_resources(client, &pool)) >= 0)
        r = cgsched_count(client, NULL, &counts);
    snapshot->info = keep(snapshot, info);
    snapshot->pool = keep(snapshot, pool);
    snapshot->counts = keep(snapshot, counts);
    snapshot->cpu_seconds = read_cpu_seconds(cgsched_record_string(info, "cgroup"));
    snapshot->taken_at = clock_now(CLOCK_MONOTONIC);
    return r < 0 ? r : cgsched_list_each(client, running, add_memory, snapshot);
}

int snapshot_take(Snapshot *snapshot, cgsched_client *client, const Filter *filter, TaskId pinned,
                  const Snapshot *previous) {
    SnapshotBuilder builder = {snapshot, client, filter};
    unsigned active = filter->states & (BIT(RUNNING) | BIT(CANCELLING));
    Ids pin = {.ranges = &(IdRange){pinned, pinned}, .n = pinned > 0};
    int r = ask_totals(snapshot, client);
    if (r < 0 || (r = add_tasks(&builder, NULL, active, MOST_RUNNING, false)) < 0 ||
        (r = filter->unfolds ? add_unfolded(&builder) : add_submits(&builder)) < 0 ||
        (r = add_tasks(&builder, &pin, ~0U, 1, false)) < 0)
        return r;
    arrange(snapshot, filter);
    measure(snapshot, previous);
    return 0;
}

void snapshot_clear(Snapshot *snapshot) {
    for (size_t i = 0; i < snapshot->replies.n; i++)
        cgsched_record_free(snapshot->replies.items[i]);
    free(snapshot->replies.items);
    free(snapshot->rows.items);
    *snapshot = (Snapshot){0};
}
