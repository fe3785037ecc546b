/* An index of the specs that have ready tasks. It finds the first one that passes a test of its
 * need, such as "fits now", without looking at each.
 *
 * A run queue is a balanced tree of specs in the order in which they should start. Each node also
 * holds the least that any spec below it needs of each resource; if even that fails the test, the
 * whole subtree is skipped. Those least amounts can come from different specs, and then a search
 * goes down in vain. To keep that rare, an owner has a run queue for each queue and size class:
 * specs share one only if all their amounts are within a factor of two. */
#pragma once

#include "daemon/model/state.h"

/* What the specs of one run queue have in common, besides their owner and queue. */
typedef struct SizeClass {
    uint8_t bits[RESOURCE_COUNT], gpu_memory_bits; /* the length of each amount in binary */
    uint8_t unfit_gpus[sizeof(uint64_t)];
    uint8_t executor_kind, missing, has_time_limit, has_parent;
    uint8_t preempt_mode, preempts, is_queued_work;
} SizeClass;

/* A zeroed one is empty, and is an actor's. */
struct RunQueue {
    SizeClass size_class;
    Queue *queue;
    Owner *owner; /* NULL for an actor's, which is not freed when it empties */
    RunQueueNode *root;
    Link link; /* among its owner's */
};

/* Among one owner's in a queue: by priority, then deeper children first, then by id. */
bool spec_goes_before(const Spec *a, const Spec *b);

static inline Task *spec_first_ready(const Spec *spec) {
    return LIST_FIRST(&spec->ready, Task, link);
}

/* Finds or makes the queue of its owner's that the spec belongs in. */
RunQueue *runqueue_for(Core *core, const Spec *spec);
/* The spec's need and its place in the order must not change while it is in a queue. */
void runqueue_insert(RunQueue *queue, Spec *spec);
/* Takes the spec out of its queue, and frees an owner's queue that is then empty. */
void runqueue_erase(Core *core, Spec *spec);

/* NULL if it is empty. */
Spec *runqueue_first(const RunQueue *queue);

/* The least that any of its specs needs of each resource. It must not be empty. */
const Need *runqueue_least(const RunQueue *queue);

/* It must pass a need if it passes a larger one of the same size class. */
typedef bool NeedTest(void *userdata, const Need *need);

/* The first spec that passes, among those that come after `after`, which may be NULL. A NULL test
 * passes all. */
Spec *runqueue_find(const RunQueue *queue, const Spec *after, NeedTest *test, void *userdata);
