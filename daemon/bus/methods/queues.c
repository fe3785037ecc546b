/* The methods that show the rules in force: the queues, and each user's and group's standing. */

#include "daemon/bus/methods/methods.h"
#include "daemon/core/admission.h"
#include "daemon/sched/share.h"

static void add_amounts(const char *key, const CapAmounts *amounts, bool with_zeros, Dict *out) {
    static const char *const keys[CAP_SIZE] = {"cpus", "memory", "gpus", "running"};
    _cleanup_dict_ Dict item = {0};
    for (unsigned r = 0; r < CAP_SIZE; r++)
        if (amounts->of[r] == 0 && !with_zeros)
            continue;
        else if (r == RESOURCE_CPUS || r == RESOURCE_GPUS)
            dict_add_double(&item, keys[r], (double)amounts->of[r] / MILLI);
        else
            dict_add_uint(&item, keys[r], amounts->of[r]);
    dict_add_dict(out, key, &item);
}

static void describe_cap(const Cap *cap, Dict *out) {
    CapAmounts used = cap->used[USE_HELD];
    for (Resource r = 0; r < RESOURCE_COUNTED; r++)
        used.of[r] += cap->used[USE_BORROWED].of[r];
    add_amounts("cap", &cap->limit, false, out);
    add_amounts("used", &used, true, out);
}

static void add_duration(Dict *out, const char *key, usec_t duration) {
    if (duration > 0 && duration != USEC_INFINITY)
        dict_add_double(out, key, usec_to_seconds(duration));
}

static void describe_queue(const Call *call, const Queue *queue, uint64_t n_queued, Dict *out) {
    dict_add_text(out, "name", queue->name);
    dict_add_int(out, "priority", queue->rules->priority);
    dict_add_text(out, "preemptible", preempt_mode_names[queue->rules->preempt_mode]);
    dict_add_bool(out, "defined", queue->is_defined);
    dict_add_bool(out, "allowed",
                  queue->is_defined &&
                      (call->caller.is_admin || queue_admits(queue, &call->caller.credentials)));
    dict_add_bool(out, "drained", queue->drain_reason != NULL);
    dict_add_text(out, "drain_reason", queue->drain_reason);
    add_duration(out, "default_time", queue_default_time(call->core, queue));
    add_duration(out, "max_time", queue->max.time);
    add_duration(out, "max_grace", queue->longest_grace);
    if (queue->max.memory > 0)
        dict_add_uint(out, "max_memory", queue->max.memory);
    describe_cap(&queue->cap, out);
    dict_add_uint(out, "queued", n_queued);
}

static void count_queued(const Batch *batch, uint64_t *counts) {
    const Queue *queue = batch->specs.items[0]->queue;
    bool has_one_queue = true;
    for (size_t i = 1; i < batch->specs.n; i++)
        has_one_queue &= batch->specs.items[i]->queue == queue;
    if (has_one_queue) {
        counts[queue->number] += batch_n_unfinished(batch) - batch->n_attempts;
        return;
    }
    BATCH_FOREACH (task, batch)
        counts[task->spec->queue->number] +=
            !task_has_ended(task) && (!task->attempt || task->attempt->prefetched);
}

int method_queues(Call *call) {
    const Core *core = call->core;
    _cleanup_free_ uint64_t *counts = xcalloc(core->queues.n, sizeof(uint64_t));
    LIST_FOREACH (batch, &core->unfinished, Batch, link)
        count_queued(batch, counts);
    for (size_t i = 0; i < core->queues.n; i++) {
        const Queue *queue = core->queues.items[i];
        _cleanup_dict_ Dict item = {0};
        describe_queue(call, queue, counts[i], &item);
        if (queue->is_defined || counts[i] + queue->cap.used[USE_HELD].of[CAP_RUNNING] > 0)
            dict_push(&call->items, &item);
    }
    dict_add_array(&call->reply, "queues", &call->items);
    return CALL_DONE;
}

static void describe_owner(const Core *core, const Owner *owner, Dict *out) {
    double share = dominant_share(&core->machine, &owner->used);
    _cleanup_buffer_ Buffer groups = {0};
    for (size_t i = 0; i < owner->groups.n; i++)
        string_list_add(&groups, owner->groups.items[i]->rules->name);
    dict_add_uint(out, "uid", owner->uid);
    dict_add_double(out, "weight", (double)owner->weight / MILLI);
    dict_add_double(out, "share", share);
    dict_add_double(out, "past_share", owner->past_share);
    dict_add_double(out, "rank", fair_share_rank(owner, share));
    dict_add_list(out, "groups", string_list_of(&groups));
    describe_cap(&owner->cap, out);
}

static int compare_ranks(const void *a, const void *b, void *machine) {
    const Owner *x = *(Owner *const *)a, *y = *(Owner *const *)b;
    return CMP(fair_share_rank(x, dominant_share(machine, &x->used)),
               fair_share_rank(y, dominant_share(machine, &y->used)))
               ?: CMP(x->served_at, y->served_at) ?: CMP(x->uid, y->uid);
}

int method_shares(Call *call) {
    Core *core = call->core;
    _cleanup_vector_ VECTOR(Owner *) owners = {0};
    _cleanup_dict_ Dict groups = {0};
    /* A caller who has caps can learn them before their first task. */
    const Owner *self = core_owner(core, call->caller.credentials.uid);
    bool is_capped = memcmp(&self->cap.limit, &(CapAmounts){0}, sizeof(CapAmounts)) != 0;
    for (size_t i = 0; i < core->all_owners.n; i++) {
        Owner *owner = core->all_owners.items[i];
        if (owner->ledger.used[QUOTA_TASKS] > 0 || owner->past_share > 0 ||
            (owner == self && is_capped))
            VECTOR_PUSH(&owners, owner);
    }
    if (owners.n > 1)
        qsort_r(owners.items, owners.n, sizeof(Owner *), compare_ranks, &core->machine);
    for (size_t i = 0; i < owners.n; i++) {
        _cleanup_dict_ Dict item = {0};
        describe_owner(core, owners.items[i], &item);
        dict_push(&call->items, &item);
    }
    for (size_t i = 0; i < core->groups.n; i++) {
        _cleanup_dict_ Dict item = {0};
        dict_add_text(&item, "name", core->groups.items[i].rules->name);
        describe_cap(&core->groups.items[i].cap, &item);
        dict_push(&groups, &item);
    }
    dict_add_double(&call->reply, "half_life", usec_to_seconds(core->policy.rules.half_life));
    dict_add_array(&call->reply, "users", &call->items);
    dict_add_array(&call->reply, "groups", &groups);
    return CALL_DONE;
}
