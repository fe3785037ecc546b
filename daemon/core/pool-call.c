#include "daemon/core/pool-call.h"

#include "base/text.h"
#include "daemon/core/actor-lookup.h"
#include "daemon/sched/caps.h"

/* A warm worker takes these from the call that it is started for, and keeps them. */
static const char *const kept_keys[] = {"cpus", "mem", "pids", "queue", "env", "cwd", NULL};
/* Every worker takes these from its pool. */
static const char *const command_keys[] = {"argv",  "shell",      "bash",        "cwd",
                                           "umask", "unbuffered", "inheritance", NULL};

static void add_missing(const Dict *from, const char *const *keys, Dict *options) {
    DictEntry entry;
    for (const char *const *key = keys; *key; key++)
        if (!dict_has(options, *key) && dict_find(from, *key, &entry))
            dict_add(options, &entry);
}

/* The call's variables come last, and so override the pool's. */
static void add_command(const Spec *pool, Dict *options) {
    add_missing(&pool->options, command_keys, options);
    if (pool->env.size == 0)
        return;
    _cleanup_buffer_ Buffer env = {0};
    const StringList own = dict_get_list(options, "env");
    buffer_append(&env, pool->env.data, pool->env.size);
    buffer_append(&env, own.data ?: "", own.size);
    must(buffer_status(&env));
    dict_remove(options, "env");
    dict_add_list(options, "env", string_list_of(&env));
}

static const char *find_unshared(const Dict *options, const Queue *queue) {
    DICT_FOREACH (entry, options) {
        const SpecOption *option = spec_option(entry.key);
        if (option && (option->flags & SPEC_NO_CALL) && text_index(kept_keys, entry.key) < 0 &&
            dict_is_set(options, entry.key))
            return option->key;
    }
    return queue && queue->rules->preempt_mode != PREEMPT_NEVER ? "queue" : NULL;
}

const char *pool_call_find_unshared(const Spec *call) {
    return find_unshared(&call->options, call->queue);
}

/* The caps of groups and queues are sums of what is reserved, and a worker between two calls
 * reserves nothing. One that went on computing would escape them. */
static bool could_escape_caps(const Core *core, Owner *owner, Queue *queue) {
    if (!core->policy.rules.shared || !queue)
        return false;
    CAP_FOREACH (cap, owner, queue)
        if (cap->kind != CAP_USER && cap->has_limit)
            return true;
    return false;
}

static void make_command(const Spec *pool, Dict *options) {
    _cleanup_dict_ Dict input = {0};
    DictEntry payload = {.value = ""};
    dict_find(options, "payload", &payload);
    dict_add_bytes(&input, "stdin-data", payload.value, payload.size);
    dict_remove(options, "payload");
    dict_update(options, &input);
    add_command(pool, options);
}

int call_settle(const Core *core, Owner *owner, const Dict *record, Dict *options,
                StringList *environment, Error *error) {
    static const char *const refused[] = {"argv",       "shell",      "bash", "worker",
                                          "stdin-data", "stdin-file", NULL};
    const char *name = dict_get_string(options, "actor");
    const Actor *actor =
        name && !dict_has(options, "replicas") ? core_find_actor(core, owner->uid, name) : NULL;
    if (!actor || actor->protocol != PROTOCOL_TASK)
        return 0;
    dict_add_string(options, "protocol", protocol_names[PROTOCOL_TASK]);
    if (!actor->on_demand)
        return 0;

    for (const char *const *key = refused; *key; key++)
        if (dict_has(options, *key))
            return error_set(error, ERROR_INVALID,
                             "a call to a worker pool cannot have the option '%s'", *key);
    dict_add_bool(options, "pool", true);

    Queue *queue = core_find_queue(core, dict_get_string(options, "queue") ?: DEFAULT_QUEUE);
    bool is_warm = streq(dict_get_string(options, "on") ?: "local", "local") &&
                   !find_unshared(options, queue) && !could_escape_caps(core, owner, queue);
    if (dict_has(record, "rows") &&
        (!is_warm || dict_has(options, "env") || dict_has(options, "cwd")))
        return error_set(error, ERROR_INVALID,
                         "each of these calls needs a worker of its own, so they cannot be rows of "
                         "one submit\nsubmit them one by one, each with a payload");
    if (dict_has(record, "rows") && actor->pool->max_running > 0)
        return error_set(error, ERROR_INVALID,
                         "a worker pool with --max-running takes no rows\n"
                         "give --max-running to the rows instead");
    if (is_warm)
        return 0;
    make_command(actor->pool->specs.items[0], options);
    *environment = string_list_of(&actor->pool->environment->list);
    return 0;
}

void pool_worker_options(const Spec *pool, const Spec *call, Dict *options) {
    static const char *const labels[] = {"actor", "name", "group", "protocol", "idle", NULL};
    add_missing(&call->options, kept_keys, options);
    add_missing(&pool->options, labels, options);
    add_command(pool, options);
    dict_add_int(options, "replicas", 1);
    dict_add_bool(options, "pool-worker", true);
    must(dict_status(options));
}

bool pool_worker_suits(const Spec *worker, const Spec *pool, const Spec *call) {
    return worker->batch->parent == pool->batch->first && worker->cpus == call->cpus &&
           worker->cpus_capped == call->cpus_capped && worker->mem == call->mem &&
           worker->pids == call->pids && worker->queue == call->queue &&
           streq_or_null(worker->cwd, call->cwd ?: pool->cwd) &&
           worker->env.size == pool->env.size + call->env.size &&
           (call->env.size == 0 ||
            memcmp(worker->env.data + pool->env.size, call->env.data, call->env.size) == 0);
}
