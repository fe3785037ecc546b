#include "daemon/sched/claimant.h"

#include "daemon/sched/backfill.h"

/* The state of one run queue's search for a task that pre-emption would make room for. */
typedef struct Eviction {
    Search *search;
    Room room;
    bool only_own;
} Eviction;

bool can_claim_more(const Spec *spec) {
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
static Room room_for(const Search *search, const Spec *spec, bool only_own) {
    const Core *core = search->core;
    Room room = room_new(core, BASIS_LATER);
    room.outlook = &search->outlook;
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
    return room_fits(&eviction->room, search->like, need, false) &&
           !spec_is_barred(search->like, need) && !search_keeps_back(search, need) &&
           (!reserved || need == &reserved->need || cannot_delay_reserved(search, need)) &&
           search_gpus_are_clear(search, &eviction->room.load, need);
}

/* The first spec from `like` on that fits without the attempts that would yield to `like`. */
static Spec *find_with_victims_of(Search *search, Spec *like, bool only_own) {
    Eviction eviction = {search, room_for(search, like, only_own), only_own};
    Spec *found = NULL;
    search->like = like;
    if (victims_take_all(search->core, like, only_own, &eviction.room))
        found = fits_without_victims(&eviction, &like->need)
                    ? like
                    : runqueue_find(like->runqueue, like, fits_without_victims, &eviction);
    while (found && (!can_claim_more(found) || !search_finds_memory(search, found)))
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

static bool has_yieldable(const Cap *cap) {
    const CapAmounts *yieldable = &cap->used[USE_YIELDABLE];
    return yieldable->of[CAP_RUNNING] > 0 || yieldable->of[RESOURCE_CPUS] > 0;
}

static int64_t lowest_yielding_priority(const Core *core) {
    int64_t lowest = INT64_MAX;
    for (size_t i = 0; i < core->queues.n; i++)
        if (has_yieldable(&core->queues.items[i]->cap))
            lowest = MIN(lowest, (int64_t)core->queues.items[i]->rules->priority);
    return lowest;
}

static bool outranks_nobody(const Search *search, const Owner *owner, int32_t priority) {
    return search->core->n_borrowers == 0 && priority <= search->lowest_yielding &&
           (priority < search->lowest_yielding || !has_yieldable(&owner->cap)) &&
           !has_open_booking(search->core, owner->uid);
}

/* A quick test that most run queues fail, so that the attempts need not be visited for each. */
static bool may_have_victims(Search *search, const RunQueue *runqueue) {
    const Core *core = search->core;
    const Need *least = runqueue_least(runqueue);
    if (runqueue->size_class.preempts)
        return true;
    if (outranks_nobody(search, runqueue->owner, runqueue->queue->rules->priority) ||
        queue_is_full(runqueue, BASIS_UNYIELDING) ||
        pool_shortage(&core->machine, search->unyielding, least, false) != RESOURCE_COUNT)
        return false;
    search->like = runqueue_first(runqueue);
    return search_within_caps(search, least, BASIS_UNYIELDING);
}

/* A spec of lower priority than the first may have fewer victims, so it is tried again with those.
 */
static Spec *first_to_claim(Search *search, const RunQueue *runqueue) {
    bool only_own;
    if (!executor_traits[runqueue->size_class.executor_kind].holds_resources ||
        !may_have_victims(search, runqueue))
        return NULL;
    for (Spec *like = runqueue_first(runqueue), *found;; like = found) {
        found = find_to_claim(search, like, &only_own);
        if (!found || found == like)
            return found;
    }
}

Ranked best_claimant(Search *search, const Ranked *next) {
    Core *core = search->core;
    Spec *reserved = still_reserved(core);
    Ranked best;
    if (reserved && find_with_victims_of(search, reserved, false) == reserved)
        best = rank_of(core, reserved);
    else {
        const Load unyielding = pool_load(core, BASIS_UNYIELDING), nothing = {0};
        search->unyielding = &unyielding;
        search->lowest_yielding = lowest_yielding_priority(core);
        /* --preempt displaces tasks that are not preemptible too. */
        const Query query =
            core->n_urgent > 0
                ? (Query){first_to_claim, &nothing, BASIS_NOTHING, .bound = *next}
                : (Query){first_to_claim, &unyielding, BASIS_UNYIELDING, *next, outranks_nobody};
        best = search_best(search, &query);
        search->unyielding = NULL;
    }
    return best.spec != next->spec && ranks_before(&best, next) ? best : (Ranked){0};
}

void claimant_plan(Search *search, Spec *spec, Attempts *victims, GpuChoice *ret_gpus) {
    const Core *core = search->core;
    bool only_own;
    find_to_claim(search, spec, &only_own);
    _cleanup_room_ Room room = room_for(search, spec, only_own);
    victims_choose(core, spec, only_own, &room, victims);
    *ret_gpus = (GpuChoice){0};
    if (need_wants_gpu(&spec->need))
        pool_choose_gpus(&core->machine, &room.load, &spec->need, true, ret_gpus);
}
