/* The methods that read tasks. */

#include "daemon/bus/methods/methods.h"
#include "daemon/core/graph.h"
#include "daemon/core/task.h"
#include "daemon/query/record.h"

/* These keep a page from stalling the loop, or exceeding a broker's limit on message size. */
#define PAGE_TASKS 500
#define PAGE_BYTES ((size_t)4 << 20)

typedef void Describe(const Call *call, const Task *task, const void *context, Dict *out);

static int reply_page(Call *call, Describe *describe, const void *context) {
    const Dict *request = &call->request;
    _cleanup_(selector_clear) Selector selector = {0};
    int r =
        selector_init(&selector, call->core, &call->caller, request, SELECT_TO_READ, &call->error);
    if (r < 0)
        return r;

    bool reverse = dict_get_bool(request, "reverse");
    TaskId next = core_select_page(call->core, &selector, dict_get_uint(request, "from", 0),
                                   MIN(dict_get_uint(request, "limit", PAGE_TASKS), PAGE_TASKS),
                                   reverse, &call->ids);
    _cleanup_vector_ Tasks tasks = {0};
    TASK_FOREACH (task, call->core, &call->ids)
        VECTOR_PUSH(&tasks, task);

    for (size_t i = 0; i < tasks.n; i++) {
        const Task *task = tasks.items[reverse ? tasks.n - 1 - i : i];
        if (call->items.bytes.size > PAGE_BYTES) {
            next = task_id(task);
            break;
        }
        _cleanup_dict_ Dict item = {0};
        describe(call, task, context, &item);
        dict_push(&call->items, &item);
    }
    dict_add_array(&call->reply, "tasks", &call->items);
    if (next > 0)
        dict_add_uint(&call->reply, "next", next);
    return CALL_DONE;
}

static void describe_record(const Call *call, const Task *task, const void *fields, Dict *out) {
    record_build(call->core, call->server->with.runner, task, fields, out);
}

int method_list(Call *call) {
    RecordFields fields = record_fields(dict_get_list(&call->request, "fields"));
    return reply_page(call, describe_record, &fields);
}

static void find_remembered(const Core *core, Ids *ids, Ids *remembered) {
    ids_normalize(ids);
    SPAN_FOREACH (span, core, ids) {
        if (span.batch->n_forgotten == 0) {
            ids_add_range(remembered, span.range.first, span.range.last);
            continue;
        }
        for (TaskId id = span.range.first; id <= span.range.last; id++)
            if (!batch_task(span.batch, id)->forgotten)
                ids_add(remembered, id);
    }
}

static void add_remembered(const Core *core, Ids *ids, const char *key, Dict *out) {
    _cleanup_ids_ Ids remembered = {0};
    find_remembered(core, ids, &remembered);
    dict_add_ids(out, key, &remembered);
}

int call_count_cleaned(Call *call) {
    static const char *const filters[] = {"group", "name", "state", "reason"};
    _cleanup_ids_ Ids named = {0}, remembered = {0};
    for (size_t i = 0; i < ELEMENTSOF(filters); i++)
        if (dict_has(&call->request, filters[i]))
            return 0;

    dict_get_ids(&call->request, "ids", &named);
    find_remembered(call->core, &named, &remembered);
    uint64_t cleaned = ids_count(&named) - ids_count(&remembered);
    if (cleaned > 0 && remembered.n == 0)
        return error_set(&call->error, ERROR_NO_SUCH_TASK,
                         "all %" PRIu64 " of these tasks have been cleaned away", cleaned);
    if (cleaned > 0)
        dict_add_uint(&call->reply, "cleaned", cleaned);
    return 0;
}

static void describe_node(const Call *call, const Task *task, _unused_ const void *context,
                          Dict *out) {
    _cleanup_ids_ Ids dependents = {0}, children = {0};
    graph_dependents(task, &dependents);
    if (task->extra) {
        LIST_FOREACH (batch, &task->extra->children, Batch, sibling)
            ids_add_range(&children, batch->first, batch_last(batch));
    }
    dict_add_uint(out, "id", task_id(task));
    add_remembered(call->core, &dependents, "dependents", out);
    add_remembered(call->core, &children, "children", out);
}

int method_graph(Call *call) {
    return reply_page(call, describe_node, NULL);
}

int method_select(Call *call) {
    int r = call_select(call, SELECT_TO_WAIT, false, &call->ids);
    dict_add_ids(&call->reply, "ids", &call->ids);
    return r < 0 ? r : call_count_cleaned(call);
}

void counts_add_to(Dict *dict, const uint64_t counts[STATE_COUNT]) {
    uint64_t total = 0;
    for (State state = 0; state < STATE_COUNT; state++) {
        dict_add_uint(dict, state_names[state], counts[state]);
        total += counts[state];
    }
    dict_add_uint(dict, "total", total);
}

void counts_of_selection(const Core *core, const Selector *selector, Dict *out) {
    uint64_t counts[STATE_COUNT] = {0};
    if (selector->filtered) {
        SPAN_FOREACH (span, core, &selector->ids)
            selector_count(selector, &span, counts);
    }
    counts_add_to(out, selector->filtered ? counts : core->n_in);
}

int method_count(Call *call) {
    _cleanup_(selector_clear) Selector selector = {0};
    int r = selector_init(&selector, call->core, &call->caller, &call->request, SELECT_TO_READ,
                          &call->error);
    if (r >= 0)
        counts_of_selection(call->core, &selector, &call->reply);
    return r;
}
