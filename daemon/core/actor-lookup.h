/* What an actor is, and how a call finds its own. actor.h has their life. */
#pragma once

#include "daemon/core/core.h"
#include "daemon/sched/runqueue.h"

typedef enum Protocol {
    PROTOCOL_LINES,
    PROTOCOL_JSON,
    PROTOCOL_BINARY,
    PROTOCOL_TASK, /* see protocol/worker.h */
    PROTOCOL_COUNT,
} Protocol;

extern const char *const protocol_names[PROTOCOL_COUNT + 1];

typedef struct Worker {
    RunQueue aimed; /* the calls that name it */
} Worker;

struct Actor {
    const char *name;
    Batch *pool;
    bool on_demand; /* it is a worker pool, whose own task never runs; see pool-workers.h */
    Protocol protocol;
    uint32_t min_replicas, max_restarts;
    usec_t idle; /* or USEC_INFINITY */
    RunQueue calls;
    Worker *workers; /* one for each task of the pool */
    Link link;
};

/* That of a worker. */
Protocol spec_protocol(const Spec *spec);

Actor *core_find_actor(const Core *core, uid_t uid, const char *name);
/* NULL if the actor, or the worker that the spec names, has stopped. */
RunQueue *actor_queue_for(const Core *core, const Spec *spec);
