#include "daemon/sched/backfill.h"

#include "daemon/model/lookup.h"
#include "daemon/sched/forecast.h"
#include "daemon/sched/victims.h"

/* In each run queue, the specs that fit and whose parent is looked at; see parent_is_in_the_way().
 */
#define CHILDREN_TRIED 32

typedef struct ExpectedEnd {
    usec_t at;
    const Attempt *attempt;
    bool is_guess;
} ExpectedEnd;

/* Nothing is reserved for a need that cannot fit beside paused or blocked tasks and workers. Those
 * may never end, and the reservation would then hold up everything else. */
static bool deserves_reservation(void *userdata, const Need *need) {
    const Search *search = userdata;
    const Core *core = search->core;
    return executor_traits[need->executor_kind].holds_resources &&
           pool_shortage(&core->machine, &core->held_indefinitely, need,
                         !gpu_check_is_stale(core)) == RESOURCE_COUNT &&
           search_within_caps(search, need, BASIS_COMMITTED) &&
           search_allows(search, &core->held_indefinitely, need) &&
           !search_keeps_back(search, need);
}

/* A task of which no end is known is expected to run as long again as it has so far. */
static ExpectedEnd expected_end(const Core *core, const Attempt *attempt, const Spec *reserved) {
    usec_t now = core->now.monotonic;
    usec_t end = yield_mode(core, attempt, reserved) == PREEMPT_REQUEUE
                     ? now
                     : attempt_expected_end(core, attempt);
    if (end != USEC_INFINITY)
        return (ExpectedEnd){end, .attempt = attempt};
    return (ExpectedEnd){now + saturating_sub(now, attempt->started.monotonic), attempt, true};
}

static int compare_ends(const void *a, const void *b) {
    return CMP(((const ExpectedEnd *)a)->at, ((const ExpectedEnd *)b)->at);
}

usec_t expected_fit(const Core *core, const Spec *spec, bool *ret_is_guess) {
    *ret_is_guess = false;
    _cleanup_vector_ VECTOR(ExpectedEnd) ends = {0};
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        if (!attempt->held_indefinitely && !attempt->prefetched)
            VECTOR_PUSH(&ends, expected_end(core, attempt, spec));
    if (ends.n > 1)
        qsort(ends.items, ends.n, sizeof(ExpectedEnd), compare_ends);

    _cleanup_room_ Room room = room_new(core, BASIS_NOTHING);
    room_follow(&room, spec);
    room.load = core->load;
    for (size_t i = 0; i < room.caps.n; i++)
        room.caps.items[i].used = room.caps.items[i].cap->used[USE_HELD];
    usec_t at = core->now.monotonic;
    for (size_t i = 0; i < ends.n && !room_fits(&room, spec, &spec->need, true); i++) {
        const Grant grant = attempt_grant(ends.items[i].attempt);
        room_change(&room, ends.items[i].attempt->task->spec, &grant, -1);
        at = MAX(at, ends.items[i].at);
        *ret_is_guess |= ends.items[i].is_guess;
    }
    return at;
}

/* Whether the need can get only GPUs of another model than the reserved task's, for now. */
static bool keeps_off_model(const Core *core, const Need *need, const Need *reserved) {
    for (size_t i = 0; i < core->machine.n_gpus; i++)
        if (!((need->unfit_gpus | reserved->unfit_gpus) >> i & 1) && core->load.gpus[i] < MILLI)
            return false;
    return reserved->unfit_gpus != 0;
}

/* Whether a backfilled task cannot delay the reserved one, however long it runs: it takes no
 * resource that the reserved task lacks now, and all that were backfilled leave enough of the
 * others. */
static bool leaves_room(const Core *core, const Need *need) {
    const Need *reserved = &core->reservation.spec->need;
    bool only_unchecked =
        pool_shortage(&core->machine, &core->load, reserved, false) == RESOURCE_COUNT;

    for (Resource r = 0; r < RESOURCE_COUNT; r++) {
        if (!need_uses(need, r) || !need_uses(reserved, r) ||
            (r == RESOURCE_GPUS && keeps_off_model(core, need, reserved)))
            continue;
        uint64_t total = core->machine.total.of[r], wanted = reserved->amounts.of[r];
        uint64_t taken = core->load.amounts.of[r] + (only_unchecked ? need->amounts.of[r] : 0);
        if (r == RESOURCE_GPUS || taken + wanted > total ||
            core->reservation.ahead.of[r] + need->amounts.of[r] + wanted > total)
            return false;
    }
    return true;
}

/* A learnt duration is no promise. Set against a guess, which grows with time, it could let tasks
 * pass for ever. */
bool ends_before_reserved(Search *search, const Need *need) {
    Core *core = search->core;
    if (need->duration == USEC_INFINITY)
        return false;
    if (search->reserved_start == 0)
        search->reserved_start =
            expected_fit(core, core->reservation.spec, &search->start_is_guessed);
    usec_t duration = search->start_is_guessed ? need->time_limit : need->duration;
    return duration > 0 && core->now.monotonic + duration <= search->reserved_start;
}

bool yields_to_reserved(const Search *search, const Need *need) {
    const Spec *reserved = search->core->reservation.spec;
    PreemptMode mode = spec_preempt_mode(search->like);
    for (Resource r = 0; mode == PREEMPT_FREEZE && r < RESOURCE_COUNT; r++)
        if (r != RESOURCE_CPUS && need_uses(need, r) && need_uses(&reserved->need, r))
            return false;
    return mode != PREEMPT_NEVER &&
           spec_outranks(search->core, reserved, search->like, search->borrows);
}

bool cannot_delay_reserved(Search *search, const Need *need) {
    return leaves_room(search->core, need) || yields_to_reserved(search, need) ||
           ends_before_reserved(search, need);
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
    return fits_now(userdata, need) && cannot_delay_reserved(userdata, need);
}

Spec *first_to_backfill(Search *search, const RunQueue *runqueue) {
    if (queue_is_full(runqueue, BASIS_COMMITTED))
        return NULL;
    Spec *found = search_in(search, runqueue, may_backfill), *child = NULL;
    /* The index knows needs and not parents, so children are tried one by one. */
    for (unsigned n = 0; runqueue->size_class.has_parent && n < CHILDREN_TRIED; n++) {
        child = runqueue_find(runqueue, child, fits_now, search);
        if (!child || child == found)
            break;
        if (parent_is_in_the_way(search->core, child) && search_passes(search, fits_now, child))
            return child;
    }
    return found;
}

static Spec *first_to_reserve_for(Search *search, const RunQueue *runqueue) {
    return queue_is_full(runqueue, BASIS_COMMITTED)
               ? NULL
               : search_in(search, runqueue, deserves_reservation);
}

/* A reservation outlasts changes in the owners' shares, or two owners could take it in turns and
 * neither be served. Only a queue of higher priority can displace it, or its own owner with a task
 * that goes before it. */
void reservation_update(Search *search, const Ranked *fitting) {
    Reservation *reservation = &search->core->reservation;
    Query query = {first_to_reserve_for, &search->core->held_indefinitely,
                   .basis = BASIS_COMMITTED};
    if (fitting->spec && executor_traits[fitting->spec->need.executor_kind].holds_resources)
        query.bound = *fitting;
    Ranked first = search_best(search, &query);
    Spec *old = reservation->spec;
    if (old && first.spec && search_passes(search, deserves_reservation, old) &&
        (first.spec == old || (first.spec->batch->owner != old->batch->owner &&
                               first.priority <= rank_of(search->core, old).priority)))
        return;

    reservation->spec = NULL;
    search->reserved_start = 0;
    if (first.spec != fitting->spec && ranks_before(&first, fitting))
        *reservation = (Reservation){.spec = first.spec, .number = reservation->number + 1};
}
