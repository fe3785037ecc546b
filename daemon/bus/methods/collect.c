/* Collect: the ends and the small results of many tasks, each reported once, as they come. */

#include "daemon/bus/collector.h"
#include "daemon/bus/methods/methods.h"
#include "daemon/core/result.h"

#define PAGE_TASKS 256

static int collect_more(Call *call);

static void describe_error(const Error *error, Dict *item) {
    dict_add_text(item, "error", error_kind_name(error->kind));
    dict_add_text(item, "message", error->message);
}

static void describe_end(Call *call, Task *task, Dict *item) {
    const Result *result = task_result(task);
    if (task->state != STATE_DONE) {
        (void)fetch_error(call, task);
        describe_error(&call->error, item);
        dict_add_text(item, "reason", reason_names[task->outcome.reason]);
        if (task->cause > 0)
            dict_add_uint(item, "cause", task->cause);
    }
    if (result && result->embedded && !result->gone)
        dict_add_bytes(item, "data", result->bytes.data, result->bytes.size);
    else if (result && (!result->gone || task->state == STATE_DONE))
        dict_add_uint(item, "size", result->size);
}

/* Returns false if the task has been retried since it ended. */
static bool describe(Call *call, TaskId id, Dict *item) {
    Task *task;
    int r = core_lookup(call->core, id, &task, &call->error);
    if (r >= 0 && !batch_is_open_to(task_batch(task), &call->caller))
        r = error_set(&call->error, ERROR_ACCESS_DENIED, "task %" PRIu64 " belongs to another user",
                      id);
    dict_add_uint(item, "id", id);
    if (r < 0)
        describe_error(&call->error, item);
    else if (task_has_ended(task))
        describe_end(call, task, item);
    return r < 0 || task_has_ended(task);
}

static int describe_page(Call *call) {
    _cleanup_ids_ Ids retried = {0};
    IDS_FOREACH (id, &call->ids) {
        _cleanup_dict_ Dict item = {0};
        if (describe(call, id, &item))
            dict_push(&call->items, &item);
        else
            ids_add(&retried, id);
    }
    int r = retried.n > 0 ? collector_add(call->peer, &retried, &call->error) : 0;
    dict_add_array(&call->reply, "ends", &call->items);
    return r < 0 ? r : CALL_DONE;
}

static int collect_more(Call *call) {
    call->ids = collector_take(&call->peer->collector, PAGE_TASKS);
    return core_has_all(call->core, &call->ids) ? describe_page(call)
                                                : call_load_ids(call, &call->ids, 0, describe_page);
}

int method_collect(Call *call) {
    Collector *collector = &call->peer->collector;
    _cleanup_ids_ Ids ids = {0};
    dict_get_ids(&call->request, "ids", &ids);
    ids_normalize(&ids);
    if (ids.n > 0 && ids.ranges[ids.n - 1].last >= call->core->next_id)
        return core_no_such_task(call->core, ids.ranges[ids.n - 1].last, &call->error);

    collector_wake(collector); /* an earlier call, which gives way to this one */
    int r = ids.n > 0 ? collector_add(call->peer, &ids, &call->error) : 0;
    if (r < 0)
        return r;
    call->next = collect_more;
    collector->call = call;
    if (collector_gathers(collector))
        return peer_ask_to_stay(call->peer, &call->error) ?: CALL_PENDING;
    collector->call = NULL;
    return collect_more(call);
}
