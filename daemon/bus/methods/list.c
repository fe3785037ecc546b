/* The methods that read tasks. */

#include "daemon/bus/methods/methods.h"
#include "daemon/core/graph.h"
#include "daemon/core/task.h"
#include "daemon/query/record.h"

/* These keep a page from stalling the loop, or exceeding a broker's limit on message size. */
#define PAGE_TASKS 500
#define PAGE_BYTES ((size_t)4 << 20)

typedef struct Page {
    RecordFields fields;
    bool describes; /* each task as it is found; otherwise only its id is kept */
    bool reverse;
    uint64_t room;
    TaskId next;
} Page;

static Depth depth_for_page(const void *userdata, const Span *span) {
    const Call *call = userdata;
    return selector_depth_to_match(&call->selector, span) == DEPTH_NONE ? DEPTH_NONE : DEPTH_TASKS;
}

static bool add_to_page(void *userdata, const Span *span) {
    Call *call = userdata;
    Page *page = call->state;
    for (uint64_t i = 0; i < range_size(span->range); i++) {
        TaskId id = page->reverse ? span->range.last - i : span->range.first + i;
        if (page->room == 0 || call->items.bytes.size > PAGE_BYTES) {
            page->next = id;
            return false;
        }
        const Task *task = batch_task(span->batch, id);
        if (!selector_matches(&call->selector, task))
            continue;
        page->room--;
        ids_add(&call->ids, id);
        if (!page->describes)
            continue;
        _cleanup_dict_ Dict item = {0};
        record_build(call->core, call->server->with.runner, task, &page->fields, &item);
        dict_push(&call->items, &item);
    }
    return call_goes_on(call);
}

static int reply_page(Call *call) {
    const Page *page = call->state;
    dict_add_array(&call->reply, "tasks", &call->items);
    if (page->next > 0)
        dict_add_uint(&call->reply, "next", page->next);
    return CALL_DONE;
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
    CallStep *next = ((Page *)call->state)->describes ? reply_page : load_neighbours;
    ids_normalize(&call->ids);
    return dict_get_uint(&call->request, "from", 0) > 0 ? next(call) : call_check_named(call, next);
}

static int find_page(Call *call, bool describes) {
    const Dict *request = &call->request;
    int r = call_read_selector(call, SELECT_TO_READ);
    if (r < 0)
        return r;
    Page *page = call_new_state(call, sizeof(Page), NULL);
    *page = (Page){.fields = record_fields(dict_get_list(request, "fields")),
                   .describes = describes,
                   .reverse = dict_get_bool(request, "reverse"),
                   .room = MIN(dict_get_uint(request, "limit", PAGE_TASKS), PAGE_TASKS)};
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
