/* The methods about the scheduler as a whole. */

#include "daemon/bus/audit.h"
#include "daemon/bus/methods/gpus.h"
#include "daemon/bus/methods/methods.h"
#include "daemon/core/drains.h"
#include "protocol/revision.h"

static void add_quotas(const Ledger *ledger, Dict *reply) {
    _cleanup_dict_ Dict quotas = {0};
    for (Quota quota = 0; quota < QUOTA_COUNT; quota++) {
        _cleanup_dict_ Dict item = {0};
        dict_add_uint(&item, "used", ledger->used[quota]);
        dict_add_uint(&item, "limit", ledger->limit[quota]);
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
    if (call->core->drain_reason && *call->core->drain_reason)
        dict_add_text(reply, "drain_reason", call->core->drain_reason);
    dict_add_uint(reply, "unfinished", core_n_unfinished(call->core));
    dict_add_uint(reply, "submits_in_memory", call->core->batches.n);
    dict_add_uint(reply, "result_bytes", core_result_bytes(call->core));
    dict_add_string(reply, "data_dir", data_folder(with->data));
    if (call->caller.attempt)
        dict_add_uint(reply, "task", call->caller.attempt->id);
    add_quotas(&call->peer->owner->ledger, reply);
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

static int reply_resources(Call *call) {
    const Core *core = call->core;
    _cleanup_dict_ Dict cpus = {0}, memory = {0};
    add_amounts(core, RESOURCE_CPUS, &cpus);
    add_amounts(core, RESOURCE_MEMORY, &memory);
    dict_add_dict(&call->reply, "cpus", &cpus);
    dict_add_dict(&call->reply, "memory", &memory);
    gpus_describe(call, &call->reply);

    for (unsigned i = 0; core->machine.counted[i]; i++) {
        _cleanup_dict_ Dict item = {0};
        dict_add_text(&item, "name", core->machine.counted[i]);
        add_amounts(core, RESOURCE_COUNTED + i, &item);
        dict_push(&call->items, &item);
    }
    dict_add_array(&call->reply, "resources", &call->items);
    bookings_describe(core, &call->reply);
    return CALL_DONE;
}

int method_resources(Call *call) {
    GpuWatch *watch = call->server->with.gpu_watch;
    if (watch && gpu_watch_refresh(watch, call_resume, call))
        return call_suspend(call, reply_resources);
    return reply_resources(call);
}

int method_configure(Call *call) {
    const Host *host = &call->server->with.host;
    _cleanup_buffer_ Buffer flags = {0};
    DICT_FOREACH (entry, &call->request)
        buffer_printf(&flags, " --%s", entry.key);
    int r = host->configure(host->userdata, &call->request, &call->error);
    if (r >= 0 && flags.size > 0 && call->server->with.shared)
        audit_log(call, "start%s", buffer_string(&flags));
    return r;
}

/* By its number, its name or its UUID. */
static int find_gpu(Call *call, const char *text, size_t *ret) {
    const Machine *machine = &call->core->machine;
    int64_t number = -1;
    bool is_number = parse_integer(text, &number, NULL) >= 0;
    size_t n_found = 0;
    for (size_t i = 0; i < machine->n_gpus; i++)
        if (is_number ? (int64_t)i == number
                      : streq(machine->gpus[i].uuid, text) ||
                            streq_or_null(gpus_get(call->server->with.gpus, i)->name, text)) {
            *ret = i;
            n_found++;
        }
    if (n_found == 1)
        return 0;
    return error_set(&call->error, ERROR_INVALID,
                     "%s GPU '%s'\nsee their numbers: cgsched resources",
                     n_found == 0 ? "there is no" : "there is more than one", text);
}

static void add_tasks_on(const Core *core, size_t gpu, Dict *reply) {
    _cleanup_ids_ Ids ids = {0};
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        if (attempt->gpu_mask >> gpu & 1)
            ids_add(&ids, attempt->id);
    ids_normalize(&ids);
    dict_add_ids(reply, "running", &ids);
}

/* `reason` is NULL to undrain. */
static int set_drained(Call *call, const char *reason) {
    Core *core = call->core;
    const char *gpu = dict_get_string(&call->request, "gpu");
    const char *name = dict_get_string(&call->request, "queue");
    Queue *queue = name ? core_find_queue(core, name) : NULL;
    size_t index = 0;
    if (gpu && name)
        return error_set(&call->error, ERROR_INVALID, "give --gpu or --queue, not both");
    if (name && !queue)
        return error_set(&call->error, ERROR_INVALID,
                         "there is no queue '%s'\nsee which there are: cgsched queues", name);
    if (gpu && find_gpu(call, gpu, &index) < 0)
        return -ERROR_INVALID;

    if (gpu) {
        core_drain_gpu(core, core->machine.gpus[index].uuid, reason);
        add_tasks_on(core, index, &call->reply);
    } else if (queue)
        core_drain_queue(core, queue, reason);
    else
        core_drain(core, reason);
    audit_log(call, "%s%s%s%s%s", reason ? "drain" : "undrain", gpu ? " GPU " : name ? " queue " : "",
              gpu ?: name ?: "", reason && *reason ? ": " : "", reason ?: "");
    return CALL_DONE;
}

int method_drain(Call *call) {
    return set_drained(call, dict_get_string(&call->request, "reason") ?: "");
}

int method_undrain(Call *call) {
    return set_drained(call, NULL);
}

static void clear_settings(Call *call) {
    settings_clear(call->state);
}

/* On a thread, as it looks up users and groups. */
static int read_settings(Call *call) {
    int r = settings_load(call->state, call->server->with.host.settings_path, &call->error);
    if (r < 0)
        error_prefix(&call->error, "the settings stay as they were: ");
    return r;
}

static int apply_settings(Call *call) {
    const Host *host = &call->server->with.host;
    int r = host->reload(host->userdata, call->state, &call->error);
    if (r < 0)
        return r;
    dict_add_string(&call->reply, "settings", host->settings_path);
    dict_add_list(&call->reply, "warnings", string_list_of(&call->server->with.settings->warnings));
    LIST_FOREACH (peer, &call->server->peers, Peer, link)
        peer_review_rights(peer);
    audit_log(call, "reload");
    return CALL_DONE;
}

int method_reload(Call *call) {
    call_new_state(call, sizeof(Settings), clear_settings);
    return call_on_thread(call, read_settings, apply_settings);
}

int method_stop(Call *call) {
    uint64_t n_running = 0;
    LIST_FOREACH (attempt, &call->core->attempts, Attempt, link)
        n_running += !attempt->prefetched;
    dict_add_uint(&call->reply, "running", n_running);
    if (call->server->with.shared)
        audit_log(call, "stop");
    call->server->closing = true;
    return CALL_DONE;
}
