/* The caps that a task is under: its queue's, its owner's, and those of its owner's groups. */
#pragma once

#include "daemon/sched/pool.h"

/* NULL past the last. */
static inline Cap *cap_at(Owner *owner, Queue *queue, size_t index) {
    if (index < 2)
        return index == 0 ? &owner->cap : &queue->cap;
    return index - 2 < owner->groups.n ? &owner->groups.items[index - 2]->cap : NULL;
}

/* Two nested loops, of which the outer runs once. */
#define CAP_FOREACH(cap, owner, queue)                                                             \
    for (size_t cap##_index = 0, cap##_once = 1; cap##_once; cap##_once = 0)                       \
        for (Cap * cap; (cap = cap_at((owner), (queue), cap##_index)); cap##_index++)

void cap_set_limit(Cap *cap, CapAmounts limit);
/* The part of a grant that counts against the cap. A queue's cap lends nothing. */
CapAmounts cap_part(const Cap *cap, const Grant *grant);
/* Adds a grant to one sum of each of the spec's caps, or with a `sign` of -1 subtracts it. */
void caps_charge(const Spec *spec, const Grant *grant, Use use, int sign);

/* What a task with this need is taken to hold before its GPUs are chosen. The need is that of
 * `like`, or of another spec of its run queue. It borrows if its owner's booking has room for it.
 */
Grant need_grant(const Core *core, const Spec *like, const Need *need);

/* What else is taken to be there, when asking whether something fits. */
typedef enum Basis {
    BASIS_NOTHING,
    BASIS_INDEFINITE, /* only what may never end */
    BASIS_UNYIELDING, /* as the next, but without what any preemptible attempt could give back */
    BASIS_LATER,      /* what will be there once victims have left and claims have started */
    BASIS_COMMITTED,  /* the greater of that and what is there now */
} Basis;

CapAmounts cap_use(const Cap *cap, Basis basis);
Load pool_load(const Core *core, Basis basis);

typedef struct CapShortage {
    const Cap *cap;    /* NULL if there is no shortage */
    unsigned resource; /* a Resource, or CAP_RUNNING */
} CapShortage;

CapShortage cap_shortage(const Cap *cap, const CapAmounts *used, const Grant *wanted);
/* The first of the caps that has no room for the grant. */
CapShortage caps_shortage(Owner *owner, Queue *queue, const Grant *wanted, Basis basis);

/* Appends the limit: "2 GPUs", or "4 running tasks". */
void cap_describe_limit(const Machine *machine, CapShortage shortage, Buffer *out);
