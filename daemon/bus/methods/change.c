/* The methods that change a selection of tasks, and answer with those that they changed. */

#include <signal.h>

#include "daemon/bus/audit.h"
#include "daemon/bus/methods/methods.h"
#include "daemon/bus/warnings.h"
#include "daemon/core/downstream.h"
#include "daemon/core/steer.h"

int changes_from_request(const Dict *request, Dict *changes, Error *error) {
    static const OptionSet mutable = {.groups = OPTIONS_MUTABLE};
    Dict raw = dict_get_dict(request, "changes");
    return options_normalize(&mutable, &raw, NULL, changes, error);
}

static int reply_ids(Call *call, const Ids *ids) {
    dict_add_ids(&call->reply, "ids", ids);
    return CALL_DONE;
}

/* The tasks that the slices of a change have changed, and left as they were. */
typedef struct Changed {
    Ids ids, spared;
    Dict options; /* what a set changes */
} Changed;

static void changed_clear(Call *call) {
    Changed *changed = call->state;
    ids_clear(&changed->ids);
    ids_clear(&changed->spared);
    dict_clear(&changed->options);
}

static int reply_changed(Call *call) {
    Changed *changed = call->state;
    ids_normalize(&changed->ids);
    ids_normalize(&changed->spared);
    if (call->method->run == method_clean)
        dict_add_ids(&call->reply, "spared", &changed->spared);
    return reply_ids(call, &changed->ids);
}

static void audit_change(Call *call, const Ids *ids) {
    CallStep *method = call->method->run;
    if (method == method_pause)
        audit_tasks(call, ids, (AuditEntry){"pause", .hold = HOLD_SET});
    else if (method == method_resume)
        audit_tasks(call, ids, (AuditEntry){"resume", .hold = HOLD_LIFTED});
    else if (method != method_clean)
        audit_tasks(call, ids, (AuditEntry){.action = method == method_keep ? "keep" : "signal"});
    core_settle(call->core);
}

static SignalTarget signal_target_of(const Dict *request) {
    return signal_target_from_name(dict_get_string(request, "signal-to"),
                                   dict_get_bool(request, "main") ? SIGNAL_TO_MAIN : SIGNAL_TO_ALL);
}

/* Applies the method's change to those of a slice that still match. */
static void change_slice(void *userdata, const Ids *slice, _unused_ bool is_last) {
    Call *call = userdata;
    Changed *changed = call->state;
    CallStep *method = call->method->run;
    const Dict *request = &call->request;
    _cleanup_ids_ Ids ids = {0}, done = {0}, spared = {0};
    core_select(call->core, &call->selector, slice, &ids);
    if (method == method_clean)
        core_clean(call->core, &ids, &done, &spared);
    else if (method == method_keep)
        core_keep(call->core, &ids, !dict_get_bool(request, "release"), &done);
    else if (method == method_signal)
        core_signal(call->core, &ids, (int)dict_get_int(request, "signal", 0),
                    signal_target_of(request), &done);
    else
        core_set_paused(call->core, &ids, method == method_pause, &done);
    /* An administrator's pause of a task that its owner has paused still locks it. */
    audit_change(call, method == method_pause ? &ids : &done);
    ids_add_all(&changed->ids, &done);
    ids_add_all(&changed->spared, &spared);
}

static int change_in_slices(Call *call, Bulk bulk) {
    call_new_state(call, sizeof(Changed), changed_clear);
    bulk.ids = &call->ids;
    bulk.change = change_slice;
    return call_change(call, &bulk, reply_changed);
}

int select_to_change(Call *call, bool only_unfinished, CallStep *next) {
    int r = call_read_selector(call, SELECT_TO_CHANGE);
    if (r >= 0 && only_unfinished)
        selector_only_unfinished(&call->selector);
    return r ?: call_select(call, NULL, next);
}

/* A pause goes from the back of the queue and a resume from its front, so that meanwhile tasks
 * start in their usual order. */
static int change_unfinished(Call *call) {
    return change_in_slices(call, (Bulk){.reverse = call->method->run == method_pause});
}

int method_pause(Call *call) {
    return select_to_change(call, true, change_unfinished);
}

static int resume_selected(Call *call) {
    return oversight_check_resume(call->core, &call->caller, &call->ids, &call->error)
               ?: change_unfinished(call);
}

int method_resume(Call *call) {
    return select_to_change(call, true, resume_selected);
}

/* Reads the changes that the request makes to the options of call->ids, if any, and checks them. */
static int check_changes(Call *call, Dict *changes) {
    int r = changes_from_request(&call->request, changes, &call->error);
    if (r < 0 || changes->bytes.size == 0)
        return r;
    r = core_set_check(call->core, &call->ids, changes, NULL, &call->error);
    if (r >= 0 && call->method->run == method_set)
        r = oversight_check_set(call->core, &call->caller, &call->ids, changes, &call->error);
    if (r >= 0)
        warnings_for_changes(call, changes, call->method->run == method_retry);
    return r;
}

/* Narrows call->ids to those that still match, now that they are loaded. */
static void match_again(Call *call) {
    _cleanup_ids_ Ids selected = TAKE(call->ids, (Ids){0});
    core_select(call->core, &call->selector, &selected, &call->ids);
}

/* `all` has the tasks that the request names. With "downstream", it and `found` gain those that
 * follow from them. */
static int add_downstream(Call *call, Ids *all, Ids *found) {
    _cleanup_ids_ Ids spared = {0};
    if (!dict_get_bool(&call->request, "downstream"))
        return 0;
    int r =
        downstream_find(call->core, &call->ids, found, &spared, &call->error)
            ?: oversight_check_retry(call->core, &call->caller, found, &(Dict){0}, &call->error);
    if (r < 0)
        return r;
    dict_add_ids(&call->reply, "spared", &spared);
    ids_add_all(all, found);
    ids_normalize(all);
    return core_retry_check(call->core, all, &call->error);
}

/* A retry is not cut into slices: after a crash, one that is repeated must not run a task twice. */
static int retry_loaded(Call *call) {
    if (call_is_repeat(call))
        return CALL_DONE;
    _cleanup_ids_ Ids all = {0}, downstream = {0}, changed = {0}, revived = {0};
    _cleanup_dict_ Dict changes = {0};
    match_again(call);
    int r;
    if ((r = core_retry_check(call->core, &call->ids, &call->error)) < 0 ||
        (r = store_check_room(call->server->with.store, 0, &call->error)) < 0 ||
        (r = check_changes(call, &changes)) < 0 ||
        (r = oversight_check_retry(call->core, &call->caller, &call->ids, &changes, &call->error)) <
            0)
        return r;
    ids_add_all(&all, &call->ids);
    if ((r = add_downstream(call, &all, &downstream)) < 0)
        return r;
    if (changes.bytes.size > 0)
        core_set(call->core, &call->ids, &changes, NULL, &changed);
    oversight_limit_retried(call->core, &all);
    audit_tasks(call, &call->ids, (AuditEntry){"retry", .changes = &changes});
    audit_tasks(call, &downstream, (AuditEntry){.action = "retry"});
    core_settle(call->core);
    core_retry(call->core, &all, dict_get_bool(&call->request, "hold"), &revived);
    reply_ids(call, &revived);
    call_record_reply(call);
    return CALL_DONE;
}

static int load_to_retry(Call *call) {
    bool downstream = dict_get_bool(&call->request, "downstream");
    return call_load_ids(call, &call->ids,
                         LINK_REVIVABLE | (downstream ? LINK_DEPENDENT | LINK_DOWNSTREAM : 0),
                         retry_loaded);
}

int method_retry(Call *call) {
    return call_is_repeat(call) ? CALL_DONE : select_to_change(call, false, load_to_retry);
}

/* The whole selection passed the check. But a task may have started since, and then keeps the
 * options that a running task cannot change. */
static void set_slice(void *userdata, const Ids *slice, _unused_ bool is_last) {
    Call *call = userdata;
    Changed *changed = call->state;
    _cleanup_ids_ Ids ids = {0};
    core_select(call->core, &call->selector, slice, &ids);
    if (core_set_check(call->core, &ids, &changed->options, NULL, NULL) < 0) {
        _cleanup_ids_ Ids matches = TAKE(ids, (Ids){0});
        TASK_FOREACH (task, call->core, &matches)
            if (!task->attempt)
                ids_add(&ids, task_id(task));
        if (core_set_check(call->core, &ids, &changed->options, NULL, NULL) == -ERROR_LIMIT)
            return; /* other requests have used up the owner's quota meanwhile */
    }
    core_set(call->core, &ids, &changed->options, NULL, &changed->ids);
    audit_tasks(call, &ids, (AuditEntry){"set", .changes = &changed->options});
    core_settle(call->core);
}

static int set_loaded(Call *call) {
    Changed *changed = call_new_state(call, sizeof(Changed), changed_clear);
    return check_changes(call, &changed->options)
               ?: call_change(call, &(Bulk){.ids = &call->ids, .change = set_slice}, reply_changed);
}

static int load_to_set(Call *call) {
    return call_load_ids(call, &call->ids, 0, set_loaded);
}

/* A task that has ended is changed only if it is named, as for a retry that is to follow. */
int method_set(Call *call) {
    if (dict_get_dict(&call->request, "changes").bytes.size == 0)
        return error_set(&call->error, ERROR_INVALID, "there is nothing to set");
    return select_to_change(call, !dict_has(&call->request, "ids"), load_to_set);
}

int method_signal(Call *call) {
    if (!dict_has(&call->request, "signal"))
        return error_set(&call->error, ERROR_INVALID, "the request has no 'signal'");
    if (dict_get_int(&call->request, "signal", 0) >= NSIG)
        return error_set(&call->error, ERROR_INVALID, "signal: a time after '@' is for a submit");
    return select_to_change(call, true, change_unfinished);
}

static int keep_selected(Call *call) {
    return change_in_slices(call, (Bulk){.loads = true});
}

int method_keep(Call *call) {
    return select_to_change(call, false, keep_selected);
}

static int clean_selected(Call *call) {
    audit_log_selection(call, "clean");
    return change_in_slices(call, (Bulk){BULK_CLEAN});
}

int method_clean(Call *call) {
    return select_to_change(call, false, clean_selected);
}

static void on_evicted(void *userdata, const Ids *evicted, const Ids *spared) {
    Call *call = userdata;
    if (!call_take_back(call))
        return;
    dict_add_ids(&call->reply, "spared", spared);
    call_proceed(call, reply_ids(call, evicted));
}

static int evict_loaded(Call *call) {
    audit_log_selection(call, "evict");
    call->lent++;
    data_evict(call->server->with.data, &call->ids, on_evicted, call);
    return CALL_PENDING;
}

static int load_to_evict(Call *call) {
    return call_load_ids(call, &call->ids, 0, evict_loaded);
}

int method_evict(Call *call) {
    return select_to_change(call, false, load_to_evict);
}
