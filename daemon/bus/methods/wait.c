/* The methods that wait: for tasks to end, to be asked to stop, and for CPUs. */

#include "daemon/bus/methods/methods.h"
#include "daemon/core/attempt.h"
#include "daemon/core/task.h"

static int finish_wait(Call *call);

static int begin_wait(Call *call) {
    call->waiter.caller = dict_get_bool(&call->request, "passive") ? NULL : call_attempt(call);
    return call_wait(call, finish_wait);
}

static int finish_wait(Call *call) {
    _cleanup_ids_ Ids ended = {0}, unsuccessful = {0}, killed = {0};
    uint64_t counts[STATE_COUNT] = {0};
    bool any_open = false;

    TASK_FOREACH (task, call->core, &call->waiter.ids) {
        counts[task->state]++;
        any_open |= !task_has_ended(task);
        if (!task_has_ended(task))
            continue;
        ids_add(&ended, task_id(task));
        if (task->state != STATE_DONE && task->outcome.reason != REASON_SKIPPED)
            ids_add(&unsuccessful, task_id(task));
        if (dict_has(task_detail(task), "killed"))
            ids_add(&killed, task_id(task));
    }
    if (any_open && (!call->waiter.any || ended.n == 0)) { /* a task was retried meanwhile */
        core_wait_end(call->core, &call->waiter);
        return begin_wait(call);
    }

    _cleanup_dict_ Dict by_state = {0};
    counts_add_to(&by_state, counts);
    dict_add_ids(&call->reply, "ended", &ended);
    dict_add_ids(&call->reply, "unsuccessful", &unsuccessful);
    dict_add_ids(&call->reply, "killed", &killed);
    dict_add_dict(&call->reply, "counts", &by_state);
    return CALL_DONE;
}

int method_wait(Call *call) {
    call->waiter = (Waiter){.what = WAIT_END, .any = dict_get_bool(&call->request, "any")};
    int r = call_select(call, SELECT_TO_WAIT, false, &call->waiter.ids);
    if (r >= 0)
        r = call_count_cleaned(call);
    return r < 0 ? r : begin_wait(call);
}

static int finish_token(Call *call) {
    const Attempt *attempt = call_attempt(call);
    dict_add_bool(&call->reply, "cancelled", !attempt || attempt->stop != STOP_NONE);
    return CALL_DONE;
}

int method_token(Call *call) {
    if (!dict_get_bool(&call->request, "wait"))
        return finish_token(call);
    call->waiter.what = WAIT_STOP;
    ids_add(&call->waiter.ids, call->caller.attempt->id);
    return call_wait(call, finish_token);
}

static int finish_resize(_unused_ Call *call) {
    return CALL_DONE;
}

int method_resize(Call *call) {
    Core *core = call->core;
    Attempt *attempt = call->caller.attempt;
    if (!dict_has(&call->request, "cpus"))
        return error_set(&call->error, ERROR_INVALID, "the request has no 'cpus'");

    uint64_t cpus = dict_get_uint(&call->request, "cpus", 0);
    uint64_t cap = task_batch(attempt->task)->owner->cap.of[RESOURCE_CPUS];
    uint64_t most = MIN(core->machine.total.of[RESOURCE_CPUS], cap > 0 ? cap : UINT64_MAX);
    if (cpus > most)
        return error_set(&call->error, ERROR_NEVER_FITS,
                         "a task cannot have %s CPUs: the most is %s", format_milli(cpus).text,
                         format_milli(most).text);
    if (attempt->task->spec->pin)
        return error_set(&call->error, ERROR_CONFLICT, "a pinned task keeps its cores");
    if (cpus <= attempt->cpus) {
        attempt_set_cpus(core, attempt, cpus);
        return CALL_DONE;
    }

    /* The task gives its CPUs back while it waits. Otherwise two tasks that both grow could
     * deadlock. */
    call->waiter = (Waiter){.what = WAIT_CPUS, .caller = attempt, .cpus = cpus};
    return call_wait(call, finish_resize);
}
