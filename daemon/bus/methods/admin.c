/* The methods about the scheduler as a whole. */

#include "daemon/bus/methods/methods.h"
#include "protocol/revision.h"

static void add_quotas(const Owner *owner, Dict *reply) {
    _cleanup_dict_ Dict quotas = {0};
    for (Quota quota = 0; quota < QUOTA_COUNT; quota++) {
        _cleanup_dict_ Dict item = {0};
        dict_add_uint(&item, "used",
                      quota == QUOTA_TASKS ? owner->n_unfinished : owner->ledger.used[quota]);
        dict_add_uint(&item, "limit", owner->ledger.limit[quota]);
        dict_add_dict(&quotas, quota_key(quota), &item);
    }
    dict_add_dict(reply, "quotas", &quotas);
}

int method_info(Call *call) {
    const ServerConfig *with = &call->server->with;
    Dict *reply = &call->reply;
    dict_add_int(reply, "pid", getpid());
    dict_add_text(reply, "version", CGSCHED_VERSION);
    dict_add_int(reply, "revision", DAEMON_REVISION);
    dict_add_bool(reply, "shared", with->shared);
    dict_add_bool(reply, "drained", call->core->drained);
    dict_add_uint(reply, "unfinished", core_n_unfinished(call->core));
    dict_add_uint(reply, "submits_in_memory", call->core->batches.n);
    dict_add_uint(reply, "result_bytes", core_result_bytes(call->core));
    dict_add_string(reply, "data_dir", data_folder(with->data));
    if (call->caller.attempt)
        dict_add_uint(reply, "task", call->caller.attempt->id);
    add_quotas(call->peer->owner, reply);
    with->host.describe(with->host.userdata, reply);
    return CALL_DONE;
}

/* Leaves out what is allocated to prefetched starts only until the keeper has given them back. */
static uint64_t amount_used(const Core *core, Resource resource) {
    uint64_t used = core->load.amounts.of[resource];
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        if (attempt_is_recalled(attempt))
            used -= attempt->allocated.of[resource];
    return used;
}

static void add_amounts(const Core *core, Resource resource, Dict *out) {
    uint64_t total = core->machine.total.of[resource], used = amount_used(core, resource);
    if (resource == RESOURCE_CPUS) {
        dict_add_double(out, "total", (double)total / MILLI);
        dict_add_double(out, "used", (double)used / MILLI);
    } else {
        dict_add_uint(out, "total", total);
        dict_add_uint(out, "used", used);
    }
}

static void add_gpus(const Core *core, const Gpus *devices, Dict *reply) {
    _cleanup_dict_ Dict gpus = {0};
    for (size_t i = 0; i < core->machine.n_gpus; i++) {
        const Gpu *gpu = &core->machine.gpus[i];
        _cleanup_dict_ Dict item = {0};
        dict_add_text(&item, "uuid", gpu->uuid);
        dict_add_text(&item, "name", gpus_get(devices, i)->name);
        dict_add_double(&item, "total", 1);
        dict_add_double(&item, "used", (double)core->load.gpus[i] / MILLI);
        if (gpu->memory > 0)
            dict_add_uint(&item, "memory", gpu->memory);
        dict_add_bool(&item, "foreign", gpu->foreign);
        dict_push(&gpus, &item);
    }
    dict_add_array(reply, "gpus", &gpus);
}

int method_resources(Call *call) {
    const Core *core = call->core;
    _cleanup_dict_ Dict cpus = {0}, memory = {0};
    add_amounts(core, RESOURCE_CPUS, &cpus);
    add_amounts(core, RESOURCE_MEMORY, &memory);
    dict_add_dict(&call->reply, "cpus", &cpus);
    dict_add_dict(&call->reply, "memory", &memory);
    add_gpus(core, call->server->with.gpus, &call->reply);

    for (unsigned i = 0; core->machine.counted[i]; i++) {
        _cleanup_dict_ Dict item = {0};
        dict_add_text(&item, "name", core->machine.counted[i]);
        add_amounts(core, RESOURCE_COUNTED + i, &item);
        dict_push(&call->items, &item);
    }
    dict_add_array(&call->reply, "resources", &call->items);
    return CALL_DONE;
}

int method_configure(Call *call) {
    const Host *host = &call->server->with.host;
    return host->configure(host->userdata, &call->request, &call->error);
}

int method_drain(Call *call) {
    core_set_drained(call->core, true);
    return CALL_DONE;
}

int method_undrain(Call *call) {
    core_set_drained(call->core, false);
    return CALL_DONE;
}

int method_stop(Call *call) {
    uint64_t n_running = 0;
    LIST_FOREACH (attempt, &call->core->attempts, Attempt, link)
        n_running += !attempt->prefetched;
    dict_add_uint(&call->reply, "running", n_running);
    call->server->closing = true;
    return CALL_DONE;
}
