/* The methods that change a selection of tasks, and answer with those that they changed. */

#include "daemon/bus/methods/methods.h"
#include "daemon/bus/warnings.h"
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

static int set_paused(Call *call, bool paused) {
    _cleanup_ids_ Ids changed = {0};
    int r = call_select(call, SELECT_TO_CHANGE, true, &call->ids);
    if (r < 0)
        return r;
    core_set_paused(call->core, &call->ids, paused, &changed);
    return reply_ids(call, &changed);
}

int method_pause(Call *call) {
    return set_paused(call, true);
}

int method_resume(Call *call) {
    return set_paused(call, false);
}

/* Changes the options of call->ids as the request says, if it says anything. */
static int apply_changes(Call *call, Ids *changed) {
    _cleanup_dict_ Dict changes = {0};
    int r = changes_from_request(&call->request, &changes, &call->error);
    if (r < 0 || changes.bytes.size == 0)
        return r;
    r = core_set_check(call->core, &call->ids, &changes, &call->error);
    if (r < 0)
        return r;
    warnings_for_changes(call, &changes, call->method->run == method_retry);
    core_set(call->core, &call->ids, &changes, changed);
    core_settle(call->core);
    return 0;
}

int method_retry(Call *call) {
    if (call_is_repeat(call))
        return CALL_DONE;

    _cleanup_ids_ Ids changed = {0}, revived = {0};
    int r;
    if ((r = call_select(call, SELECT_TO_CHANGE, false, &call->ids)) < 0 ||
        (r = core_retry_check(call->core, &call->ids, &call->error)) < 0 ||
        (r = store_check_room(call->server->with.store, 0, &call->error)) < 0 ||
        (r = apply_changes(call, &changed)) < 0)
        return r;
    core_retry(call->core, &call->ids, dict_get_bool(&call->request, "hold"), &revived);
    reply_ids(call, &revived);
    call_record_reply(call);
    return CALL_DONE;
}

/* A task that has ended is changed only if it is named, as for a retry that is to follow. */
int method_set(Call *call) {
    _cleanup_ids_ Ids changed = {0};
    if (dict_get_dict(&call->request, "changes").bytes.size == 0)
        return error_set(&call->error, ERROR_INVALID, "there is nothing to set");
    int r = call_select(call, SELECT_TO_CHANGE, !dict_has(&call->request, "ids"), &call->ids);
    if (r >= 0)
        r = apply_changes(call, &changed);
    return r < 0 ? r : reply_ids(call, &changed);
}

int method_signal(Call *call) {
    _cleanup_ids_ Ids changed = {0};
    if (!dict_has(&call->request, "signal"))
        return error_set(&call->error, ERROR_INVALID, "the request has no 'signal'");
    int r = call_select(call, SELECT_TO_CHANGE, true, &call->ids);
    if (r < 0)
        return r;
    core_signal(call->core, &call->ids, (int)dict_get_int(&call->request, "signal", 0),
                dict_get_bool(&call->request, "main"), &changed);
    return reply_ids(call, &changed);
}

int method_keep(Call *call) {
    _cleanup_ids_ Ids changed = {0};
    int r = call_select(call, SELECT_TO_CHANGE, false, &call->ids);
    if (r < 0)
        return r;
    core_keep(call->core, &call->ids, !dict_get_bool(&call->request, "release"), &changed);
    return reply_ids(call, &changed);
}

int method_clean(Call *call) {
    _cleanup_ids_ Ids changed = {0}, spared = {0};
    int r = call_select(call, SELECT_TO_CHANGE, false, &call->ids);
    if (r < 0)
        return r;
    core_clean(call->core, &call->ids, &changed, &spared);
    dict_add_ids(&call->reply, "spared", &spared);
    return reply_ids(call, &changed);
}

static void on_evicted(void *userdata, const Ids *evicted, const Ids *spared) {
    Call *call = userdata;
    if (!call_take_back(call))
        return;
    dict_add_ids(&call->reply, "spared", spared);
    call_proceed(call, reply_ids(call, evicted));
}

int method_evict(Call *call) {
    int r = call_select(call, SELECT_TO_CHANGE, false, &call->ids);
    if (r < 0)
        return r;
    call->lent = true;
    data_evict(call->server->with.data, &call->ids, on_evicted, call);
    return CALL_PENDING;
}
