#include "daemon/core/policy.h"

#include "daemon/core/allocation.h"
#include "daemon/core/claims.h"

static const QueueRules no_rules;

static void configure_queue(const Rules *rules, Queue *queue) {
    queue->rules = &no_rules;
    for (size_t i = 0; i < rules->queues.n; i++)
        if (streq(rules->queues.items[i].name, queue->name))
            queue->rules = &rules->queues.items[i];

    const QueueRules *own = queue->rules;
    queue->is_defined = own != &no_rules || streq(queue->name, DEFAULT_QUEUE);
    queue->max = (Maxima){own->max.memory ?: rules->max.memory, own->max.time ?: rules->max.time,
                          own->max.grace ?: rules->max.grace};
    queue->longest_grace = queue->max.grace ?: rules->shared ? IMPLICIT_MAX_GRACE : USEC_INFINITY;
    cap_set_limit(&queue->cap, (CapAmounts){{own->cpus, own->memory, own->gpus, own->running}});
}

Queue *core_queue(Core *core, const char *name) {
    Queue *queue = core_find_queue(core, name);
    if (queue)
        return queue;
    queue = xnew(Queue);
    queue->name = xstrdup(name);
    queue->number = core->queues.n;
    queue->cap = (Cap){CAP_QUEUE, .name = queue->name};
    configure_queue(&core->policy.rules, queue);
    VECTOR_PUSH(&core->queues, queue);
    return queue;
}

/* A user's own weight comes first, then the highest of their groups', then that of [users]. */
static void settle_weight(Owner *owner) {
    uint64_t of_groups = 0;
    for (size_t i = 0; i < owner->groups.n; i++)
        of_groups = MAX(of_groups, owner->groups.items[i]->rules->weight);
    owner->weight = owner->own_weight ?: of_groups ?: owner->default_weight;
}

static bool has_joined(const Owner *owner, const Group *group) {
    for (size_t i = 0; i < owner->groups.n; i++)
        if (owner->groups.items[i] == group)
            return true;
    return false;
}

static void count_attempts(Core *core, const Owner *owner, int sign) {
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        if (!attempt->prefetched && (!owner || attempt->uid == owner->uid))
            attempt_count(core, attempt, sign);
}

static bool should_join(const Owner *owner, const Group *group, const Credentials *credentials) {
    return !has_joined(owner, group) && (id_list_contains(&group->rules->users, owner->uid) ||
                                         credentials_have_group(credentials, group->rules->gid));
}

void owner_join_groups(Core *core, Owner *owner, const Credentials *credentials) {
    for (size_t i = 0; i < core->groups.n; i++) {
        if (!should_join(owner, &core->groups.items[i], credentials))
            continue;
        claims_drop(core, NULL);
        count_attempts(core, owner, -1);
        VECTOR_PUSH(&owner->groups, &core->groups.items[i]);
        count_attempts(core, owner, 1);
    }
    settle_weight(owner);
}

static void make_groups(Core *core) {
    const Rules *rules = &core->policy.rules;
    core->groups.n = 0;
    for (size_t i = 0; i < rules->groups.n; i++) {
        const GroupRules *own = &rules->groups.items[i];
        Group group = {own, {CAP_GROUP, .name = own->name}};
        cap_set_limit(&group.cap, (CapAmounts){{own->cpus, own->memory, own->gpus}});
        VECTOR_PUSH(&core->groups, group);
    }
}

void policy_apply(Core *core) {
    const Policy *policy = &core->policy;
    core_queue(core, DEFAULT_QUEUE);
    for (size_t i = 0; i < policy->rules.queues.n; i++)
        core_queue(core, policy->rules.queues.items[i].name);
    for (size_t i = 0; i < core->queues.n; i++)
        configure_queue(&policy->rules, core->queues.items[i]);

    claims_drop(core, NULL);
    count_attempts(core, NULL, -1);
    make_groups(core);
    for (size_t i = 0; i < core->all_owners.n; i++) {
        Owner *owner = core->all_owners.items[i];
        owner->groups.n = 0;
        if (policy->configure_owner)
            policy->configure_owner(policy->userdata, owner);
    }
    count_attempts(core, NULL, 1);
    for (size_t i = 0; i < core->all_owners.n; i++)
        owner_join_groups(core, core->all_owners.items[i], &(Credentials){.gid = (gid_t)-1});
    LIST_FOREACH (batch, &core->unfinished, Batch, link)
        owner_join_groups(core, batch->owner, &batch->credentials);
}

void policy_free(Core *core) {
    for (size_t i = 0; i < core->queues.n; i++) {
        free(core->queues.items[i]->name);
        free(core->queues.items[i]);
    }
    VECTOR_CLEAR(&core->queues);
    VECTOR_CLEAR(&core->groups);
}
