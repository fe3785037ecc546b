/* The tree is a treap: a search tree by start order, and a heap by a hash of each spec's ids. So it
 * is balanced whatever the order of arrival, and the same specs always give the same tree. */

#include "daemon/sched/runqueue.h"

#include <search.h>

struct RunQueueNode {
    Spec *spec;
    RunQueueNode *left, *right;
    uint64_t weight;
    Need least; /* of its spec and all below it */
};

bool spec_goes_before(const Spec *a, const Spec *b) {
    if (a->priority != b->priority)
        return a->priority > b->priority;
    /* Going deep first keeps the number of parents that wait small. Calls stay in order. */
    bool both_calls =
        a->need.executor_kind == EXECUTOR_ACTOR && b->need.executor_kind == EXECUTOR_ACTOR;
    if (a->batch->depth != b->batch->depth && !both_calls)
        return a->batch->depth > b->batch->depth;
    if (a->batch != b->batch)
        return a->batch->first < b->batch->first;
    return a->number < b->number;
}

/* The finaliser of SplitMix64. */
static uint64_t weight_of(const Spec *spec) {
    uint64_t x = spec->batch->first * UINT64_C(0x9e3779b97f4a7c15) + spec->number;
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

static void lower(Need *least, const RunQueueNode *child) {
    if (!child)
        return;
    for (Resource r = 0; r < RESOURCE_COUNT; r++)
        least->amounts.of[r] = MIN(least->amounts.of[r], child->least.amounts.of[r]);
    least->gpu_memory = MIN(least->gpu_memory, child->least.gpu_memory);
    least->time_limit = MIN(least->time_limit, child->least.time_limit);
    least->duration = MIN(least->duration, child->least.duration);
}

static RunQueueNode *updated(RunQueueNode *node) {
    node->least = node->spec->need;
    lower(&node->least, node->left);
    lower(&node->least, node->right);
    return node;
}

/* NOLINTBEGIN(misc-no-recursion): the depth is that of a balanced tree */

/* All of `left` comes before all of `right`. */
static RunQueueNode *merge(RunQueueNode *left, RunQueueNode *right) {
    if (!left || !right)
        return left ? left : right;
    if (left->weight > right->weight) {
        left->right = merge(left->right, right);
        return updated(left);
    }
    right->left = merge(left, right->left);
    return updated(right);
}

/* Parts a tree into what comes before the spec and what comes after. */
static void split(RunQueueNode *node, const Spec *spec, RunQueueNode **ret_left,
                  RunQueueNode **ret_right) {
    if (!node)
        *ret_left = *ret_right = NULL;
    else if (spec_goes_before(node->spec, spec)) {
        split(node->right, spec, &node->right, ret_right);
        *ret_left = updated(node);
    } else {
        split(node->left, spec, ret_left, &node->left);
        *ret_right = updated(node);
    }
}

static RunQueueNode *insert(RunQueueNode *tree, RunQueueNode *node) {
    if (!tree || node->weight > tree->weight) {
        split(tree, node->spec, &node->left, &node->right);
        return updated(node);
    }
    RunQueueNode **side = spec_goes_before(node->spec, tree->spec) ? &tree->left : &tree->right;
    *side = insert(*side, node);
    return updated(tree);
}

static RunQueueNode *erase(RunQueueNode *tree, const Spec *spec) {
    assert(tree);
    if (tree->spec == spec) {
        RunQueueNode *rest = merge(tree->left, tree->right);
        free(tree);
        return rest;
    }
    RunQueueNode **side = spec_goes_before(spec, tree->spec) ? &tree->left : &tree->right;
    *side = erase(*side, spec);
    return updated(tree);
}

static Spec *find(const RunQueueNode *node, const Spec *after, NeedTest *test, void *userdata) {
    if (!node || (test && !test(userdata, &node->least)))
        return NULL;
    if (!after || spec_goes_before(after, node->spec)) {
        Spec *found = find(node->left, after, test, userdata);
        if (found || !test || test(userdata, &node->spec->need))
            return found ? found : node->spec;
    }
    return find(node->right, after, test, userdata);
}

/* NOLINTEND(misc-no-recursion) */

Spec *runqueue_find(const RunQueue *queue, const Spec *after, NeedTest *test, void *userdata) {
    return find(queue->root, after, test, userdata);
}

Spec *runqueue_first(const RunQueue *queue) {
    return runqueue_find(queue, NULL, NULL, NULL);
}

const Need *runqueue_least(const RunQueue *queue) {
    return &queue->root->least;
}

static uint8_t bit_length(uint64_t amount) {
    return amount == 0 ? 0 : (uint8_t)(64 - __builtin_clzll(amount));
}

static SizeClass size_class_of(const Spec *spec) {
    const Need *need = &spec->need;
    SizeClass size_class = {
        .gpu_memory_bits = bit_length(need->gpu_memory),
        .executor_kind = (uint8_t)need->executor_kind,
        .missing = need->missing != 0,
        .has_time_limit = need->time_limit > 0,
        .has_parent = spec->batch->parent > 0,
        .preempt_mode = (uint8_t)spec_preempt_mode(spec),
        .preempts = spec->preempt,
        .is_queued_work = spec_is_queued_work(spec),
    };
    for (Resource r = 0; r < RESOURCE_COUNT; r++)
        size_class.bits[r] = bit_length(need->amounts.of[r]);
    memcpy(size_class.unfit_gpus, &need->unfit_gpus, sizeof(size_class.unfit_gpus));
    return size_class;
}

static int compare_classes(const void *a, const void *b) {
    const RunQueue *x = a, *y = b;
    return CMP((uintptr_t)x->queue, (uintptr_t)y->queue)
               ?: memcmp(&x->size_class, &y->size_class, sizeof(SizeClass));
}

/* What a new run queue goes in front of. */
static Link *place_for(Owner *owner, const Queue *queue) {
    Link *place = &owner->active;
    while (place->prev != &owner->active &&
           container_of(place->prev, RunQueue, link)->queue->rules->priority <
               queue->rules->priority)
        place = place->prev;
    return place;
}

static void count(Core *core, const RunQueue *queue, int sign) {
    const SizeClass *size_class = &queue->size_class;
    uint32_t step = (uint32_t)sign;
    core->n_urgent += size_class->preempts ? step : 0;
    core->n_yielding += size_class->preempt_mode != PREEMPT_NEVER ? step : 0;
    queue->owner->n_active += step;
    for (Resource r = 0; r < RESOURCE_COUNTED; r++)
        queue->owner->n_needing[r] += size_class->bits[r] > 0 ? step : 0;
}

RunQueue *runqueue_for(Core *core, const Spec *spec) {
    Owner *owner = spec->batch->owner;
    const RunQueue wanted = {size_class_of(spec), spec->queue, .owner = owner};
    RunQueue **found = tfind(&wanted, &owner->runqueues, compare_classes);
    if (found)
        return *found;

    RunQueue *queue = xnew(RunQueue);
    *queue = wanted;
    if (!tsearch(queue, &owner->runqueues, compare_classes))
        out_of_memory();
    list_append(place_for(owner, spec->queue), &queue->link);
    count(core, queue, 1);
    list_append(&core->contenders, &owner->link);
    return queue;
}

void runqueue_insert(RunQueue *queue, Spec *spec) {
    RunQueueNode *node = xnew(RunQueueNode);
    *node = (RunQueueNode){.spec = spec, .weight = weight_of(spec)};
    queue->root = insert(queue->root, node);
    spec->runqueue = queue;
}

void runqueue_erase(Core *core, Spec *spec) {
    RunQueue *queue = TAKE_PTR(spec->runqueue);
    Owner *owner = queue->owner;
    queue->root = erase(queue->root, spec);
    if (!owner || queue->root)
        return;
    count(core, queue, -1);
    tdelete(queue, &owner->runqueues, compare_classes);
    list_remove(&queue->link);
    if (list_is_empty(&owner->active))
        list_remove(&owner->link);
    free(queue);
}
