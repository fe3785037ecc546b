/* The methods that read tasks. */

#include "daemon/bus/methods/methods.h"
#include "daemon/core/graph.h"
#include "daemon/core/task.h"
#include "daemon/files/small-results.h"
#include "daemon/query/record.h"

/* These keep a page from stalling the loop, or exceeding a broker's limit on message size. */
#define PAGE_TASKS 500
#define PACKED_PAGE_TASKS 2000 /* which need no conversion for D-Bus */
#define PAGE_BYTES ((size_t)4 << 20)

/* What the next task must be, to get no record of its own under "fold". */
typedef struct Successor {
    TaskId id; /* 0 if none can */
    uint64_t index;
    uint32_t spec;
    State state;
} Successor;

typedef struct Page {
    RecordFields fields;
    bool describes; /* each task as it is found; otherwise only its id is kept */
    bool reverse;
    uint64_t room, n_tasks;
    TaskId next;

    bool folds;
    Successor successor;
    Ids folded;

    /* With the field "data": the results that are still to be read from their files. */
    SmallResults *files;
    Ids unread; /* the positions of their tasks in the page */
    uint64_t unread_bytes;
} Page;

static void clear_page(Call *call) {
    Page *page = call->state;
    small_results_free(page->files);
    ids_clear(&page->unread);
    ids_clear(&page->folded);
}

static bool has_never_run(const Task *task) {
    return task->n_attempts == 0 && !task->attempt && !task_has_ended(task);
}

/* Whether the rows of its sweep differ in their name or their program. */
static bool is_named_by_row(const Task *task) {
    const Sweep *sweep = &task_batch(task)->sweep;
    const Spec *spec = task->spec;
    _cleanup_buffer_ Buffer unused = {0};
    return spec->argv.size == 0 || sweep_expand(sweep, 0, spec->argv.data, SWEEP_PLAIN, &unused) ||
           (spec->name && sweep_expand(sweep, 0, spec->name, SWEEP_PLAIN, &unused));
}

/* Returns whether the task is folded into the one before it. */
static bool fold_task(Page *page, const Task *task) {
    const Batch *batch = task_batch(task);
    const Successor wanted = TAKE(page->successor, (Successor){0});
    if (!page->folds || batch->sweep.n_rows == 0 || !has_never_run(task))
        return false;

    TaskId id = task_id(task);
    uint64_t index = sweep_index(&batch->sweep, task_row(task));
    bool follows = id == wanted.id && index == wanted.index && task->spec->number == wanted.spec &&
                   task->state == wanted.state;
    if (follows)
        ids_add(&page->folded, id);
    if (id < batch_last(batch) && (follows || !is_named_by_row(task)))
        page->successor = (Successor){id + 1, index + 1, task->spec->number, task->state};
    return follows;
}

/* Adds "data" to a task's record, or notes that its file must be read for that. */
static void add_data(Call *call, const Task *task, Dict *record) {
    Page *page = call->state;
    const Result *result = task_result(task);
    if (!result || result->gone || result->size > LIMIT_LISTED_RESULT_BYTES ||
        !batch_is_open_to(task_batch(task), &call->caller))
        return;
    if (result->embedded) {
        dict_add_bytes(record, "data", buffer_string(&result->bytes), result->bytes.size);
        return;
    }
    small_results_add(page->files, task);
    ids_add(&page->unread, page->n_tasks);
    page->unread_bytes += result->size;
}

static Depth depth_for_page(const void *userdata, const Span *span) {
    const Call *call = userdata;
    return selector_depth_to_match(&call->selector, span) == DEPTH_NONE ? DEPTH_NONE : DEPTH_TASKS;
}

static bool add_to_page(void *userdata, const Span *span) {
    Call *call = userdata;
    Page *page = call->state;
    for (uint64_t i = 0; i < range_size(span->range); i++) {
        TaskId id = page->reverse ? span->range.last - i : span->range.first + i;
        if (page->n_tasks == page->room ||
            call->items.bytes.size + page->unread_bytes > PAGE_BYTES) {
            page->next = id;
            return false;
        }
        const Task *task = batch_task(span->batch, id);
        if (!selector_matches(&call->selector, task) || fold_task(page, task))
            continue;
        page->n_tasks++;
        ids_add(&call->ids, id);
        if (!page->describes)
            continue;
        _cleanup_dict_ Dict item = {0};
        record_build(call->core, call->server->with.runner, task, &page->fields, &item);
        if (page->files)
            add_data(call, task, &item);
        dict_push(&call->items, &item);
    }
    return call_goes_on(call);
}

static int reply_page(Call *call) {
    const Page *page = call->state;
    if (dict_get_bool(&call->request, "packed"))
        dict_add_bytes(&call->reply, "packed", call->items.bytes.data, call->items.bytes.size);
    else
        dict_add_array(&call->reply, "tasks", &call->items);
    if (page->folded.n > 0)
        dict_add_ids(&call->reply, "folded", &page->folded);
    if (page->next > 0)
        dict_add_uint(&call->reply, "next", page->next);
    return CALL_DONE;
}

static int reply_with_data(Call *call) {
    const Page *page = call->state;
    _cleanup_dict_ Dict without = TAKE(call->items, (Dict){0});
    size_t position = 0, n_read = 0;
    DICT_FOREACH (entry, &without) {
        _cleanup_dict_ Dict item = {0};
        const Dict record = dict_entry_dict(&entry);
        dict_assign(&item, &record);
        if (ids_contains(&page->unread, ++position))
            small_results_describe(page->files, n_read++, "data", &item);
        dict_push(&call->items, &item);
    }
    return reply_page(call);
}

static int read_data(Call *call) {
    const Page *page = call->state;
    if (page->unread.n == 0)
        return reply_page(call);
    small_results_read(page->files, call->caller.credentials.uid, call_resume, call);
    return call_suspend(call, reply_with_data);
}

static void add_remembered(const Core *core, Ids *ids, const char *key, Dict *out) {
    _cleanup_ids_ Ids remembered = {0};
    ids_normalize(ids);
    SPAN_FOREACH (span, core, ids)
        span_add_remembered(&span, &remembered);
    dict_add_ids(out, key, &remembered);
}

static void describe_node(const Core *core, const Task *task, Dict *out) {
    _cleanup_ids_ Ids dependents = {0}, children = {0};
    graph_dependents(task, &dependents);
    if (task->extra) {
        LIST_FOREACH (batch, &task->extra->children, Batch, sibling)
            ids_add_range(&children, batch->first, batch_last(batch));
    }
    dict_add_uint(out, "id", task_id(task));
    add_remembered(core, &dependents, "dependents", out);
    add_remembered(core, &children, "children", out);
}

static int reply_nodes(Call *call) {
    TASK_FOREACH (task, call->core, &call->ids) {
        if (call->items.bytes.size > PAGE_BYTES) {
            ((Page *)call->state)->next = task_id(task);
            return reply_page(call);
        }
        _cleanup_dict_ Dict item = {0};
        describe_node(call->core, task, &item);
        dict_push(&call->items, &item);
    }
    return reply_page(call);
}

static int load_neighbours(Call *call) {
    return call_load_ids(call, &call->ids, LINK_DEPENDENT | LINK_CHILD, reply_nodes);
}

/* The named ids are checked with the first page alone. */
static int finish_page(Call *call) {
    CallStep *next = ((Page *)call->state)->describes ? read_data : load_neighbours;
    ids_normalize(&call->ids);
    return dict_get_uint(&call->request, "from", 0) > 0 ? next(call) : call_check_named(call, next);
}

static int find_page(Call *call, bool describes) {
    const Dict *request = &call->request;
    int r = call_read_selector(call, SELECT_TO_READ);
    if (r < 0)
        return r;
    uint64_t most = dict_get_bool(request, "packed") ? PACKED_PAGE_TASKS : PAGE_TASKS;
    Page *page = call_new_state(call, sizeof(Page), clear_page);
    *page = (Page){.fields = record_fields(dict_get_list(request, "fields")),
                   .describes = describes,
                   .reverse = dict_get_bool(request, "reverse"),
                   .folds = dict_get_bool(request, "fold"),
                   .room = MIN(dict_get_uint(request, "limit", most), most)};
    page->fields.reader = &call->caller;
    STRING_LIST_FOREACH (key, page->fields.keys)
        if (streq(key, "data") && !page->files)
            page->files = small_results_new(call->server->with.data);
    _cleanup_ids_ Ids named = {0};
    dict_get_ids(request, "ids", &named);
    page->fields.estimates = ids_count(&named) == 1;

    Scan scan = selector_scan(&call->selector);
    scan.from = dict_get_uint(request, "from", 0);
    scan.reverse = page->reverse;
    scan.expected = page->room + 1;
    scan.depth = depth_for_page;
    scan.visit = add_to_page;
    return call_scan(call, &scan, finish_page);
}

int method_list(Call *call) {
    return find_page(call, true);
}

int method_graph(Call *call) {
    return find_page(call, false);
}

static int reply_selection(Call *call) {
    dict_add_ids(&call->reply, "ids", &call->ids);
    return CALL_DONE;
}

int method_select(Call *call) {
    return call_read_selector(call, SELECT_TO_WAIT) ?: call_select(call, NULL, reply_selection);
}

void counts_add_to(Dict *dict, const uint64_t counts[STATE_COUNT]) {
    uint64_t total = 0;
    for (State state = 0; state < STATE_COUNT; state++) {
        dict_add_uint(dict, state_names[state], counts[state]);
        total += counts[state];
    }
    dict_add_uint(dict, "total", total);
}

void counts_add_all_to(Dict *dict, const Core *core) {
    uint64_t counts[STATE_COUNT];
    for (State state = 0; state < STATE_COUNT; state++)
        counts[state] = core->n_in[state] + core->archive.n_in[state];
    counts_add_to(dict, counts);
}

static Depth depth_to_count(const void *call, const Span *span) {
    return selector_depth_to_count(&((const Call *)call)->selector, span);
}

static bool count_span(void *userdata, const Span *span) {
    Call *call = userdata;
    selector_count(&call->selector, span, call->state);
    return call_goes_on(call);
}

static int reply_counts(Call *call) {
    counts_add_to(&call->reply, call->state);
    return CALL_DONE;
}

int method_count(Call *call) {
    int r = call_read_selector(call, SELECT_TO_READ);
    if (r < 0)
        return r;
    if (!call->selector.filtered) {
        counts_add_all_to(&call->reply, call->core);
        return CALL_DONE;
    }
    call_new_state(call, sizeof(uint64_t[STATE_COUNT]), NULL);
    return call_select(call, &(Scan){.depth = depth_to_count, .visit = count_span}, reply_counts);
}
