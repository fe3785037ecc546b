/* Fetch returns results in order, as many as are available now. call->ids holds the tasks still to
 * come, last range first, and call->items the results so far. */

#include "daemon/bus/methods/methods.h"
#include "daemon/core/result.h"
#include "daemon/loop/fd-reserve.h"
#include "daemon/query/explain.h"
#include "daemon/query/record.h"

#define PAGE_FDS 8 /* the system bus allows 16 */
#define LOADED_TASKS 1024
#define PAGE_BYTES ((size_t)256 << 10)

static int fetch_more(Call *call);

static TaskId current_id(const Call *call) {
    return call->ids.ranges[call->ids.n - 1].first;
}

static void reverse_ranges(Ids *ids) {
    for (size_t i = 0; i < ids->n / 2; i++)
        ids->ranges[i] = TAKE(ids->ranges[ids->n - 1 - i], ids->ranges[i]);
}

/* With fd -1 the bytes go in the reply itself. */
static void add_result(Call *call, const Result *result, int fd) {
    _cleanup_dict_ Dict item = {0};
    dict_add_uint(&item, "id", current_id(call));
    record_add_result(&item, result);
    if (result && result->task->state != STATE_DONE)
        dict_add_bool(&item, "failed", true);
    if (fd >= 0)
        call_add_fd(call, &item, fd);
    else
        dict_add_bytes(&item, "data", result ? result->bytes.data : "",
                       result ? result->bytes.size : 0);
    dict_push(&call->items, &item);

    IdRange *range = &call->ids.ranges[call->ids.n - 1];
    call->ids.n -= range->first++ == range->last;
}

static int finish_page(Call *call) {
    reverse_ranges(&call->ids);
    dict_add_array(&call->reply, "results", &call->items);
    dict_add_ids(&call->reply, "rest", &call->ids);
    return CALL_DONE;
}

int fetch_error(Call *call, const Task *task) {
    _cleanup_buffer_ Buffer why = {0};
    if (task->state == STATE_CANCELLED && task->outcome.reason == REASON_HALT)
        return error_set(&call->error, ERROR_HALTED,
                         "task %" PRIu64 " was cancelled: the scheduler was halted", task_id(task));
    if (task->state != STATE_FAILED)
        return error_set(&call->error, ERROR_CANCELLED, "task %" PRIu64 " was %s", task_id(task),
                         task->outcome.reason == REASON_SKIPPED ? "skipped" : "cancelled");

    core_explain_to(call->core, task, &call->caller, &why);
    const Task *cause = task->cause > 0 ? core_find(call->core, task->cause) : NULL;
    if (cause && cause->state == STATE_FAILED && !cause->forgotten) {
        buffer_puts(&why, ": ");
        core_explain_to(call->core, cause, &call->caller, &why);
    }
    return error_set(&call->error, ERROR_TASK_FAILED, "task %" PRIu64 " failed: %s", task_id(task),
                     buffer_string(&why));
}

static void on_result_opened(void *userdata, int fd) {
    Call *call = userdata;
    if (!call_take_back(call)) {
        safe_close(fd);
        return;
    }

    const Task *task = core_find(call->core, current_id(call));
    if (fd >= 0 && task && task_result(task))
        add_result(call, task_result(task), TAKE_FD(fd));
    else if (fd < 0 && fd != -ENODATA) {
        call_proceed(call,
                     error_set_errno(&call->error, fd, "cannot open the result of task %" PRIu64,
                                     current_id(call)));
        return;
    }
    safe_close(fd);
    call_proceed(call, fetch_more(call));
}

/* Handles a page's first task when its result is not available: waits for it, rebuilding it if it
 * was evicted, or fails the call. */
static int wait_or_fail(Call *call, TaskId id) {
    Task *task;
    int r = core_lookup(call->core, id, &task, &call->error);
    if (r >= 0 && task->state == STATE_DONE)
        r = core_result_rebuild(call->core, task, &call->error);
    if (r < 0)
        return r;
    if (task->told != DEPENDENCY_PENDING)
        return fetch_error(call, task);

    ids_clear(&call->waiter.ids);
    ids_add(&call->waiter.ids, id);
    call->waiter.caller = dict_get_bool(&call->request, "passive") ? NULL : call_attempt(call);
    return call_wait(call, fetch_more);
}

/* Loads the tasks that come next, in case they are archived. */
static int load_more(Call *call) {
    Needs needs = {0};
    for (size_t i = call->ids.n, n = 0; i-- > 0 && n < LOADED_TASKS;) {
        IdRange range = range_take(call->ids.ranges[i], LOADED_TASKS - n, false);
        ids_add_range(&needs.ids, range.first, range.last);
        n += range_size(range);
    }
    return call_load(call, &needs, fetch_more);
}

static int fetch_more(Call *call) {
    core_wait_end(call->core, &call->waiter);

    while (call->ids.n > 0 && call->fds.n < PAGE_FDS && call->items.bytes.size < PAGE_BYTES) {
        /* sd-bus duplicates each descriptor that it sends, so stop early if they are scarce. */
        if (call->fds.n > 0 && !fd_reserve_allows(FD_USE_OPTIONAL))
            break;
        Task *task = core_find(call->core, current_id(call));
        if (!task && !ids_contains(&call->hold.ids, current_id(call)))
            return load_more(call);
        const Result *result = task ? task_result(task) : NULL;
        bool has_answer = task && (task->state == STATE_DONE ||
                                   (result && dict_get_bool(&call->request, "errors")));
        if (!has_answer || task->forgotten || (result && result->gone))
            return call->items.bytes.size > 0 ? finish_page(call)
                                              : wait_or_fail(call, current_id(call));

        if (result && !result->embedded) {
            if (!ids_contains(&call->hold.ids, current_id(call)))
                return load_more(call); /* which keeps it in memory while its file is opened */
            int r = call_reserve_fd(call, &call->error);
            if (r < 0)
                return call->items.bytes.size > 0 ? finish_page(call) : r;
            call->lent++;
            data_open_result(call->server->with.data, task, on_result_opened, call);
            return CALL_PENDING;
        }
        core_result_used(call->core, task);
        add_result(call, result, -1);
    }
    return finish_page(call);
}

/* Named ids keep the order in which they were given. */
static int fetch_selected(Call *call) {
    TaskId foreign = *(TaskId *)call->state;
    if (foreign > 0)
        return error_set(&call->error, ERROR_ACCESS_DENIED,
                         "the result of task %" PRIu64 " belongs to another user", foreign);
    if (call->selector.named) {
        _cleanup_ids_ Ids given = {0}, matches = TAKE(call->ids, (Ids){0});
        dict_get_ids(&call->request, "ids", &given);
        for (size_t i = 0; i < given.n; i++)
            ids_add_within(&call->ids, &matches, given.ranges[i]);
    }
    reverse_ranges(&call->ids);
    call->waiter.what = WAIT_ANSWER;
    return fetch_more(call);
}

/* The call's state is the first selected task that the caller may not read. */
static bool add_fetched(void *userdata, const Span *span) {
    Call *call = userdata;
    TaskId *foreign = call->state;
    IdRange matches;
    bool goes_on = call_add_matches(call, span);
    if (*foreign == 0 && !batch_is_open_to(span->batch, &call->caller) &&
        ids_next_range(&call->ids, span->range.first, false, &matches))
        *foreign = matches.first;
    return goes_on;
}

int method_fetch(Call *call) {
    call_new_state(call, sizeof(TaskId), NULL);
    return call_read_selector(call, SELECT_TO_WAIT)
               ?: call_select(call, &(Scan){.visit = add_fetched}, fetch_selected);
}
