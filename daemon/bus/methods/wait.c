/* The methods that wait: for tasks to end, to be asked to stop, and for CPUs. */

#include "daemon/bus/methods/methods.h"
#include "daemon/core/attempt.h"
#include "daemon/core/oversight.h"
#include "daemon/core/task.h"
#include "daemon/sched/caps.h"

/* How some tasks stand. */
typedef struct Tally {
    Ids in[STATE_COUNT];
    Ids unsuccessful, killed;
} Tally;

static void tally_clear(Tally *tally) {
    for (State state = 0; state < STATE_COUNT; state++)
        ids_clear(&tally->in[state]);
    ids_clear(&tally->unsuccessful);
    ids_clear(&tally->killed);
}

/* The state that all of an archived batch's tasks are in, if its summary says all that a tally
 * needs; otherwise STATE_COUNT. */
static State common_state(const Batch *copy) {
    State state = STATE_DONE;
    while (state < STATE_COUNT && copy->n_in[state] < copy->n_tasks)
        state++;
    return copy->summary.has_killed || (copy->summary.reasons >> REASON_SKIPPED & 1) ? STATE_COUNT
                                                                                     : state;
}

static void tally_add(Tally *tally, const Span *span) {
    if (!span->batch->tasks) {
        State state = common_state(span->batch);
        ids_add_range(&tally->in[state], span->range.first, span->range.last);
        if (state != STATE_DONE)
            ids_add_range(&tally->unsuccessful, span->range.first, span->range.last);
        return;
    }
    for (TaskId id = span->range.first; id <= span->range.last; id++) {
        const Task *task = batch_task(span->batch, id);
        ids_add(&tally->in[task->state], id);
        if (task_has_ended(task) && task->state != STATE_DONE &&
            task->outcome.reason != REASON_SKIPPED)
            ids_add(&tally->unsuccessful, id);
        if (task_has_ended(task) && dict_has(task_detail(task), "killed"))
            ids_add(&tally->killed, id);
    }
}

/* The tasks that were archived are tallied as they are selected, in the call's state. If one comes
 * back into memory, as for a retry, the wait's hold keeps it there, and it is tallied anew. */
static void tally_all(const Call *call, Tally *tally) {
    const Tally *archived = call->state;
    _cleanup_ids_ Ids in_memory = {0};
    SPAN_FOREACH (span, call->core, &call->waiter.ids) {
        tally_add(tally, &span);
        ids_add_range(&in_memory, span.range.first, span.range.last);
    }
    for (State state = 0; state < STATE_COUNT; state++)
        ids_add_except(&tally->in[state], &archived->in[state], &in_memory);
    ids_add_except(&tally->unsuccessful, &archived->unsuccessful, &in_memory);
    ids_add_except(&tally->killed, &archived->killed, &in_memory);
    ids_normalize(&tally->unsuccessful);
    ids_normalize(&tally->killed);
}

static int finish_wait(Call *call);

static int begin_wait(Call *call) {
    call->waiter.caller = dict_get_bool(&call->request, "passive") ? NULL : call_attempt(call);
    return call_wait(call, finish_wait);
}

static int finish_wait(Call *call) {
    _cleanup_(tally_clear) Tally tally = {0};
    _cleanup_ids_ Ids ended = {0};
    uint64_t counts[STATE_COUNT];
    bool any_open = false;
    tally_all(call, &tally);
    for (State state = 0; state < STATE_COUNT; state++) {
        counts[state] = ids_count(&tally.in[state]);
        if (state_has_ended(state))
            ids_add_all(&ended, &tally.in[state]);
        else
            any_open |= counts[state] > 0;
    }
    if (any_open && call->waiter.what == WAIT_END &&
        (!call->waiter.any || ended.n == 0)) { /* a task was retried meanwhile */
        core_wait_end(call->core, &call->waiter);
        return begin_wait(call);
    }

    _cleanup_dict_ Dict by_state = {0};
    counts_add_to(&by_state, counts);
    ids_normalize(&ended);
    dict_add_ids(&call->reply, "ended", &ended);
    dict_add_ids(&call->reply, "unsuccessful", &tally.unsuccessful);
    dict_add_ids(&call->reply, "killed", &tally.killed);
    dict_add_dict(&call->reply, "counts", &by_state);
    return CALL_DONE;
}

static Depth depth_to_wait(const void *call, const Span *span) {
    Depth depth = selector_depth_to_match(&((const Call *)call)->selector, span);
    return depth == DEPTH_SUMMARY && span->batch->is_copy &&
                   common_state(span->batch) == STATE_COUNT
               ? DEPTH_TASKS
               : depth;
}

static bool add_awaited(void *userdata, const Span *span) {
    Call *call = userdata;
    _cleanup_ids_ Ids matches = {0};
    selector_add_matches(&call->selector, span, &matches);
    ids_add_all(&call->ids, &matches);
    for (size_t i = 0; span->batch->is_copy && i < matches.n; i++)
        tally_add(call->state, &(Span){.batch = span->batch, .range = matches.ranges[i]});
    return call_goes_on(call);
}

static int wait_for_selected(Call *call) {
    call->waiter =
        (Waiter){.what = dict_get_bool(&call->request, "started") ? WAIT_START : WAIT_END,
                 .any = dict_get_bool(&call->request, "any")};
    ids_add_all(&call->waiter.ids, &call->ids);
    int r = call->waiter.any && !core_has_all(call->core, &call->ids) ? finish_wait(call)
                                                                      : begin_wait(call);
    hold_clear(call->core, &call->hold);
    return r;
}

static void clear_archived(Call *call) {
    tally_clear(call->state);
}

int method_wait(Call *call) {
    if (dict_get_bool(&call->request, "started") && dict_get_bool(&call->request, "any"))
        return error_set(&call->error, ERROR_INVALID, "a wait takes 'started' or 'any', not both");
    int r = call_read_selector(call, SELECT_TO_WAIT);
    if (r < 0)
        return r;
    call_new_state(call, sizeof(Tally), clear_archived);
    hold_set(call->core, &call->hold, &call->selector.ids); /* until the wait has its own */
    return call_select(call, &(Scan){.depth = depth_to_wait, .visit = add_awaited},
                       wait_for_selected);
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
    const Spec *spec = attempt->task->spec;
    uint64_t most = core->machine.total.of[RESOURCE_CPUS];
    CAP_FOREACH (cap, spec->batch->owner, spec->queue)
        if (cap->kind == CAP_QUEUE || !attempt->is_borrower)
            most = MIN(most, cap->limit.of[RESOURCE_CPUS] ?: most);
    const Ids self = {.ranges = &(IdRange){attempt->id, attempt->id}, .n = 1};
    int r = oversight_check_set(core, &call->caller, &self, &call->request, &call->error);
    if (r < 0)
        return r;
    if (cpus > most)
        return error_set(&call->error, ERROR_NEVER_FITS,
                         "a task cannot have %s CPUs: the most is %s", format_milli(cpus).text,
                         format_milli(most).text);
    if (attempt->task->spec->pin)
        return error_set(&call->error, ERROR_CONFLICT, "a pinned task keeps its cores");
    if (attempt->executor_kind == EXECUTOR_WARM || spec->is_pool_worker)
        return error_set(&call->error, ERROR_CONFLICT,
                         "a call in a worker pool keeps its CPUs: make another call with more");
    if (cpus <= attempt->cpus) {
        attempt_set_cpus(core, attempt, cpus);
        return CALL_DONE;
    }

    /* The task gives its CPUs back while it waits. Otherwise two tasks that both grow could
     * deadlock. */
    call->waiter = (Waiter){.what = WAIT_CPUS, .caller = attempt, .cpus = cpus};
    return call_wait(call, finish_resize);
}
