/* Queues and groups, and the caps that they and users put on running tasks. */
#pragma once

#include "daemon/model/rules.h"
#include "daemon/model/spec.h"

/* A cap bounds CPUs, memory and GPUs, under their Resource, and the number of running tasks. */
enum {
    CAP_RUNNING = RESOURCE_COUNTED,
    CAP_SIZE,
};

typedef struct CapAmounts {
    uint64_t of[CAP_SIZE];
} CapAmounts;

typedef enum CapKind {
    CAP_USER,
    CAP_GROUP,
    CAP_QUEUE,
} CapKind;

/* The sums that are kept for each cap. */
typedef enum Use {
    USE_HELD,
    USE_INDEFINITE, /* the part of that which Attempt.held_indefinitely marks */
    USE_LEAVING,    /* the part that is being given back */
    USE_YIELDABLE,  /* the part that preemptible attempts could be told to give back */
    USE_CLAIMED,    /* promised to tasks that wait for their victims to leave */
    USE_BORROWED,   /* held beyond the cap, and so in none of the others */
    USE_COUNT,
} Use;

typedef struct Cap {
    CapKind kind;
    const char *name; /* of its group or queue */
    CapAmounts limit; /* 0 is none */
    bool has_limit;
    CapAmounts used[USE_COUNT];
} Cap;

/* A named class of tasks. It lasts as long as the core, as tasks may outlive its section in the
 * settings. */
struct Queue {
    char *name;
    size_t number;           /* in Core.queues */
    const QueueRules *rules; /* all zero if the settings have no section for it */
    bool is_defined;         /* it is the default queue, or has a section */
    Maxima max;              /* its own, or else the general ones */
    usec_t longest_grace;    /* max.grace, the implicit bound, or USEC_INFINITY */
    char *drain_reason;      /* NULL unless it is drained; may be empty */
    Cap cap;
};

typedef struct Group {
    const GroupRules *rules;
    Cap cap;
} Group;

static inline PreemptMode spec_preempt_mode(const Spec *spec) {
    if (spec->need.executor_kind != EXECUTOR_LOCAL || spec->notification || spec->is_pool_worker)
        return PREEMPT_NEVER;
    return spec->queue->rules->preempt_mode ?: spec->preemptible ? PREEMPT_REQUEUE : PREEMPT_NEVER;
}

/* Whether its queue's access list and `running` apply to it. They do not to what the user did not
 * send to a queue: a call to an actor, a put, a worker that a pool started, or the notification
 * that a submit has ended. */
static inline bool spec_is_queued_work(const Spec *spec) {
    return (executor_traits[spec->need.executor_kind].runs_command || spec_holds_resources(spec)) &&
           !spec->notification && !spec->is_pool_worker && !spec_is_worker_pool(spec);
}
