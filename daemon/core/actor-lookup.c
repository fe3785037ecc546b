#include "daemon/core/actor-lookup.h"

#include "base/text.h"

const char *const protocol_names[PROTOCOL_COUNT + 1] = {"lines", "json", "binary", "task"};

Protocol spec_protocol(const Spec *spec) {
    return MAX(text_index(protocol_names, spec->protocol ?: "lines"), 0);
}

Actor *core_find_actor(const Core *core, uid_t uid, const char *name) {
    LIST_FOREACH (actor, &core->actors, Actor, link)
        if (actor->pool->owner->uid == uid && streq(actor->name, name) &&
            batch_n_unfinished(actor->pool) > 0)
            return actor;
    return NULL;
}

RunQueue *actor_queue_for(const Core *core, const Spec *spec) {
    Actor *actor = core_find_actor(core, spec->batch->owner->uid, spec->actor);
    if (!actor || spec->worker < 0)
        return actor ? &actor->calls : NULL;

    uint32_t worker = (uint32_t)spec->worker;
    if (worker >= actor->pool->n_tasks || task_has_ended(&actor->pool->tasks[worker]))
        return NULL;
    return &actor->workers[worker].aimed;
}
