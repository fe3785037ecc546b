/* The methods that stop, reset and list actors. Starting one, and calling it, are submits. */

#include "daemon/core/actor.h"
#include "daemon/bus/audit.h"
#include "daemon/bus/methods/methods.h"
#include "daemon/query/record.h"

static int find_actor(Call *call, Actor **ret) {
    const char *name = dict_get_string(&call->request, "actor");
    uid_t self = call->caller.credentials.uid;
    uid_t uid = (uid_t)dict_get_uint(&call->request, "owner", self);
    if (uid != self && !call->caller.is_admin)
        return error_set(&call->error, ERROR_ACCESS_DENIED,
                         "only an administrator can change other users' actors");
    *ret = name ? core_find_actor(call->core, uid, name) : NULL;
    if (!*ret)
        return error_set(&call->error, ERROR_NO_SUCH_TASK,
                         "you have no actor named '%s'\nsee which there are: cgsched actor list",
                         name ? name : "");
    return 0;
}

int method_stop_actor(Call *call) {
    _cleanup_vector_ CancelTable table = {0};
    Actor *actor;
    Cancel cancel;
    int r;
    if ((r = find_actor(call, &actor)) < 0 ||
        (r = cancel_from_request(call, &call->request, &cancel)) < 0)
        return r;
    cancel.releases_workers = true;

    /* Cancel the workers before the calls. Cancelling a running call resets its worker, which would
     * then get a reset's grace instead of this one. */
    ids_add_range(&call->ids, actor->pool->first, batch_last(actor->pool));
    core_actor_calls(call->core, actor, &call->ids);
    audit_cancel(call, &call->ids, &cancel);
    core_cancel(call->core, &call->ids, &cancel, &table);
    return cancel_reply(call, &table);
}

int method_reset_actor(Call *call) {
    Actor *actor;
    int r = find_actor(call, &actor);
    if (r < 0)
        return r;
    const Batch *pool = actor->pool;
    int64_t only = dict_get_int(&call->request, "worker", -1);
    if (only >= pool->n_tasks)
        return error_set(&call->error, ERROR_INVALID,
                         "actor '%s' has no worker %" PRId64 ": they are 0 to %" PRIu32,
                         actor->name, only, pool->n_tasks - 1);

    _cleanup_vector_ CancelTable table = {0};
    _cleanup_ids_ Ids workers = {0};
    actor_list_workers(call->core, actor, &workers);
    TASK_FOREACH (task, call->core, &workers) {
        if (!task->attempt || (only >= 0 && task != &pool->tasks[only]))
            continue;
        VECTOR_PUSH(&table, (CancelRow){{task_id(task), task_id(task)}, task->state});
        const Ids one = {.ranges = &(IdRange){task_id(task), task_id(task)}, .n = 1};
        if ((r = oversight_check_resume(call->core, &call->caller, &one, &call->error)) < 0)
            return r;
        audit_tasks(call, &one, (AuditEntry){.action = "reset"});
        core_worker_reset(call->core, task->attempt);
    }
    return cancel_reply(call, &table);
}

static void describe_actor(const Call *call, const Actor *actor, Dict *out) {
    static const char keys[] = "worker\0id\0state\0pid\0attempt\0message";
    RecordFields fields = record_fields((StringList){keys, sizeof(keys)});
    fields.reader = &call->caller;
    _cleanup_dict_ Dict workers = {0};
    _cleanup_ids_ Ids calls = {0};
    uint64_t n_busy = 0;

    _cleanup_ids_ Ids ids = {0};
    actor_list_workers(call->core, actor, &ids);
    TASK_FOREACH (task, call->core, &ids) {
        _cleanup_dict_ Dict worker = {0};
        record_build(call->core, call->server->with.runner, task, &fields, &worker);
        if (task->attempt && task->attempt->partner) {
            dict_add_uint(&worker, "call", task->attempt->partner->id);
            n_busy++;
        }
        dict_push(&workers, &worker);
    }

    core_actor_calls(call->core, actor, &calls);
    dict_add_text(out, "name", actor->name);
    dict_add_uint(out, "uid", actor->pool->owner->uid);
    dict_add_text(out, "protocol", protocol_names[actor->protocol]);
    dict_add_uint(out, "replicas", ids_count(&ids));
    if (actor->on_demand)
        dict_add_bool(out, "pool", true);
    dict_add_uint(out, "min_replicas", actor->min_replicas);
    dict_add_uint(out, "queued", ids_count(&calls) - n_busy);
    dict_add_array(out, "workers", &workers);
}

int method_list_actors(Call *call) {
    LIST_FOREACH (actor, &call->core->actors, Actor, link) {
        _cleanup_dict_ Dict item = {0};
        describe_actor(call, actor, &item);
        dict_push(&call->items, &item);
    }
    dict_add_array(&call->reply, "actors", &call->items);
    return CALL_DONE;
}
