#include "daemon/sched/choose.h"

#include "daemon/sched/backfill.h"

/* The state of one run queue's search for a task that pre-emption would make room for. */
typedef struct Eviction {
    Search *search;
    Room room;
    bool only_own;
} Eviction;

void decision_clear(Decision *decision) {
    VECTOR_CLEAR(&decision->victims);
}

static Spec *first_that_fits(Search *search, const RunQueue *runqueue) {
    /* Most run queues of a busy machine fail here, without a look at their specs. */
    if (pool_shortage(&search->core->machine, &search->load, runqueue_least(runqueue), false) !=
        RESOURCE_COUNT)
        return NULL;
    return search_in(search, runqueue, fits_now);
}

static bool is_under(const Spec *spec, const Cap *wanted) {
    CAP_FOREACH(cap, spec->batch->owner, spec->queue)
    if (cap == wanted)
        return true;
    return false;
}

/* Whether a need would start in time, if no later task took what is given back under the cap. */
static bool waits_only_for_cap(void *userdata, const Need *need) {
    const Search *search = userdata;
    const Core *core = search->core;
    const Grant wanted = need_grant(&core->machine, search->like, need);
    CAP_FOREACH(cap, search->like->batch->owner, search->like->queue) {
        const CapAmounts used =
            cap_use(cap, cap == search->cap ? BASIS_INDEFINITE : BASIS_COMMITTED);
        if (cap_shortage(cap, &used, &wanted).cap)
            return false;
    }
    return search_allows(search, need) &&
           pool_shortage(&core->machine, &core->held_indefinitely, need, true) == RESOURCE_COUNT;
}

static Spec *first_under_cap(Search *search, const RunQueue *runqueue) {
    return is_under(runqueue_first(runqueue), search->cap)
               ? search_in(search, runqueue, waits_only_for_cap)
               : NULL;
}

/* Under a cap that several users share, small tasks would pass a large one for ever. So if an
 * earlier task waits for what `next` would take of such a cap, that is held back. */
static bool hold_back(Search *search, const Ranked *next) {
    const Machine *machine = &search->core->machine;
    const Spec *spec = next->spec;
    const Grant taken = need_grant(machine, spec, &spec->need);
    CAP_FOREACH(cap, spec->batch->owner, spec->queue) {
        if (!cap->has_limit || cap->kind == CAP_USER || spec->batch->parent > 0 ||
            search->n_held_back == MOST_HELD_BACK)
            continue;
        search->cap = cap;
        Ranked first = search_best(search, first_under_cap);
        if (first.spec == spec || !ranks_before(&first, next))
            continue;
        const CapAmounts used = cap_use(cap, BASIS_COMMITTED);
        const Grant wanted = need_grant(machine, first.spec, &first.spec->need);
        CapShortage shortage = cap_shortage(cap, &used, &wanted);
        if (shortage.cap && cap_part(cap, &taken).of[shortage.resource] > 0) {
            search->held_back[search->n_held_back++] = shortage;
            return true;
        }
    }
    return false;
}

static Ranked best_not_held_back(Search *search, Finder *find) {
    Ranked best;
    do
        best = search_best(search, find);
    while (best.spec && hold_back(search, &best));
    return best;
}

static bool may_borrow(void *userdata, const Need *need) {
    Search *search = userdata;
    return fits_now(search, need) &&
           (!search->core->reservation.spec || cannot_delay_reserved(search, need));
}

/* A booking lifts its user's caps too, up to what is booked. */
static bool may_borrow_booked(void *userdata, const Need *need) {
    const Search *search = userdata;
    return has_open_booking(search->core, search->like->batch->owner->uid, need) &&
           fits_now(userdata, need);
}

static Spec *first_to_borrow(Search *search, const RunQueue *runqueue) {
    return runqueue->size_class.preempt_mode != PREEMPT_NEVER && first_that_fits(search, runqueue)
               ? search_in(search, runqueue, may_borrow)
               : NULL;
}

static Spec *first_booked(Search *search, const RunQueue *runqueue) {
    return search_in(search, runqueue, may_borrow_booked);
}

static Ranked best_borrower(Search *search, Finder *find) {
    search->borrows = true;
    Ranked best = search_best(search, find);
    search->borrows = best.spec != NULL;
    return best;
}

static bool can_claim_more(const Spec *spec) {
    const Batch *batch = spec->batch;
    if (batch->max_running > 0 && batch->n_attempts + spec->n_claims >= batch->max_running)
        return false;
    const Link *unclaimed = spec->ready.next;
    for (uint32_t i = 0; i < spec->n_claims && unclaimed != &spec->ready; i++)
        unclaimed = unclaimed->next;
    return unclaimed != &spec->ready;
}

/* The room that a task of the spec could have, before any victim is taken out. With `only_own` all
 * that is free counts as taken, so that the task can have only what its victims held. */
static Room room_for(const Core *core, const Spec *spec, bool only_own) {
    Room room = room_new(core, BASIS_LATER);
    room_follow(&room, spec);
    const Need *reserved = only_own ? &core->reservation.spec->need : &(Need){0};
    for (Resource r = 0; r < RESOURCE_COUNT; r++)
        if (need_uses(reserved, r))
            room.load.amounts.of[r] = MAX(room.load.amounts.of[r], core->machine.total.of[r]);
    for (size_t i = 0; need_wants_gpu(reserved) && i < core->machine.n_gpus; i++)
        room.load.gpus[i] = MAX(room.load.gpus[i], MILLI);
    return room;
}

/* A reservation whose tasks all have their claims needs no more protection. */
static Spec *still_reserved(const Core *core) {
    Spec *spec = core->reservation.spec;
    return spec && can_claim_more(spec) ? spec : NULL;
}

static bool fits_without_victims(void *userdata, const Need *need) {
    Eviction *eviction = userdata;
    Search *search = eviction->search;
    const Spec *reserved = eviction->only_own ? NULL : still_reserved(search->core);
    return room_fits(&eviction->room, search->like, need, false) && search_allows(search, need) &&
           !search_keeps_back(search, need) &&
           (!reserved || need == &reserved->need || cannot_delay_reserved(search, need)) &&
           search_gpus_are_clear(search, &eviction->room.load, need);
}

/* The first spec from `like` on that fits without the attempts that would yield to `like`. */
static Spec *find_with_victims_of(Search *search, Spec *like, bool only_own) {
    Eviction eviction = {search, room_for(search->core, like, only_own), only_own};
    Spec *found = NULL;
    search->like = like;
    if (victims_take_all(search->core, like, only_own, &eviction.room))
        found = fits_without_victims(&eviction, &like->need)
                    ? like
                    : runqueue_find(like->runqueue, like, fits_without_victims, &eviction);
    while (found && !can_claim_more(found))
        found = runqueue_find(like->runqueue, found, fits_without_victims, &eviction);
    room_clear(&eviction.room);
    return found;
}

/* Past a reservation, --preempt may still exchange its owner's tasks for one no larger. */
static Spec *find_to_claim(Search *search, Spec *like, bool *ret_only_own) {
    Spec *found = find_with_victims_of(search, like, false);
    *ret_only_own = like->preempt && !found && still_reserved(search->core);
    return *ret_only_own ? find_with_victims_of(search, like, true) : found;
}

/* A spec of lower priority than the first may have fewer victims, so it is tried again with those.
 */
static Spec *first_to_claim(Search *search, const RunQueue *runqueue) {
    bool only_own;
    if (runqueue->size_class.executor_kind != EXECUTOR_LOCAL ||
        (search->core->n_preemptible == 0 && !runqueue->size_class.preempts))
        return NULL;
    for (Spec *like = runqueue_first(runqueue), *found;; like = found) {
        found = find_to_claim(search, like, &only_own);
        if (!found || found == like)
            return found;
    }
}

static Ranked best_claimant(Search *search) {
    Spec *reserved = still_reserved(search->core);
    if (reserved && find_with_victims_of(search, reserved, false) == reserved)
        return rank_of(search->core, reserved);
    return search_best(search, first_to_claim);
}

static Decision decide_claim(Search *search, Spec *spec) {
    const Core *core = search->core;
    Decision decision = {DECISION_CLAIM, .spec = spec};
    bool only_own;
    find_to_claim(search, spec, &only_own);
    _cleanup_room_ Room room = room_for(core, spec, only_own);
    victims_choose(core, spec, only_own, &room, &decision.victims);
    if (need_wants_gpu(&spec->need))
        pool_choose_gpus(&core->machine, &room.load, &spec->need, true, &decision.gpus);
    for (size_t i = 0; i < decision.victims.n; i++)
        decision.takes_over |= decision.victims.items[i]->preempt_mode == PREEMPT_NEVER;
    return decision;
}

static Decision decide_start(Search *search, Spec *spec) {
    const Core *core = search->core;
    Decision decision = {DECISION_START, spec, .borrows = search->borrows};
    if (need_wants_gpu(&spec->need))
        pool_choose_gpus(&core->machine, &search->load, &spec->need, true, &decision.gpus);
    search->like = spec;
    if (!core->reservation.spec || yields_to_reserved(search, &spec->need))
        return decision;
    if (ends_before_reserved(search, &spec->need))
        decision.timed_for = core->reservation.number;
    else
        decision.backfilled = core->reservation.number;
    return decision;
}

/* The frozen victim that is owed CPUs first: of the highest queue, and then the oldest. One that
 * its owner has paused, or that a cap or booking keeps from resuming, is owed none. */
static Attempt *next_to_resume(Search *search) {
    const Core *core = search->core;
    Attempt *next = NULL;
    LIST_FOREACH (attempt, &core->attempts, Attempt, link) {
        const Spec *spec = attempt->task->spec;
        const Need need = {.amounts.of[RESOURCE_CPUS] = attempt->cpus, .time_limit = 1};
        const Grant wanted = {need.amounts, .borrowed = attempt_grant(attempt).borrowed};
        if (attempt->suspended && !attempt->task->held &&
            (!next || spec->queue->rules->priority > next->task->spec->queue->rules->priority) &&
            !caps_shortage(spec->batch->owner, spec->queue, &wanted, BASIS_COMMITTED).cap &&
            pool_shortage(&core->machine, &core->held_indefinitely, &need, false) ==
                RESOURCE_COUNT &&
            !outlook_conflict(core, &search->outlook, spec, &need, core->now.realtime))
            next = attempt;
    }
    return next;
}

static Decision decide_resume(const Search *search, Attempt *suspended) {
    if (!suspended || search->cpus_promised ||
        pool_shortage(&search->core->machine, &search->load,
                      &(Need){.amounts.of[RESOURCE_CPUS] = suspended->cpus},
                      false) != RESOURCE_COUNT)
        return (Decision){0};
    return (Decision){DECISION_RESUME, .suspended = suspended};
}

/* The task that starts if nobody is pre-empted and nothing is borrowed. */
static Ranked choose_within_caps(Search *search, const Ranked *fitting) {
    Core *core = search->core;
    Spec *reserved = core->reservation.spec;
    if (!reserved || !fitting->spec)
        return *fitting;
    if (search_passes(search, fits_now, reserved))
        return rank_of(core, reserved);
    return best_not_held_back(search, first_to_backfill);
}

Decision sched_choose(Core *core, bool cpus_promised) {
    if (core->nothing_fits)
        return (Decision){0};
    _cleanup_(search_clear) Search search = search_new(core);
    Attempt *suspended = core->n_suspended > 0 ? next_to_resume(&search) : NULL;
    search.cpus_promised = cpus_promised;
    search.suspended = suspended;

    Ranked next = {0};
    if (core->bookings.n > 0 && (next = best_borrower(&search, first_booked)).spec) {
        search.borrows = false;
        search.borrows = !search_passes(&search, fits_now, next.spec);
        return decide_start(&search, next.spec);
    }

    const Ranked fitting = best_not_held_back(&search, first_that_fits);
    bool may_preempt = core->n_preemptible > 0 || core->n_urgent > 0;
    if (fitting.spec || may_preempt || core->n_yielding > 0)
        reservation_update(&search, &fitting);
    next = choose_within_caps(&search, &fitting);

    bool reserved_fits = next.spec && next.spec == core->reservation.spec;
    const Ranked claimant = may_preempt && !reserved_fits ? best_claimant(&search) : (Ranked){0};
    if (claimant.spec && claimant.spec != next.spec && ranks_before(&claimant, &next))
        return decide_claim(&search, claimant.spec);

    Decision resume = next.spec ? (Decision){0} : decide_resume(&search, suspended);
    if (resume.kind != DECISION_NONE)
        return resume;
    if (!next.spec && core->n_yielding > 0)
        next = best_borrower(&search, first_to_borrow);
    if (next.spec && next.spec == core->reservation.spec)
        core->reservation.spec = NULL;
    if (next.spec)
        return decide_start(&search, next.spec);

    /* What a reservation or a booking lets start changes with the time alone. */
    core->nothing_fits =
        !fitting.spec && !cpus_promised && !core->wants_gpu_check && core->bookings.n == 0;
    return (Decision){0};
}

Decision sched_review_claim(Core *core, const Claim *claim) {
    _cleanup_(search_clear) Search search = search_new(core);
    Spec *spec = claim->spec;
    Decision decision = {DECISION_START, spec, .takes_over = claim->takes_over};
    if (!spec->runqueue || !can_claim_more(spec))
        return (Decision){0};
    if (!search_passes(&search, fits_now, spec)) {
        decision.kind = DECISION_CLAIM;
        search.load = pool_load(core, BASIS_LATER);
        if (!search_allows(&search, &spec->need) ||
            !search_within_caps(&search, &spec->need, BASIS_LATER) ||
            pool_shortage(&core->machine, &search.load, &spec->need, true) != RESOURCE_COUNT)
            return (Decision){0};
    }
    if (need_wants_gpu(&spec->need))
        pool_choose_gpus(&core->machine, &search.load, &spec->need, true, &decision.gpus);
    return decision;
}

Decision sched_choose_resume(Core *core) {
    _cleanup_(search_clear) Search search = search_new(core);
    return decide_resume(&search, next_to_resume(&search));
}
