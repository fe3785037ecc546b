#include "daemon/bus/selection.h"

static Completion completion_of(Call *call) {
    return (Completion){call_resume, call, &call->error,
                        call->server->with.shared ? call->peer->owner : NULL};
}

/* Goes on from what beginning a job has returned. */
static int follow_job(Call *call, int r, CallStep *next) {
    if (r != HISTORY_PENDING)
        return r < 0 ? r : call->overrun ?: next(call);
    return call_suspend(call, next);
}

static History *history_of(const Call *call) {
    return call->server->with.history;
}

int call_yield(Call *call, CallStep *next) {
    return follow_job(call, history_yield(history_of(call), completion_of(call)), next);
}

int call_scan(Call *call, const Scan *scan, CallStep *next) {
    return follow_job(call, history_scan(history_of(call), scan, completion_of(call)), next);
}

int call_find_newest(Call *call, size_t n, CallStep *next) {
    return follow_job(
        call, history_find_newest(history_of(call), n, &call->ids, completion_of(call)), next);
}

int call_load(Call *call, Needs *needs, CallStep *next) {
    return follow_job(call, history_load(history_of(call), needs, &call->hold, completion_of(call)),
                      next);
}

int call_load_ids(Call *call, const Ids *ids, unsigned links, CallStep *next) {
    Needs needs = {.links = links};
    ids_add_all(&needs.ids, ids);
    return call_load(call, &needs, next);
}

int call_change(Call *call, const Bulk *bulk, CallStep *next) {
    return follow_job(call, history_change(history_of(call), bulk, completion_of(call)), next);
}

int call_sum_usage(Call *call, UsageQuery *query, CallStep *next) {
    return follow_job(call, history_sum_usage(history_of(call), query, completion_of(call)), next);
}

int call_read_selector(Call *call, SelectFor purpose) {
    return selector_init(&call->selector, call->core, &call->caller, &call->request, purpose,
                         &call->error);
}

static Depth depth_to_match(const void *call, const Span *span) {
    return selector_depth_to_match(&((const Call *)call)->selector, span);
}

bool call_add_matches(void *userdata, const Span *span) {
    Call *call = userdata;
    selector_add_matches(&call->selector, span, &call->ids);
    return call_goes_on(call);
}

static int check_after_selection(Call *call) {
    if (call->ids.failed)
        out_of_memory();
    return call_check_named(call, call->after_census);
}

int call_select(Call *call, const Scan *scan, CallStep *next) {
    Scan whole = selector_scan(&call->selector);
    whole.depth = scan && scan->depth ? scan->depth : depth_to_match;
    whole.visit = scan ? scan->visit : call_add_matches;
    call->after_census = next;
    return call_scan(call, &whole, check_after_selection);
}

static bool counts_cleaned(const Call *call) {
    return (call->method->flags & METHOD_COUNTS_CLEANED) && !call->selector.has_filters;
}

static int conclude_census(Call *call) {
    const Census *census = &call->census;
    _cleanup_ids_ Ids given = {0};
    dict_get_ids(&call->request, "ids", &given);
    int r = census_check(census, call->core, &call->selector, &given, &call->ids, &call->error);
    if (r < 0)
        return r;

    uint64_t cleaned =
        counts_cleaned(call) ? ids_count(&census->open) - ids_count(&census->remembered) : 0;
    if (cleaned > 0 && cleaned == ids_count(&call->selector.ids))
        return error_set(&call->error, ERROR_NO_SUCH_TASK,
                         "all %" PRIu64 " of these tasks have been cleaned away", cleaned);
    if (cleaned > 0)
        dict_add_uint(&call->reply, "cleaned", cleaned);
    return call->after_census(call);
}

static Depth depth_for_census(_unused_ const void *call, const Span *span) {
    return census_depth(span);
}

static bool add_to_census(void *userdata, const Span *span) {
    Call *call = userdata;
    census_add(&call->census, &call->selector, span);
    return call_goes_on(call);
}

int call_check_named(Call *call, CallStep *next) {
    _cleanup_ids_ Ids given = {0};
    dict_get_ids(&call->request, "ids", &given);
    census_init(&call->census, &call->selector, &given, &call->ids, counts_cleaned(call));
    if (call->census.open.n == 0)
        return next(call);
    call->after_census = next;
    return call_scan(
        call, &(Scan){.ids = &call->census.open, .depth = depth_for_census, .visit = add_to_census},
        conclude_census);
}

typedef struct OwnTask {
    int (*use)(Call *call, const Task *task);
    int result;
} OwnTask;

static Depth depth_of_tasks(_unused_ const void *call, _unused_ const Span *span) {
    return DEPTH_TASKS;
}

static bool use_task(void *userdata, const Span *span) {
    Call *call = userdata;
    OwnTask *own = call->state;
    const Task *task = batch_task(span->batch, span->range.first);
    if (task->forgotten || !call->peer)
        return false;
    own->result = batch_is_open_to(span->batch, &call->caller)
                      ? own->use(call, task)
                      : error_set(&call->error, ERROR_ACCESS_DENIED,
                                  "task %" PRIu64 " belongs to another user", span->range.first);
    return false;
}

static int conclude_use(Call *call) {
    return ((OwnTask *)call->state)->result;
}

int call_use_own_task(Call *call, int (*use)(Call *call, const Task *task)) {
    TaskId id = dict_get_uint(&call->request, "id", 0);
    if (id == 0)
        return error_set(&call->error, ERROR_INVALID, "the request has no 'id'");
    OwnTask *own = call_new_state(call, sizeof(OwnTask), NULL);
    *own = (OwnTask){use, core_no_such_task(call->core, id, &call->error)};
    ids_add(&call->ids, id);
    return call_scan(call, &(Scan){.ids = &call->ids, .depth = depth_of_tasks, .visit = use_task},
                     conclude_use);
}
