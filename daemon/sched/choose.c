#include "daemon/sched/choose.h"

#include "daemon/model/lookup.h"
#include "daemon/sched/pool.h"
#include "daemon/sched/runqueue.h"

/* A GPU is handed out only within this time of a check for processes outside the scheduler. */
#define GPU_CHECK_LASTS USEC_PER_SEC
/* In each queue, the specs that fit and whose parent is looked at; see parent_is_in_the_way(). */
#define CHILDREN_TRIED 32

typedef struct Candidate {
    Spec *spec;
    double share;
} Candidate;

/* One search for the next start. */
typedef struct Search {
    Core *core;
    const Owner *owner;    /* of the needs that are being tested */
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

typedef Spec *Finder(Search *search, const RunQueue *queue);

static Candidate best_of(Search *search, Finder *find) {
    Candidate best = {0};
    LIST_FOREACH (owner, &search->core->contenders, Owner, link) {
        double share = dominant_share(search->core, owner);
        search->owner = owner;
        LIST_FOREACH (queue, &owner->active, RunQueue, link) {
            /* Otherwise a GPU would be checked for a task that is not next anyway. */
            if (!ranks_before(&(Candidate){runqueue_first(queue), share}, &best))
                continue;
            Candidate candidate = {find(search, queue), share};
            if (candidate.spec && ranks_before(&candidate, &best))
                best = candidate;
        }
    }
    return best;
}

static bool passes(Search *search, NeedTest *test, const Spec *spec) {
    search->owner = spec->batch->owner;
    return test(search, &spec->need);
}

static bool is_allowed(const Owner *owner, const Need *need) {
    return !need->missing && !owner->suspension && !owner_waits_for_disk(owner, need) &&
           cap_shortage(&owner->cap, &owner->used, need) == RESOURCE_COUNT;
}

static bool gpu_check_is_stale(const Core *core) {
    return core->gpus_checked_at == 0 ||
           core->now.monotonic >= core->gpus_checked_at + GPU_CHECK_LASTS;
}

static bool fits_now(void *userdata, const Need *need) {
    const Search *search = userdata;
    Core *core = search->core;
    if (pool_shortage(&core->machine, &core->load, need, false) != RESOURCE_COUNT ||
        !is_allowed(search->owner, need) ||
        (search->cpus_promised && need_uses(need, RESOURCE_CPUS)))
        return false;
    if (executor_traits[need->executor_kind].is_remote)
        return core->n_remote < core->policy.remote_slots;
    if (!need_wants_gpu(need))
        return true;

    if (!gpu_check_is_stale(core) &&
        pool_shortage(&core->machine, &core->load, need, true) == RESOURCE_COUNT)
        return true;
    core->wants_gpu_check = true;
    return false;
}

/* Nothing is reserved for a need that cannot fit beside paused or blocked tasks and workers. Those
 * may never end, and the reservation would then hold up everything else.
 */
static bool deserves_reservation(void *userdata, const Need *need) {
    const Search *search = userdata;
    const Core *core = search->core;
    return need->executor_kind == EXECUTOR_LOCAL && is_allowed(search->owner, need) &&
           pool_shortage(&core->machine, &core->held_indefinitely, need,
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

/* Whether a backfilled task cannot delay the reserved one, however long it runs: it takes no
 * resource that the reserved task lacks now, and all that were backfilled leave enough of the
 * others. */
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

/* Whether the reserved task cannot start until this spec's parent has ended. The parent may be
 * waiting for its child in a way that the scheduler cannot see, so the child may go ahead. */
static bool parent_is_in_the_way(const Core *core, const Spec *spec) {
    const Task *parent = spec->batch->parent ? core_find(core, spec->batch->parent) : NULL;
    if (!parent || !parent->attempt || parent->attempt->held_indefinitely)
        return false;
    Load load = core->held_indefinitely;
    load_add(&load, parent->attempt);
    return pool_shortage(&core->machine, &load, &core->reservation.spec->need, true) !=
           RESOURCE_COUNT;
}

static bool may_backfill(void *userdata, const Need *need) {
    Search *search = userdata;
    return fits_now(search, need) &&
           (leaves_room(search->core, need) || ends_in_time(search, need));
}

static Spec *first_that_fits(Search *search, const RunQueue *queue) {
    return runqueue_find(queue, NULL, fits_now, search);
}

static Spec *first_to_reserve_for(Search *search, const RunQueue *queue) {
    return runqueue_find(queue, NULL, deserves_reservation, search);
}

static Spec *first_to_backfill(Search *search, const RunQueue *queue) {
    Spec *found = runqueue_find(queue, NULL, may_backfill, search), *child = NULL;
    /* The index knows needs and not parents, so children are tried one by one. */
    for (unsigned n = 0; queue->size_class.has_parent && n < CHILDREN_TRIED; n++) {
        child = runqueue_find(queue, child, fits_now, search);
        if (!child || child == found)
            break;
        if (parent_is_in_the_way(search->core, child))
            return child;
    }
    return found;
}

/* A reservation outlasts changes in the owners' ranks, or two owners could take it in turns and
 * neither be served. Only its own owner can displace it, with a task that goes before it. */
static void update_reservation(Search *search, const Candidate *fitting) {
    Reservation *reservation = &search->core->reservation;
    Candidate first = best_of(search, first_to_reserve_for);
    const Spec *old = reservation->spec;
    if (old && first.spec && passes(search, deserves_reservation, old) &&
        (first.spec == old || first.spec->batch->owner != old->batch->owner))
        return;

    reservation->spec = NULL;
    if (first.spec && first.spec != fitting->spec && ranks_before(&first, fitting))
        *reservation = (Reservation){.spec = first.spec, .number = reservation->number + 1};
}

Spec *sched_choose(Core *core, bool cpus_promised, uint64_t *ret_backfilled) {
    Search *search = &(Search){.core = core, .cpus_promised = cpus_promised};
    Reservation *reservation = &core->reservation;
    if (core->nothing_fits)
        return NULL;
    Candidate next = best_of(search, first_that_fits);
    core->nothing_fits = !next.spec && !search->cpus_promised && !core->wants_gpu_check;
    if (!next.spec)
        return NULL;

    update_reservation(search, &next);
    if (reservation->spec && passes(search, fits_now, reservation->spec))
        next.spec = TAKE_PTR(reservation->spec);
    else if (reservation->spec)
        next = best_of(search, first_to_backfill);

    bool goes_ahead = next.spec && reservation->spec && !ends_in_time(search, &next.spec->need);
    *ret_backfilled = goes_ahead ? reservation->number : 0;
    return next.spec;
}
