/* The owner who holds the least of the machine goes first. If the first task does not fit, what it
 * lacks is reserved for it, and a later task starts only if that cannot delay it. The cost of a
 * start depends on the number of queues, never on their length. */

#include "daemon/sched/dispatch.h"

#include "daemon/core/attempt.h"
#include "daemon/core/prefetch.h"
#include "daemon/core/waiter.h"
#include "daemon/sched/queue.h"

/* A GPU is handed out only this soon after a look at who else uses it. */
#define GPU_CHECK_LASTS USEC_PER_SEC

typedef struct Candidate {
    Spec *spec;
    double share;
} Candidate;

/* One search for the next start. */
typedef struct Search {
    Core *core;
    bool cpus_promised;    /* to a running task that asked for more */
    usec_t reserved_start; /* when the reserved task should fit; 0 until it is worked out */
} Search;

static double dominant_share(const Core *core, const Owner *owner) {
    double share = 0;
    for (Resource r = 0; r < RESOURCE_COUNTED; r++)
        if (owner->used.of[r] > 0)
            share =
                MAX(share, (double)owner->used.of[r] / (double)MAX(core->machine.total.of[r], 1));
    return share;
}

static bool ranks_before(const Candidate *a, const Candidate *b) {
    if (!b->spec)
        return true;
    const Owner *x = a->spec->batch->owner, *y = b->spec->batch->owner;
    if (x != y && a->share != b->share)
        return a->share < b->share;
    if (x != y && x->served_at != y->served_at)
        return x->served_at < y->served_at;
    return x == y ? spec_goes_before(a->spec, b->spec)
                  : a->spec->batch->first < b->spec->batch->first;
}

static Candidate best_where(Search *search, bool (*accept)(Search *search, const Spec *spec)) {
    Candidate best = {0};
    LIST_FOREACH (owner, &search->core->contenders, Owner, link) {
        double share = dominant_share(search->core, owner);
        LIST_FOREACH (queue, &owner->active, Queue, link) {
            Candidate candidate = {queue_first(queue), share};
            assert(candidate.spec);
            if (ranks_before(&candidate, &best) && accept(search, candidate.spec))
                best = candidate;
        }
    }
    return best;
}

static bool is_allowed(const Spec *spec) {
    const Owner *owner = spec->batch->owner;
    return !spec->need.missing &&
           cap_shortage(&owner->cap, &owner->used, &spec->need) == RESOURCE_COUNT;
}

static bool gpu_check_is_stale(const Core *core) {
    return core->gpus_checked_at == 0 ||
           core->now.monotonic >= core->gpus_checked_at + GPU_CHECK_LASTS;
}

static bool fits_now(Search *search, const Spec *spec) {
    Core *core = search->core;
    const Need *need = &spec->need;
    if (pool_shortage(&core->machine, &core->load, need, false) != RESOURCE_COUNT ||
        !is_allowed(spec) || (search->cpus_promised && need_uses(need, RESOURCE_CPUS)))
        return false;
    if (need->executor_kind == EXECUTOR_REMOTE)
        return core->n_remote < core->policy.remote_slots;
    if (!need_wants_gpu(need))
        return true;

    if (!gpu_check_is_stale(core) &&
        pool_shortage(&core->machine, &core->load, need, true) == RESOURCE_COUNT)
        return true;
    core->wants_gpu_check = true;
    return false;
}

/* Reserving for a task that waits on paused or blocked tasks, or on workers, could stop them all.
 */
static bool deserves_reservation(Search *search, const Spec *spec) {
    const Core *core = search->core;
    return spec->need.executor_kind == EXECUTOR_LOCAL && is_allowed(spec) &&
           pool_shortage(&core->machine, &core->held_indefinitely, &spec->need,
                         !gpu_check_is_stale(core)) == RESOURCE_COUNT;
}

/* A task without a time limit is expected to run as long again as it has so far. */
static usec_t expected_end(const Core *core, const Attempt *attempt) {
    usec_t now = core->now.monotonic, limit = attempt->task->spec->need.time_limit;
    if (limit > 0)
        return attempt->started.monotonic + attempt->paused_for + limit;
    return now + saturating_sub(now, attempt->started.monotonic);
}

static int compare_ends(const void *a, const void *b, void *core) {
    return CMP(expected_end(core, *(Attempt *const *)a), expected_end(core, *(Attempt *const *)b));
}

static usec_t expected_start(Core *core, const Need *need) {
    _cleanup_vector_ VECTOR(Attempt *) ending = {0};
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        if (!attempt->held_indefinitely)
            VECTOR_PUSH(&ending, attempt);
    if (ending.n > 1)
        qsort_r(ending.items, ending.n, sizeof(Attempt *), compare_ends, core);

    Load load = core->load;
    usec_t at = core->now.monotonic;
    for (size_t i = 0;
         i < ending.n && pool_shortage(&core->machine, &load, need, true) != RESOURCE_COUNT; i++) {
        load_subtract(&load, ending.items[i]);
        at = MAX(at, expected_end(core, ending.items[i]));
    }
    return at;
}

/* It takes nothing that the reserved task lacks now, and with the others that went ahead it leaves
 * enough for when the older tasks have ended. */
static bool leaves_room(const Core *core, const Need *need) {
    const Need *reserved = &core->reservation.spec->need;
    bool only_unchecked =
        pool_shortage(&core->machine, &core->load, reserved, false) == RESOURCE_COUNT;

    for (Resource r = 0; r < RESOURCE_COUNT; r++) {
        if (!need_uses(need, r) || !need_uses(reserved, r))
            continue;
        uint64_t total = core->machine.total.of[r], wanted = reserved->amounts.of[r];
        uint64_t taken = core->load.amounts.of[r] + (only_unchecked ? need->amounts.of[r] : 0);
        if (r == RESOURCE_GPUS || taken + wanted > total ||
            core->reservation.ahead.of[r] + need->amounts.of[r] + wanted > total)
            return false;
    }
    return true;
}

static bool ends_in_time(Search *search, const Need *need) {
    Core *core = search->core;
    if (need->time_limit == 0)
        return false;
    if (search->reserved_start == 0)
        search->reserved_start = expected_start(core, &core->reservation.spec->need);
    return core->now.monotonic + need->time_limit <= search->reserved_start;
}

/* A parent may be waiting for its child in some way that we cannot see. */
static bool parent_is_in_the_way(const Core *core, const Spec *spec) {
    const Task *parent = spec->batch->parent ? core_find(core, spec->batch->parent) : NULL;
    if (!parent || !parent->attempt || parent->attempt->held_indefinitely)
        return false;
    Load load = core->held_indefinitely;
    load_add(&load, parent->attempt);
    return pool_shortage(&core->machine, &load, &core->reservation.spec->need, true) !=
           RESOURCE_COUNT;
}

static bool may_go_ahead(Search *search, const Spec *spec) {
    return fits_now(search, spec) &&
           (leaves_room(search->core, &spec->need) || ends_in_time(search, &spec->need) ||
            parent_is_in_the_way(search->core, spec));
}

/* A reservation outlasts changes in the owners' ranks, or two owners could take it in turns and
 * neither be served. Only its own owner can displace it, with a task that goes before it. */
static void update_reservation(Search *search, const Candidate *fitting) {
    Reservation *reservation = &search->core->reservation;
    Candidate first = best_where(search, deserves_reservation);
    const Spec *old = reservation->spec;
    if (old && first.spec && deserves_reservation(search, old) &&
        (first.spec == old || first.spec->batch->owner != old->batch->owner))
        return;

    reservation->spec = NULL;
    if (first.spec && first.spec != fitting->spec && ranks_before(&first, fitting))
        *reservation = (Reservation){.spec = first.spec, .number = reservation->number + 1};
}

/* NULL if nothing may start. *ret_backfilled is for the attempt. */
static Spec *choose(Search *search, uint64_t *ret_backfilled) {
    Core *core = search->core;
    Reservation *reservation = &core->reservation;
    if (core->nothing_fits)
        return NULL;
    Candidate next = best_where(search, fits_now);
    core->nothing_fits = !next.spec && !search->cpus_promised && !core->wants_gpu_check;
    if (!next.spec)
        return NULL;

    update_reservation(search, &next);
    if (reservation->spec && fits_now(search, reservation->spec))
        next.spec = TAKE_PTR(reservation->spec);
    else if (reservation->spec)
        next = best_where(search, may_go_ahead);

    bool jumps = next.spec && reservation->spec && !ends_in_time(search, &next.spec->need);
    *ret_backfilled = jumps ? reservation->number : 0;
    return next.spec;
}

static bool start_next(Search *search) {
    uint64_t backfilled;
    Spec *spec = choose(search, &backfilled);
    if (spec)
        prefetch_start(search->core, spec, backfilled);
    return spec != NULL;
}

/* What choose() would say if the attempt had ended. The core is left as it was. */
static Spec *choose_successor(Search *search, Attempt *attempt, uint64_t *ret_backfilled) {
    Core *core = search->core;
    const Reservation reservation = core->reservation;
    bool wants_gpu_check = core->wants_gpu_check;

    attempt_give_up_slot(core, attempt);
    Spec *spec = choose(search, ret_backfilled);
    /* That takes a real dispatch: a look at the GPUs, or a new reservation. */
    if (core->wants_gpu_check || core->reservation.number != reservation.number)
        spec = NULL;
    attempt_take_slot(core, attempt);

    core->reservation = reservation;
    core->wants_gpu_check = wants_gpu_check;
    return spec;
}

static void review_prefetch(Search *search) {
    Core *core = search->core;
    PrefetchGroup *prefetch_group = &core->prefetch_group;
    Attempt *member = LIST_FIRST(&prefetch_group->members, Attempt, prefetch_link);
    uint64_t backfilled = 0;
    if (member && prefetch_suits(core, prefetch_group->spec) &&
        choose_successor(search, member, &backfilled) == prefetch_group->spec)
        prefetch_extend(core, backfilled);
    else if (prefetch_group->n_prefetched > 0)
        core_stop_prefetch(core);
}

/* Returns whether one still waits. */
static bool serve_growing_tasks(Core *core) {
    LIST_FOREACH (waiter, &core->waiting_for_cpus, Waiter, link) {
        const Owner *owner = task_batch(waiter->caller->task)->owner;
        const Need need = {.amounts.of[RESOURCE_CPUS] = waiter->cpus};
        if (cap_shortage(&owner->cap, &owner->used, &need) != RESOURCE_COUNT ||
            pool_shortage(&core->machine, &core->held_indefinitely, &need, false) != RESOURCE_COUNT)
            continue;
        if (pool_shortage(&core->machine, &core->load, &need, false) != RESOURCE_COUNT)
            return true;
        attempt_set_cpus(core, waiter->caller, waiter->cpus);
        waiter_wake(core, waiter);
    }
    return false;
}

void dispatch(Core *core) {
    bool cpus_promised = serve_growing_tasks(core);
    core->wants_gpu_check = false;
    if (core->drained || core->halting) {
        core_stop_prefetch(core);
        return;
    }
    while (start_next(&(Search){.core = core, .cpus_promised = cpus_promised})) {
    }
    review_prefetch(&(Search){.core = core, .cpus_promised = cpus_promised});
}
