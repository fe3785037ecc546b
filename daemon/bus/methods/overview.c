/* The queue at a glance: a row for each submit. */

#include <search.h>

#include "daemon/bus/methods/methods.h"
#include "daemon/bus/names.h"
#include "daemon/query/explain.h"
#include "daemon/sched/queue.h"

#define DEFAULT_ROWS 100
#define MOST_ROWS 1000
#define TASKS_SEARCHED 1000
#define MOST_ARGV_BYTES 4096

typedef struct Row {
    const Batch *batch;
    uint64_t counts[STATE_COUNT];
} Row;

typedef struct Overview {
    Core *core;
    Selector selector;
    void *shown; /* a tsearch() tree of the batches that have a row */
    VECTOR(Row) rows;
    size_t room;
    bool is_cut, is_sparse;
} Overview;

static int compare_batches(const void *a, const void *b) {
    return CMP(((const Batch *)a)->first, ((const Batch *)b)->first);
}

static void keep_batch(_unused_ void *batch) {
}

static void overview_clear(Overview *overview) {
    tdestroy(overview->shown, keep_batch);
    selector_clear(&overview->selector);
    VECTOR_CLEAR(&overview->rows);
}

/* The selector's ids that lie in a batch. */
static void ids_within(const Selector *selector, const Batch *batch, Ids *ids) {
    for (size_t i = 0; i < selector->ids.n; i++) {
        IdRange range = {MAX(selector->ids.ranges[i].first, batch->first),
                         MIN(selector->ids.ranges[i].last, batch_last(batch))};
        if (range.first <= range.last)
            ids_add_range(ids, range.first, range.last);
    }
}

/* Adds a row for the batch if it has selected tasks. Returns false once there is no room for it. */
static bool consider(Overview *overview, const Batch *batch) {
    if (!selector_may_match(&overview->selector, batch) ||
        tfind(batch, &overview->shown, compare_batches))
        return true;

    _cleanup_ids_ Ids ids = {0};
    Row row = {.batch = batch};
    ids_within(&overview->selector, batch, &ids);
    SPAN_FOREACH (span, overview->core, &ids)
        selector_count(&overview->selector, &span, row.counts);
    if (memcmp(row.counts, (uint64_t[STATE_COUNT]){0}, sizeof(row.counts)) == 0)
        return true;

    if (overview->room == 0) {
        overview->is_cut = true;
        return false;
    }
    overview->room--;
    if (!tsearch(batch, &overview->shown, compare_batches))
        out_of_memory();
    VECTOR_PUSH(&overview->rows, row);
    return true;
}

static void choose_rows(Overview *overview, size_t limit) {
    Core *core = overview->core;
    overview->room = limit;
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        if (!consider(overview, task_batch(attempt->task)))
            break;
    LIST_FOREACH (batch, &core->unfinished, Batch, link)
        if (!consider(overview, batch))
            break;

    overview->room = limit;
    for (Link *link = core->finished.prev; link != &core->finished; link = link->prev)
        if (!consider(overview, container_of(link, Batch, link)))
            break;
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

static void describe_row(const Overview *overview, const Row *row, Dict *out) {
    const Batch *batch = row->batch;
    const Spec *spec = batch->tasks[0].spec;
    _cleanup_ids_ Ids ids = {0};
    _cleanup_dict_ Dict counts = {0};
    _cleanup_buffer_ Buffer argv = {0}, message = {0};

    ids_within(&overview->selector, batch, &ids);
    dict_add_ids(out, "ids", &ids);
    dict_add_uint(out, "uid", batch->owner->uid);
    dict_add_text(out, "name", spec->name);
    dict_add_text(out, "group", spec->group);
    dict_add_text(out, "actor", dict_get_string(&spec->options, "actor"));

    sweep_command(batch->sweep.commands ? &batch->sweep : &(Sweep){0}, task_row(batch->tasks),
                  &spec->options, SWEEP_SHELL_SHOWN, &argv);
    if (argv.size > MOST_ARGV_BYTES) {
        buffer_truncate(&argv, MOST_ARGV_BYTES);
        buffer_putc(&argv, '\0');
    }
    dict_add_list(out, "argv", string_list_of(&argv));

    if (!overview->is_sparse)
        dict_add_double(out, "submitted_at", usec_to_seconds(batch->submitted_at));
    if (!overview->is_sparse && batch_n_unfinished(batch) == 0)
        dict_add_double(out, "ended_at", usec_to_seconds(batch->ended_at));
    if (!overview->is_sparse)
        counts_add_to(&counts, row->counts);
    for (State state = 0; overview->is_sparse && state < STATE_COUNT; state++)
        if (row->counts[state] > 0)
            dict_add_uint(&counts, state_names[state], row->counts[state]);
    dict_add_dict(out, "counts", &counts);

    const Task *queued = find_queued(batch);
    if (queued)
        core_explain(overview->core, queued, &message);
    dict_add_text(out, "message", message.data);
}

static int compare_rows(const void *a, const void *b) {
    return compare_batches(((const Row *)a)->batch, ((const Row *)b)->batch);
}

static uint64_t count_omitted(const Overview *overview) {
    const Core *core = overview->core;
    if (!overview->is_cut)
        return 0;
    if (!overview->selector.filtered)
        return core->batches.n - overview->rows.n;

    uint64_t n = 0;
    const Batch *previous = NULL;
    _cleanup_ids_ Ids ids = {0};
    core_select(core, &overview->selector, &ids);
    SPAN_FOREACH (span, core, &ids)
        n += TAKE(previous, span.batch) != span.batch;
    return n - overview->rows.n;
}

int method_overview(Call *call) {
    _cleanup_(overview_clear) Overview overview = {.core = call->core};
    int r = selector_init(&overview.selector, call->core, &call->caller, &call->request,
                          SELECT_TO_READ, &call->error);
    if (r < 0)
        return r;

    overview.is_sparse = dict_get_bool(&call->request, "sparse");
    choose_rows(&overview, MIN(dict_get_uint(&call->request, "limit", DEFAULT_ROWS), MOST_ROWS));
    if (overview.rows.n > 1)
        qsort(overview.rows.items, overview.rows.n, sizeof(Row), compare_rows);
    for (size_t i = 0; i < overview.rows.n; i++) {
        _cleanup_dict_ Dict row = {0};
        describe_row(&overview, &overview.rows.items[i], &row);
        uid_t uid = overview.rows.items[i].batch->owner->uid;
        if (uid != call->caller.credentials.uid)
            dict_add_text(&row, "user", names_get(call->server, uid));
        dict_push(&call->items, &row);
    }

    _cleanup_dict_ Dict counts = {0};
    counts_of_selection(call->core, &overview.selector, &counts);
    dict_add_array(&call->reply, "batches", &call->items);
    dict_add_uint(&call->reply, "omitted", count_omitted(&overview));
    dict_add_dict(&call->reply, "counts", &counts);
    return CALL_DONE;
}
