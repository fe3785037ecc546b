#include "daemon/core/admission.h"

#include "daemon/sched/caps.h"
#include "daemon/sched/gpu-model.h"

uint64_t queue_most_memory(const Core *core, Owner *owner, Queue *queue) {
    uint64_t most = MIN(core->machine.total.of[RESOURCE_MEMORY], queue->max.memory ?: UINT64_MAX);
    CAP_FOREACH (cap, owner, queue)
        most = MIN(most, cap->limit.of[RESOURCE_MEMORY] ?: UINT64_MAX);
    return most;
}

static void add_limit(Dict *options, const char *key, uint64_t preferred, uint64_t most) {
    uint64_t limit = MIN(preferred ?: most, most ?: UINT64_MAX);
    if (limit > 0 && !dict_has(options, key))
        dict_add_uint(options, key, limit);
}

static void shorten(Dict *options, const char *key, usec_t most) {
    if (dict_get_uint(options, key, 0) <= most)
        return;
    dict_remove(options, key);
    dict_add_uint(options, key, most);
}

usec_t queue_default_time(const Core *core, const Queue *queue) {
    usec_t usual = queue->rules->default_time ?: core->policy.default_time ?: queue->max.time;
    return MIN(usual, queue->max.time ?: usual);
}

void admission_bound_grace(const Queue *queue, Dict *options) {
    if (queue->max.grace > 0)
        return;
    shorten(options, "grace", queue->longest_grace);
    shorten(options, "linger", queue->longest_grace);
}

/* A worker pool and a recurring task never run. Each call or run gets the defaults of its time. */
static bool takes_defaults(const Dict *options) {
    return !dict_has(options, "every") &&
           !(dict_get_bool(options, "pool") && dict_has(options, "replicas"));
}

/* A default size is no maximum for a task that asks for `auto` itself. */
void admission_add_memory(const Core *core, Owner *owner, Queue *queue, Dict *options) {
    const Policy *policy = &core->policy;
    if (dict_has(options, "mem") || !takes_defaults(options) ||
        !executor_traits[executor_kind_of(options)].holds_resources)
        return;
    /* A worker does not end, so it would keep the whole pool, and a notification must not wait for
     * it. What a call needs is not measured. */
    bool asks_for_auto = dict_get_bool(options, "mem-auto");
    if (policy->default_memory_is_auto && !dict_has(options, "mem-auto") &&
        !dict_get_bool(options, "notification") && !dict_has(options, "actor"))
        dict_add_bool(options, "mem-auto", true);
    bool is_auto = dict_get_bool(options, "mem-auto");
    add_limit(options, "mem",
              asks_for_auto && !policy->default_memory_is_auto ? 0 : policy->default_memory,
              is_auto || queue->max.memory > 0 ? queue_most_memory(core, owner, queue) : 0);
}

void admission_add_gpu_memory(const Core *core, Dict *options) {
    if (!dict_get_bool(options, "gpu-mem-auto") || dict_has(options, "gpu-mem"))
        return;
    uint64_t unfit = gpus_not_of_model(&core->machine, dict_get_string(options, "gpu-model"));
    dict_add_uint(options, "gpu-mem", pool_largest_gpu(&core->machine, unfit));
}

void admission_add_defaults(const Core *core, Owner *owner, Dict *options) {
    const Policy *policy = &core->policy;
    Queue *queue = core_find_queue(core, dict_get_string(options, "queue") ?: DEFAULT_QUEUE);
    if (!queue || !executor_traits[executor_kind_of(options)].holds_resources)
        return;

    admission_add_memory(core, owner, queue, options);
    admission_add_gpu_memory(core, options);
    admission_bound_grace(queue, options);
    if (!takes_defaults(options))
        return;
    add_limit(options, "time", dict_has(options, "replicas") ? 0 : queue_default_time(core, queue),
              queue->max.time);
    if (policy->default_grace > queue->longest_grace)
        add_limit(options, "grace", 0, queue->longest_grace);
}

bool queue_admits(const Queue *queue, const Credentials *credentials) {
    const QueueRules *rules = queue->rules;
    for (size_t i = 0; i < rules->groups.n; i++)
        if (credentials_have_group(credentials, rules->groups.items[i]))
            return true;
    return !rules->is_restricted || id_list_contains(&rules->users, credentials->uid);
}

int admission_check_access(const Spec *spec, const Credentials *credentials, Error *error) {
    if (!spec_is_queued_work(spec) || queue_admits(spec->queue, credentials))
        return 0;
    return error_set(error, ERROR_ACCESS_DENIED,
                     "queue '%s' is only for certain users and groups\n"
                     "see which queues you may use: cgsched queues",
                     spec->queue->name);
}

typedef struct Bound {
    const char *key, *setting;
    uint64_t value, most, queues_own;
    Formatted (*format)(uint64_t value);
    bool zero_is_none;
} Bound;

static int check_bound(const Spec *spec, const Bound *bound, Error *error) {
    bool is_none = bound->zero_is_none && bound->value == 0;
    if (bound->most == 0 || !dict_has(&spec->options, bound->key) ||
        (bound->value <= bound->most && !is_none))
        return 0;
    _cleanup_free_ char *whose = bound->queues_own > 0 ? xasprintf("queue '%s'", spec->queue->name)
                                                       : xstrdup("this scheduler");
    return error_set(error, ERROR_LIMIT,
                     "--%s %s%s is over the %s of %s, which is %s\n"
                     "ask for less, or see what other queues allow: cgsched queues",
                     bound->key, is_none ? "0" : bound->format(bound->value).text,
                     is_none ? ", which is no limit," : "", bound->setting, whose,
                     bound->format(bound->most).text);
}

/* The kernel holds a user to their own caps whatever their tasks reserve. Those of a queue or group
 * are sums of what is reserved, so to reserve nothing would escape them. */
static int check_reserves(Owner *owner, const Spec *spec, const char *key, Resource resource,
                          Error *error) {
    if (dict_get_uint(&spec->options, key, 1) > 0 || spec->notification)
        return 0;
    CAP_FOREACH (cap, owner, spec->queue)
        if (cap->kind != CAP_USER && cap->limit.of[resource] > 0)
            return error_set(error, ERROR_LIMIT,
                             "--%s 0 would escape the cap on '%s' of %s '%s'\n"
                             "say how much the task needs",
                             key, key, cap->kind == CAP_GROUP ? "group" : "queue", cap->name);
    return 0;
}

/* It is exempt from its queue's access list and `running`, and so must not be made into work. */
static int check_notification(const Spec *spec, Error *error) {
    if (!spec->notification || (spec->cpus == 0 && !need_wants_gpu(&spec->need) &&
                                streq(spec->queue->name, DEFAULT_QUEUE)))
        return 0;
    return error_set(error, ERROR_INVALID,
                     "the command of a --notify runs in the default queue, without CPUs or GPUs\n"
                     "submit a task with --after-any instead");
}

int admission_check_maxima(const Core *core, Owner *owner, const Spec *spec, const Dict *given,
                           Error *error) {
    const Maxima *max = &spec->queue->max, *own = &spec->queue->rules->max;
    const Bound bounds[] = {
        {"time", "max-time", spec->time, max->time, own->time, format_duration, true},
        {"mem", "max-mem", spec->mem, max->memory, own->memory, format_size, true},
        {"grace", "max-grace", spec->grace, max->grace, own->grace, format_duration, false},
        {"linger", "max-grace", spec->linger, max->grace, own->grace, format_duration, false},
    };
    if (!executor_traits[spec->need.executor_kind].holds_resources)
        return 0;
    int r = check_notification(spec, error);
    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(bounds); i++)
        if (!given || dict_has(given, bounds[i].key))
            r = check_bound(spec, &bounds[i], error);
    if (r >= 0 && core->policy.rules.shared && (!given || dict_has(given, "cpus")))
        r = check_reserves(owner, spec, "cpus", RESOURCE_CPUS, error);
    if (r >= 0 && core->policy.rules.shared && (!given || dict_has(given, "mem")))
        r = check_reserves(owner, spec, "mem", RESOURCE_MEMORY, error);
    return r;
}
