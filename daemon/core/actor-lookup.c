#include "daemon/core/actor-lookup.h"

const char *const protocol_names[PROTOCOL_COUNT + 1] = {"lines", "json", "binary"};

Actor *core_find_actor(const Core *core, uid_t uid, const char *name) {
    LIST_FOREACH (actor, &core->actors, Actor, link)
        if (actor->pool->owner->uid == uid && streq(actor->name, name) &&
            batch_n_unfinished(actor->pool) > 0)
            return actor;
    return NULL;
}

Queue *actor_queue_for(const Core *core, const Spec *spec) {
    Actor *actor =
        core_find_actor(core, spec->batch->owner->uid, dict_get_string(&spec->options, "actor"));
    if (!actor || !dict_has(&spec->options, "worker"))
        return actor ? &actor->calls : NULL;

    uint64_t worker = dict_get_uint(&spec->options, "worker", 0);
    if (worker >= actor->pool->n_tasks || task_has_ended(&actor->pool->tasks[worker]))
        return NULL;
    return &actor->workers[worker].aimed;
}
