/* The queue at a glance: a row for each submit. */

#include "daemon/bus/methods/methods.h"
#include "daemon/bus/names.h"
#include "daemon/query/explain.h"
#include "daemon/query/record.h"
#include "daemon/sched/runqueue.h"

#define DEFAULT_ROWS 100
#define MOST_ROWS 1000
#define LARGEST_UNFOLDED SCAN_WHOLE_SPAN
#define TASKS_SEARCHED 1000
#define MOST_ARGV_BYTES 4096
#define MOST_UNFOLDED_BYTES (4 << 20) /* a larger reply unfolds no more rows */

/* A submit with selected tasks. */
typedef struct Row {
    IdRange range;
    bool is_running, is_finished;
    usec_t ended_at;
    uint64_t counts[STATE_COUNT];
} Row;

typedef VECTOR(Row) Rows;

typedef struct Overview {
    size_t limit; /* of unfinished rows, and as many finished ones */
    Row current;  /* a scan may give a batch in several spans */
    Rows unfinished, finished, shown;
    size_t n_described;
    uint64_t n_rows, counts[STATE_COUNT];
    Ids ids; /* of the scan under way */
} Overview;

static void overview_clear(Call *call) {
    Overview *overview = call->state;
    VECTOR_CLEAR(&overview->unfinished);
    VECTOR_CLEAR(&overview->finished);
    VECTOR_CLEAR(&overview->shown);
    ids_clear(&overview->ids);
}

/* Running submits come before waiting ones, and those that ended last before other finished ones.
 */
static int compare_ranks(const void *a, const void *b) {
    const Row *x = a, *y = b;
    if (x->is_finished)
        return CMP(y->ended_at, x->ended_at) ?: CMP(y->range.first, x->range.first);
    return CMP(y->is_running, x->is_running) ?: CMP(x->range.first, y->range.first);
}

static void keep_best(Rows *rows, size_t limit) {
    if (rows->n <= limit)
        return;
    qsort(rows->items, rows->n, sizeof(Row), compare_ranks);
    rows->n = limit;
}

static void finish_row(Overview *overview) {
    const Row row = TAKE(overview->current, (Row){0});
    uint64_t n = 0;
    for (State state = 0; state < STATE_COUNT; state++) {
        overview->counts[state] += row.counts[state];
        n += row.counts[state];
    }
    if (n == 0)
        return;
    Rows *rows = row.is_finished ? &overview->finished : &overview->unfinished;
    VECTOR_PUSH(rows, row);
    overview->n_rows++;
    if (rows->n >= 4 * overview->limit)
        keep_best(rows, overview->limit);
}

static Depth depth_to_count(const void *call, const Span *span) {
    return selector_depth_to_count(&((const Call *)call)->selector, span);
}

static bool count_span(void *userdata, const Span *span) {
    Call *call = userdata;
    Overview *overview = call->state;
    const Batch *batch = span->batch;
    Row *row = &overview->current;
    if (row->range.first != batch->first)
        finish_row(overview);
    row->range = batch_range(batch);
    row->is_running = batch->n_attempts > 0;
    row->is_finished = batch_n_unfinished(batch) == 0;
    row->ended_at = batch->ended_at;
    selector_count(&call->selector, span, row->counts);
    return call_goes_on(call);
}

static const Task *find_queued(const Batch *batch) {
    for (size_t i = 0; i < batch->specs.n; i++)
        if (spec_first_ready(batch->specs.items[i]))
            return spec_first_ready(batch->specs.items[i]);

    /* Sweeps are worked through from the front, so what waits is at the back. */
    const Task *found = NULL;
    for (uint32_t i = 1; batch_n_unfinished(batch) > 0 && i <= MIN(batch->n_tasks, TASKS_SEARCHED);
         i++) {
        const Task *task = &batch->tasks[batch->n_tasks - i];
        if (!task_has_ended(task) && !task->attempt)
            found = task;
    }
    return found;
}

static void describe_row(const Call *call, const Batch *batch, const Row *row, Dict *out) {
    bool is_sparse = dict_get_bool(&call->request, "sparse");
    const Spec *spec = batch->tasks[0].spec;
    _cleanup_ids_ Ids ids = {0};
    _cleanup_dict_ Dict counts = {0};
    _cleanup_buffer_ Buffer argv = {0}, message = {0};

    ids_add_within(&ids, &call->selector.ids, row->range);
    dict_add_ids(out, "ids", &ids);
    dict_add_uint(out, "uid", batch->owner->uid);
    dict_add_text(out, "name", spec->name);
    dict_add_text(out, "group", spec->group);
    dict_add_text(out, "actor", spec->actor);

    sweep_command(batch->sweep.commands ? &batch->sweep : &(Sweep){0}, task_row(batch->tasks),
                  &spec->options, SWEEP_SHELL_SHOWN, &argv);
    if (argv.size > MOST_ARGV_BYTES) {
        buffer_truncate(&argv, MOST_ARGV_BYTES);
        buffer_putc(&argv, '\0');
    }
    dict_add_list(out, "argv", string_list_of(&argv));

    if (!is_sparse)
        dict_add_double(out, "submitted_at", usec_to_seconds(batch->submitted_at));
    if (!is_sparse && batch_n_unfinished(batch) == 0)
        dict_add_double(out, "ended_at", usec_to_seconds(batch->ended_at));
    if (!is_sparse)
        counts_add_to(&counts, row->counts);
    for (State state = 0; is_sparse && state < STATE_COUNT; state++)
        if (row->counts[state] > 0)
            dict_add_uint(&counts, state_names[state], row->counts[state]);
    dict_add_dict(out, "counts", &counts);

    const Task *queued = find_queued(batch);
    if (queued)
        core_explain_to(call->core, queued, &call->caller, &message);
    dict_add_text(out, "message", message.data);
}

/* With "fields", a small submit's row has the records of its tasks, which saves `list` a request.
 */
static bool is_unfolded(const Call *call, const Row *row) {
    return range_size(row->range) <= LARGEST_UNFOLDED && dict_has(&call->request, "fields");
}

static void describe_tasks(const Call *call, const Batch *batch, Dict *out) {
    RecordFields fields = record_fields(dict_get_list(&call->request, "fields"));
    fields.reader = &call->caller;
    _cleanup_dict_ Dict tasks = {0};
    BATCH_FOREACH (task, batch) {
        if (!ids_contains(&call->selector.ids, task_id(task)) ||
            !selector_matches(&call->selector, task))
            continue;
        _cleanup_dict_ Dict record = {0};
        record_build(call->core, call->server->with.runner, task, &fields, &record);
        dict_push(&tasks, &record);
    }
    dict_add_array(out, "tasks", &tasks);
}

static int reply_overview(Call *call) {
    const Overview *overview = call->state;
    const Core *core = call->core;
    _cleanup_dict_ Dict counts = {0};
    uint64_t n_rows = overview->n_rows;
    if (call->selector.filtered)
        counts_add_to(&counts, overview->counts);
    else {
        counts_add_all_to(&counts, core);
        n_rows = core->batches.n - core->n_forgotten_batches + core->archive.n_batches;
    }
    dict_add_array(&call->reply, "batches", &call->items);
    dict_add_uint(&call->reply, "omitted", saturating_sub(n_rows, overview->shown.n));
    dict_add_dict(&call->reply, "counts", &counts);
    return CALL_DONE;
}

static Depth depth_to_describe(_unused_ const void *call, _unused_ const Span *span) {
    return DEPTH_TASKS;
}

/* A row has one span: its first task, or all the tasks of
 * an unfolded one. A row whose batch has been cleaned meanwhile has no span. */
static bool describe_span(void *userdata, const Span *span) {
    Call *call = userdata;
    Overview *overview = call->state;
    const Batch *batch = span->batch;
    while (overview->shown.items[overview->n_described].range.first < batch->first)
        overview->n_described++;
    const Row *row = &overview->shown.items[overview->n_described];

    _cleanup_dict_ Dict item = {0};
    if (is_unfolded(call, row) && call->items.bytes.size <= MOST_UNFOLDED_BYTES)
        describe_tasks(call, batch, &item);
    else
        describe_row(call, batch, row, &item);
    if (batch->owner->uid != call->caller.credentials.uid)
        dict_add_text(&item, "user", names_get(call->server, batch->owner->uid));
    dict_push(&call->items, &item);
    return call_goes_on(call);
}

static int compare_ids(const void *a, const void *b) {
    return CMP(((const Row *)a)->range.first, ((const Row *)b)->range.first);
}

static int describe_best(Call *call) {
    Overview *overview = call->state;
    Rows *shown = &overview->shown, *kinds[] = {&overview->unfinished, &overview->finished};
    finish_row(overview);
    for (size_t k = 0; k < ELEMENTSOF(kinds); k++) {
        keep_best(kinds[k], overview->limit);
        for (size_t i = 0; i < kinds[k]->n; i++)
            VECTOR_PUSH(shown, kinds[k]->items[i]);
    }
    if (shown->n > 1)
        qsort(shown->items, shown->n, sizeof(Row), compare_ids);

    overview->ids.n = 0;
    for (const Row *row = shown->items; row && row < shown->items + shown->n; row++)
        ids_add_range(&overview->ids, row->range.first,
                      is_unfolded(call, row) ? row->range.last : row->range.first);
    return call_scan(
        call, &(Scan){.ids = &overview->ids, .depth = depth_to_describe, .visit = describe_span},
        reply_overview);
}

static int count_candidates(Call *call) {
    ids_normalize(&call->ids);
    return call_scan(call, &(Scan){.ids = &call->ids, .depth = depth_to_count, .visit = count_span},
                     describe_best);
}

static void add_candidate(Call *call, const Batch *batch) {
    ids_add_range(&call->ids, batch->first, batch_last(batch));
}

/* Without a filter, the rows are at the ends of the core's lists, so its size does not matter. */
static int find_candidates(Call *call) {
    Core *core = call->core;
    size_t limit = ((Overview *)call->state)->limit, n = 0;
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        if (n < limit && !ids_contains(&call->ids, attempt->id)) {
            add_candidate(call, task_batch(attempt->task));
            ids_normalize(&call->ids);
            n++;
        }
    n = 0;
    LIST_FOREACH (batch, &core->unfinished, Batch, link) {
        if (n++ == limit)
            break;
        add_candidate(call, batch);
    }

    const Batch *oldest = NULL;
    n = 0;
    for (Link *link = core->finished.prev; link != &core->finished && n < limit;
         link = link->prev, n++)
        add_candidate(call, oldest = container_of(link, Batch, link));
    if (core->archive.n_batches > 0 &&
        (n < limit || !oldest || oldest->ended_at < core->archive.newest_end))
        return call_find_newest(call, limit, count_candidates);
    return count_candidates(call);
}

int method_overview(Call *call) {
    int r = call_read_selector(call, SELECT_TO_READ);
    if (r < 0)
        return r;
    Overview *overview = call_new_state(call, sizeof(Overview), overview_clear);
    overview->limit = MIN(dict_get_uint(&call->request, "limit", DEFAULT_ROWS), MOST_ROWS);
    if (!call->selector.filtered)
        return find_candidates(call);
    return call_select(call, &(Scan){.depth = depth_to_count, .visit = count_span}, describe_best);
}
