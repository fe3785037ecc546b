#include "daemon/sched/victims.h"

#include "daemon/sched/bookings.h"

/* Finding the smallest set is NP-hard. Past this many steps, a set is taken from which no victim
 * can be spared. */
#define SEARCH_STEPS 20000

typedef struct Candidate {
    Attempt *attempt;
    Grant yielded;
    Amounts largest; /* of what it and all younger ones give back */
    bool is_taken;
} Candidate;

typedef struct Choice {
    const Spec *spec;
    Room *room;
    VECTOR(Candidate) candidates; /* the youngest first */
    unsigned steps_left;
} Choice;

bool attempt_can_yield(const Attempt *attempt) {
    return executor_traits[attempt->executor_kind].holds_resources &&
           attempt->leaving == PREEMPT_NEVER && !attempt->prefetched && !attempt->stuck &&
           !attempt->task->spec->is_pool_worker;
}

/* A borrower stops being one, for this purpose, once its owner is within their caps even so. */
static bool is_over_a_cap(const Spec *spec) {
    CAP_FOREACH (cap, spec->batch->owner, spec->queue)
        for (Resource r = 0; cap->has_limit && r < RESOURCE_COUNTED; r++) {
            uint64_t borrowed = cap->used[USE_BORROWED].of[r];
            if (cap->limit.of[r] > 0 && borrowed > 0 &&
                cap->used[USE_HELD].of[r] + borrowed > cap->limit.of[r])
                return true;
        }
    return false;
}

bool spec_outranks(const Core *core, const Spec *spec, const Spec *other, bool is_borrower) {
    const Owner *owner = spec->batch->owner;
    bool same_owner = other->batch->owner == owner;
    /* What a booked user's task gave back would only be kept for them. */
    if (!same_owner && has_open_booking(core, other->batch->owner->uid))
        return false;
    if (!same_owner && has_open_booking(core, owner->uid))
        return true;
    if (is_borrower && (!same_owner || spec_preempt_mode(spec) == PREEMPT_NEVER))
        return true;
    int order = CMP(spec->queue->rules->priority, other->queue->rules->priority);
    return order > 0 || (order == 0 && same_owner && spec->priority > other->priority);
}

static bool others_wait(const Core *core, const Owner *owner) {
    return core->contenders.next != &owner->link || core->contenders.prev != &owner->link;
}

/* Whether --preempt can displace it. Were a task that took over displaced in its turn, its owner
 * could pass the same resources from task to task for ever. */
static bool yields_to_own(const Core *core, const Attempt *attempt) {
    const Batch *batch = task_batch(attempt->task);
    return !batch->foreground && !batch->is_pool && !attempt->task->spec->notification &&
           !(attempt->took_over && others_wait(core, batch->owner));
}

static bool awaits_a_start(const Batch *batch) {
    for (size_t i = 0; i < batch->conditions.n; i++)
        if (batch->conditions.items[i].test == CONDITION_STARTED)
            return true;
    return false;
}

PreemptMode yield_mode(const Core *core, const Attempt *attempt, const Spec *spec) {
    const Task *task = attempt->task;
    bool is_own = task_batch(task)->owner == spec->batch->owner;
    PreemptMode mode = attempt->preempt_mode;
    if (mode == PREEMPT_NEVER && !(is_own && spec->preempt && yields_to_own(core, attempt)))
        return PREEMPT_NEVER;
    /* It may be the task's ancestor, and to requeue that would cancel the task. */
    if (is_own && spec->batch->parent > 0 && mode != PREEMPT_FREEZE && task->extra &&
        !list_is_empty(&task->extra->children))
        return PREEMPT_NEVER;

    /* A requeued victim has not started. If this task or its like waits for that start, the victim
     * would start again and be requeued again, for ever. */
    if (mode != PREEMPT_FREEZE && awaits_a_start(spec->batch))
        return PREEMPT_NEVER;

    bool is_borrower = attempt->is_borrower && mode != PREEMPT_NEVER && is_over_a_cap(task->spec);
    if (!attempt_can_yield(attempt) || !spec_outranks(core, spec, task->spec, is_borrower))
        return PREEMPT_NEVER;
    return mode ?: PREEMPT_REQUEUE;
}

static bool candidate_of(const Core *core, Attempt *attempt, const Spec *spec, bool only_own,
                         Candidate *ret) {
    PreemptMode mode = yield_mode(core, attempt, spec);
    if (mode == PREEMPT_NEVER || (only_own && attempt->uid != spec->batch->owner->uid) ||
        (mode == PREEMPT_FREEZE && attempt->allocated.of[RESOURCE_CPUS] == 0))
        return false;
    ret->attempt = attempt;
    ret->yielded = grant_yielded(attempt_grant(attempt), mode);
    return true;
}

bool victims_take_all(const Core *core, const Spec *spec, bool only_own, Room *room) {
    bool any = false;
    Candidate candidate;
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        if (candidate_of(core, attempt, spec, only_own, &candidate)) {
            room_change(room, attempt->task->spec, &candidate.yielded, -1);
            any = true;
        }
    return any;
}

static void set_taken(Choice *choice, size_t index, bool is_taken) {
    Candidate *candidate = &choice->candidates.items[index];
    if (TAKE(candidate->is_taken, is_taken) != is_taken)
        room_change(choice->room, candidate->attempt->task->spec, &candidate->yielded,
                    is_taken ? -1 : 1);
}

static bool fits(const Choice *choice) {
    return room_fits(choice->room, choice->spec, &choice->spec->need, true);
}

/* Whether `n` more victims, none older than the one at `index`, could give back enough. */
static bool could_suffice(const Choice *choice, size_t index, size_t n) {
    const Room *room = choice->room;
    for (Resource r = 0; r < RESOURCE_COUNT; r++) {
        uint64_t wanted = choice->spec->need.amounts.of[r];
        if (wanted > 0 &&
            room->load.amounts.of[r] + wanted >
                room->core->machine.total.of[r] + n * choice->candidates.items[index].largest.of[r])
            return false;
    }
    return true;
}

/* The first index before `end` that could be the oldest of `n` victims; or `end`. */
static size_t first_to_suffice(const Choice *choice, size_t n, size_t end) {
    size_t low = n - 1;
    while (low < end) {
        size_t middle = low + (end - low) / 2;
        if (could_suffice(choice, middle, n))
            end = middle;
        else
            low = middle + 1;
    }
    return low;
}

/* Takes `n` victims from before `end`, with the oldest of them as young as it can be. */
/* NOLINTNEXTLINE(misc-no-recursion): the depth is the number of victims */
static bool take_exactly(Choice *choice, size_t n, size_t end) {
    if (n == 0)
        return fits(choice);
    for (size_t i = first_to_suffice(choice, n, end); i < end && choice->steps_left > 0; i++) {
        choice->steps_left--;
        set_taken(choice, i, true);
        if (take_exactly(choice, n - 1, i))
            return true;
        set_taken(choice, i, false);
    }
    return false;
}

static void take_minimal(Choice *choice) {
    size_t n = 0;
    while (n < choice->candidates.n && !fits(choice))
        set_taken(choice, n++, true);
    while (n-- > 0) {
        set_taken(choice, n, false);
        set_taken(choice, n, !fits(choice));
    }
}

static int compare_ages(const void *a, const void *b) {
    const Attempt *x = ((const Candidate *)a)->attempt, *y = ((const Candidate *)b)->attempt;
    return CMP(y->started.monotonic, x->started.monotonic) ?: CMP(y->id, x->id);
}

void victims_choose(const Core *core, const Spec *spec, bool only_own, Room *room,
                    Attempts *victims) {
    Choice choice = {spec, room, .steps_left = SEARCH_STEPS};
    Candidate candidate = {0};
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        if (candidate_of(core, attempt, spec, only_own, &candidate))
            VECTOR_PUSH(&choice.candidates, candidate);
    Candidate *all = choice.candidates.items;
    size_t n_all = choice.candidates.n;
    if (n_all > 1)
        qsort(all, n_all, sizeof(Candidate), compare_ages);
    for (size_t i = 0; i < n_all; i++)
        for (Resource r = 0; r < RESOURCE_COUNT; r++)
            all[i].largest.of[r] =
                MAX(all[i].yielded.amounts.of[r], i > 0 ? all[i - 1].largest.of[r] : 0);

    size_t n = 0;
    while (n <= n_all && choice.steps_left > 0 && !take_exactly(&choice, n, n_all))
        n++;
    if (!fits(&choice))
        take_minimal(&choice);

    for (size_t i = 0; i < n_all; i++)
        if (all[i].is_taken)
            VECTOR_PUSH(victims, all[i].attempt);
    VECTOR_CLEAR(&choice.candidates);
}
