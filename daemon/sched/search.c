#include "daemon/sched/search.h"

#include "daemon/sched/pressure.h"
#include "daemon/sched/share.h"
#include "daemon/sched/victims.h"

/* A GPU is handed out only within this time of a check for processes outside the scheduler. */
#define GPU_CHECK_LASTS USEC_PER_SEC
/* In each run queue, the specs that are passed over because they wait for memory. */
#define MOST_PASSED_OVER 32

Search search_new(Core *core) {
    Search search = {core, .load = pool_load(core, BASIS_COMMITTED)};
    outlook_build(core, &search.outlook);
    return search;
}

void search_clear(Search *search) {
    VECTOR_CLEAR(&search->outlook);
}

/* Without the queue's priority. */
static Ranked rank_of_owner(const Core *core, const Owner *owner) {
    bool is_booked = has_open_booking(core, owner->uid);
    return (Ranked){NULL, is_booked ? BOOKING_PRIORITY : 0,
                    fair_share_rank(owner, dominant_share(&core->machine, &owner->used))};
}

Ranked rank_of(const Core *core, Spec *spec) {
    Ranked owner = rank_of_owner(core, spec->batch->owner);
    return (Ranked){spec, owner.priority + spec->queue->rules->priority, owner.share};
}

bool ranks_before(const Ranked *a, const Ranked *b) {
    if (!a->spec || !b->spec)
        return a->spec != NULL;
    if (a->priority != b->priority)
        return a->priority > b->priority;
    const Owner *x = a->spec->batch->owner, *y = b->spec->batch->owner;
    if (x != y && a->share != b->share)
        return a->share < b->share;
    if (x != y && x->served_at != y->served_at)
        return x->served_at < y->served_at;
    return x == y ? spec_goes_before(a->spec, b->spec)
                  : a->spec->batch->first < b->spec->batch->first;
}

static bool is_used_up(const Search *search, const Query *query, Owner *owner, Resource resource) {
    const Core *core = search->core;
    if (query->load->amounts.of[resource] >= core->machine.total.of[resource])
        return true;
    for (size_t i = 0; query->basis != BASIS_NOTHING && i <= owner->groups.n; i++) {
        const Cap *cap = i == 0 ? &owner->cap : &owner->groups.items[i - 1]->cap;
        uint64_t limit = cap->limit.of[resource];
        if (limit > 0 && cap_use(cap, query->basis).of[resource] >= limit)
            return !has_open_booking(core, owner->uid);
    }
    return false;
}

/* Whether all the owner's tasks need one resource, of which they can have none. */
static bool is_ruled_out(const Search *search, const Query *query, Owner *owner) {
    for (Resource r = 0; r < RESOURCE_COUNTED; r++)
        if (owner->n_needing[r] == owner->n_active && is_used_up(search, query, owner, r))
            return true;
    return false;
}

/* Whether a task of the owner's, of this rank, could come before the best so far. */
static bool could_beat(const Owner *owner, const Ranked *rank, const Ranked *best) {
    if (!best->spec || rank->priority != best->priority)
        return !best->spec || rank->priority > best->priority;
    if (rank->share != best->share)
        return rank->share < best->share;
    return owner->served_at <= best->spec->batch->owner->served_at;
}

static void search_owner(Search *search, const Query *query, Owner *owner, Ranked *best) {
    /* Until there is a task to beat, the cheaper test is whether the owner can have anything. */
    bool is_unchecked = best->spec != NULL;
    if (!is_unchecked && is_ruled_out(search, query, owner))
        return;
    const Ranked base = rank_of_owner(search->core, owner);
    LIST_FOREACH (runqueue, &owner->active, RunQueue, link) {
        Ranked candidate = {NULL, base.priority + runqueue->queue->rules->priority, base.share};
        if (!could_beat(owner, &candidate, best) ||
            (TAKE(is_unchecked, false) && is_ruled_out(search, query, owner)) ||
            (query->is_too_low &&
             query->is_too_low(search, owner, runqueue->queue->rules->priority)))
            return;
        /* Otherwise a GPU would be checked for a task that is not next anyway. */
        candidate.spec = best->spec ? runqueue_first(runqueue) : NULL;
        if (best->spec && !ranks_before(&candidate, best))
            continue;
        candidate.spec = query->find(search, runqueue);
        if (ranks_before(&candidate, best))
            *best = candidate;
    }
}

Ranked search_best(Search *search, const Query *query) {
    Ranked best = query->bound;
    LIST_FOREACH (owner, &search->core->contenders, Owner, link)
        search_owner(search, query, owner, &best);
    return best;
}

Ranked search_best_of(Search *search, const Query *query, Owner *owner) {
    Ranked best = query->bound;
    search_owner(search, query, owner, &best);
    return best;
}

bool search_finds_memory(const Search *search, const Spec *spec) {
    bool suffices = memory_verdict(search->core, spec) == MEMORY_SUFFICES;
    search->core->waits_for_memory |= !suffices;
    return suffices;
}

/* A test may pass a need for the sake of the priority of `like`, so what it finds at a lower
 * priority is looked for again at that one. */
Spec *search_in(Search *search, const RunQueue *runqueue, NeedTest *test) {
    const Spec *after = NULL;
    unsigned n_passed_over = 0;
    for (Spec *found = runqueue_first(runqueue); n_passed_over < MOST_PASSED_OVER;) {
        search->like = found;
        if (!(found = runqueue_find(runqueue, after, test, search)))
            break;
        if (found->priority < search->like->priority)
            continue;
        if (search_finds_memory(search, found))
            return found;
        /* That wait is short, and must not change the order of its owner's tasks. */
        if (memory_verdict(search->core, found) == MEMORY_UNKNOWN_KIND)
            break;
        after = found;
        n_passed_over++;
    }
    return NULL;
}

bool search_passes(Search *search, NeedTest *test, const Spec *spec) {
    search->like = spec;
    return test(search, &spec->need) && search_finds_memory(search, spec);
}

bool spec_is_barred(const Spec *like, const Need *need) {
    const Queue *queue = like->queue;
    return need->missing || like->batch->owner->suspension ||
           owner_waits_for_disk(like->batch->owner, need) ||
           (spec_is_queued_work(like) && (!queue->is_defined || queue->drain_reason));
}

bool search_allows(const Search *search, const Load *load, const Need *need) {
    const Core *core = search->core;
    return !spec_is_barred(search->like, need) &&
           !outlook_conflict(core, &search->outlook, load, search->like, need, core->now.realtime);
}

static Grant wanted_by(const Search *search, const Need *need) {
    Grant wanted = need_grant(search->core, search->like, need);
    wanted.borrowed |= search->borrows ? borrowable(spec_preempt_mode(search->like)) : 0;
    return wanted;
}

bool takes_held_back(const Search *search, const HeldBack *held, const Grant *wanted,
                     const Need *need) {
    return cap_part(held->shortage.cap, wanted).of[held->shortage.resource] > 0 &&
           (need->time_limit == 0 || search->core->now.monotonic + need->time_limit > held->until);
}

/* A child is not held back, as its parent may hold what the earlier task waits for. */
static bool is_held_back(const Search *search, const Need *need) {
    const Spec *like = search->like;
    if (search->n_held_back == 0 || like->batch->parent > 0)
        return false;
    const Grant wanted = wanted_by(search, need);
    CAP_FOREACH (cap, like->batch->owner, like->queue)
        for (size_t i = 0; i < search->n_held_back; i++)
            if (search->held_back[i].shortage.cap == cap &&
                takes_held_back(search, &search->held_back[i], &wanted, need))
                return true;
    return false;
}

bool search_keeps_back(const Search *search, const Need *need) {
    const Attempt *suspended = search->suspended;
    return is_held_back(search, need) ||
           (suspended && need_uses(need, RESOURCE_CPUS) &&
            (search->borrows || !spec_outranks(search->core, search->like, suspended->task->spec,
                                               suspended->is_borrower)));
}

bool search_within_caps(const Search *search, const Need *need, Basis basis) {
    const Grant wanted = wanted_by(search, need);
    return !caps_shortage(search->like->batch->owner, search->like->queue, &wanted, basis).cap;
}

bool queue_is_full(const RunQueue *runqueue, Basis basis) {
    const Cap *cap = &runqueue->queue->cap;
    if (!cap->has_limit)
        return false;
    const CapAmounts used = cap_use(cap, basis);
    const SizeClass *size_class = &runqueue->size_class;
    for (unsigned r = 0; r < CAP_SIZE; r++)
        if (cap->limit.of[r] > 0 && used.of[r] >= cap->limit.of[r] &&
            (r == CAP_RUNNING ? size_class->is_queued_work : size_class->bits[r]))
            return true;
    return false;
}

bool gpu_check_is_stale(const Core *core) {
    return core->gpus_checked_at == 0 ||
           core->now.monotonic >= core->gpus_checked_at + GPU_CHECK_LASTS;
}

bool search_gpus_are_clear(const Search *search, const Load *load, const Need *need) {
    Core *core = search->core;
    if (!need_wants_gpu(need) ||
        (!gpu_check_is_stale(core) &&
         pool_shortage(&core->machine, load, need, true) == RESOURCE_COUNT))
        return true;
    core->wants_gpu_check = true;
    return false;
}

bool fits_now(void *userdata, const Need *need) {
    const Search *search = userdata;
    const Core *core = search->core;
    if (pool_shortage(&core->machine, &search->load, need, false) != RESOURCE_COUNT ||
        !search_within_caps(search, need, BASIS_COMMITTED) ||
        !search_allows(search, &search->load, need) || search_keeps_back(search, need) ||
        (search->cpus_promised && need_uses(need, RESOURCE_CPUS)))
        return false;
    if (executor_traits[need->executor_kind].is_remote)
        return core->n_remote < core->policy.remote_slots;
    return search_gpus_are_clear(search, &search->load, need);
}

Spec *first_that_fits(Search *search, const RunQueue *runqueue) {
    /* Most run queues of a busy machine fail here, without a look at their specs. */
    if (queue_is_full(runqueue, BASIS_COMMITTED) ||
        pool_shortage(&search->core->machine, &search->load, runqueue_least(runqueue), false) !=
            RESOURCE_COUNT)
        return NULL;
    return search_in(search, runqueue, fits_now);
}
