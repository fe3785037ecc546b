/* The methods that end tasks, and answer with a table of them once they are gone. */

#include "daemon/bus/audit.h"
#include "daemon/bus/drivers.h"
#include "daemon/bus/methods/methods.h"

int cancel_from_request(Call *call, const Dict *request, Cancel *ret) {
    Error *error = &call->error;
    bool force = dict_get_bool(request, "force"), soft = dict_get_bool(request, "soft");
    *ret = (Cancel){
        .stop = force  ? STOP_KILL
                : soft ? STOP_SOFT
                       : STOP_TERMINATE,
        .reason = REASON_CANCEL,
        .grace = dict_get_uint(request, "grace", USEC_INFINITY),
        .requeue = dict_get_bool(request, "requeue"),
        .hold = dict_get_bool(request, "hold"),
        .has_author = true,
        .author = call->caller.credentials.uid,
    };
    if (force && soft)
        return error_set(error, ERROR_INVALID, "a cancel is --force or --soft, not both");
    if (ret->hold && !ret->requeue)
        return error_set(error, ERROR_INVALID, "--hold goes with --requeue");
    return 0;
}

static bool survives(const Core *core, TaskId id) {
    const Task *task = core_find(core, id);
    return task && task->attempt && task->attempt->stop != STOP_NONE;
}

/* Adds "killed" to each row. Checking a row's first task is enough, as a row of several holds only
 * tasks that had not started. */
static int finish_table(Call *call) {
    Dict rows = dict_get_dict(&call->reply, "tasks");
    DICT_FOREACH (entry, &rows) {
        Dict row = dict_entry_dict(&entry);
        _cleanup_dict_ Dict finished = {0};
        _cleanup_ids_ Ids ids = {0};
        dict_get_ids(&row, "ids", &ids);
        dict_assign(&finished, &row);
        dict_add_bool(&finished, "killed", !survives(call->core, ids.ranges[0].first));
        dict_push(&call->items, &finished);
    }
    dict_clear(&call->reply);
    dict_add_array(&call->reply, "tasks", &call->items);
    return CALL_DONE;
}

static void add_row(const Call *call, IdRange range, State was, const Attempt *attempt,
                    Dict *rows) {
    _cleanup_dict_ Dict row = {0};
    dict_add_ids(&row, "ids", &(Ids){.ranges = &range, .n = 1});
    dict_add_text(&row, "was", state_names[was]);

    if (attempt && executor_traits[attempt->executor_kind].is_remote) {
        Inspection inspection = {0};
        DictEntry job;
        runner_inspect(call->server->with.runner, attempt, false, &inspection);
        if (dict_find(&inspection.detail, "slurm_job_id", &job))
            dict_add(&row, &job);
        dict_clear(&inspection.detail);
    }
    dict_push(rows, &row);
}

static void find_attempts(const Core *core, Ids *ids) {
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        ids_add(ids, attempt->id);
    ids_normalize(ids);
}

/* Each task that still has an attempt gets a row of its own. */
static void add_rows(const Call *call, const CancelRow *row, const Ids *with_attempts, Dict *rows) {
    IdRange range = row->range;
    TaskId from = range.first;
    _cleanup_ids_ Ids running = {0};
    ids_add_within(&running, with_attempts, range);
    TASK_FOREACH (task, call->core, &running) {
        TaskId id = task_id(task);
        if (from < id)
            add_row(call, (IdRange){from, id - 1}, row->was, NULL, rows);
        add_row(call, (IdRange){id, id}, row->was, task->attempt, rows);
        from = id + 1;
    }
    if (from <= range.last)
        add_row(call, (IdRange){from, range.last}, row->was, NULL, rows);
}

static int wait_until_gone(Call *call) {
    Dict rows = dict_get_dict(&call->reply, "tasks");
    DICT_FOREACH (entry, &rows) {
        Dict row = dict_entry_dict(&entry);
        _cleanup_ids_ Ids ids = {0};
        dict_get_ids(&row, "ids", &ids);
        if (ids.n != 1)
            return error_set(&call->error, ERROR_INVALID, "the token is another request's");
        if (survives(call->core, ids.ranges[0].first))
            ids_add(&call->waiter.ids, ids.ranges[0].first);
    }
    if (dict_get_bool(&call->request, "no-wait"))
        return finish_table(call);
    call->waiter.what = WAIT_GONE;
    return call_wait(call, finish_table);
}

static int compare_rows(const void *a, const void *b) {
    return CMP(((const CancelRow *)a)->range.first, ((const CancelRow *)b)->range.first);
}

int cancel_reply(Call *call, CancelTable *table) {
    _cleanup_dict_ Dict rows = {0};
    if (table->n > 1)
        qsort(table->items, table->n, sizeof(CancelRow), compare_rows);
    _cleanup_ids_ Ids with_attempts = {0};
    find_attempts(call->core, &with_attempts);
    for (size_t i = 0; i < table->n; i++) {
        CancelRow row = table->items[i];
        while (i + 1 < table->n && table->items[i + 1].was == row.was &&
               table->items[i + 1].range.first == row.range.last + 1)
            row.range.last = table->items[++i].range.last;
        add_rows(call, &row, &with_attempts, &rows);
    }
    dict_add_array(&call->reply, "tasks", &rows);
    call_record_reply(call);
    return wait_until_gone(call);
}

typedef struct Cancelling {
    Cancel cancel;
    CancelTable table;
    Ids started; /* left for the last slice */
} Cancelling;

static void cancelling_clear(Call *call) {
    Cancelling *cancelling = call->state;
    VECTOR_CLEAR(&cancelling->table);
    ids_clear(&cancelling->started);
}

/* A script that requeues itself on SIGTERM gets that signal from a cancel too, and could then never
 * be cancelled. */
static void keep_caller_cancelled(const Call *call, Ids *ids) {
    const Attempt *caller = call->peer ? call_attempt(call) : NULL;
    if (!caller || caller->stop_reason != REASON_CANCEL || caller->requeue)
        return;
    _cleanup_ids_ Ids all = TAKE(*ids, (Ids){0});
    ids_add_except(ids, &all, &(Ids){.ranges = &(IdRange){caller->id, caller->id}, .n = 1});
}

/* A large cancel goes from the last task to the first, so that dependents are cancelled and do not
 * fail. Those that have started come last of all, so that no selected task takes a slot that
 * another frees. */
static void cancel_slice(void *userdata, const Ids *slice, bool is_last) {
    Call *call = userdata;
    Cancelling *cancelling = call->state;
    _cleanup_ids_ Ids due = {0}, ids = {0};
    if (is_last) {
        ids_add_all(&due, slice);
        ids_add_all(&due, &cancelling->started);
        ids_normalize(&due);
    } else {
        TASK_FOREACH (task, call->core, slice)
            ids_add(task->attempt ? &cancelling->started : &due, task_id(task));
    }
    core_select(call->core, &call->selector, &due, &ids);
    if (cancelling->cancel.requeue)
        keep_caller_cancelled(call, &ids);
    audit_cancel(call, &ids, &cancelling->cancel);
    core_cancel(call->core, &ids, &cancelling->cancel, &cancelling->table);
}

static int reply_cancelled(Call *call) {
    return cancel_reply(call, &((Cancelling *)call->state)->table);
}

static int cancel_selected(Call *call) {
    return call_change(call, &(Bulk){.ids = &call->ids, .reverse = true, .change = cancel_slice},
                       reply_cancelled);
}

int method_cancel(Call *call) {
    if (call_is_repeat(call))
        return wait_until_gone(call);
    Cancelling *cancelling = call_new_state(call, sizeof(Cancelling), cancelling_clear);
    return cancel_from_request(call, &call->request, &cancelling->cancel)
               ?: select_to_change(call, true, cancel_selected);
}

int method_halt(Call *call) {
    _cleanup_vector_ CancelTable table = {0};
    Cancel cancel;
    int r = cancel_from_request(call, &call->request, &cancel);
    if (r < 0)
        return r;
    LIST_FOREACH (peer, &call->server->peers, Peer, link)
        calls_fail(peer, ERROR_HALTED, "the scheduler was halted", true);
    audit_log(call, "halt");
    core_halt(call->core, &cancel, &table);
    return cancel_reply(call, &table);
}

int method_begin_driver(Call *call) {
    Driver *driver;
    int r = driver_begin(call->server, call->peer, &driver, &call->error);
    if (r >= 0)
        dict_add_uint(&call->reply, "driver", driver->id);
    return r;
}

/* Succeeds for a driver that has ended already, so that the call can safely be repeated. */
int method_end_driver(Call *call) {
    _cleanup_vector_ CancelTable table = {0};
    uint64_t id = dict_get_uint(&call->request, "driver", 0);
    Driver *driver = core_find_driver(call->core, id);
    if (id == 0 || id >= call->core->next_driver ||
        (driver && driver->uid != call->caller.credentials.uid))
        return error_set(&call->error, ERROR_INVALID, "you have no driver %" PRIu64, id);
    if (driver)
        driver_end(call->server, driver, &table);
    return cancel_reply(call, &table);
}
