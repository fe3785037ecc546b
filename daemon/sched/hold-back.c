#include "daemon/sched/hold-back.h"

#include "daemon/sched/backfill.h"

static bool is_under(const RunQueue *runqueue, const Cap *wanted) {
    CAP_FOREACH (cap, runqueue->owner, runqueue->queue)
        if (cap == wanted)
            return true;
    return false;
}

/* Whether a need would start in time, if no later task took what is given back under the cap. */
static bool waits_only_for_cap(void *userdata, const Need *need) {
    const Search *search = userdata;
    const Core *core = search->core;
    const Grant wanted = need_grant(core, search->like, need);
    CAP_FOREACH (cap, search->like->batch->owner, search->like->queue) {
        const CapAmounts used =
            cap_use(cap, cap == search->cap ? BASIS_INDEFINITE : BASIS_COMMITTED);
        if (cap_shortage(cap, &used, &wanted).cap)
            return false;
    }
    return search_allows(search, &core->held_indefinitely, need) &&
           pool_shortage(&core->machine, &core->held_indefinitely, need, true) == RESOURCE_COUNT;
}

static Spec *first_under_cap(Search *search, const RunQueue *runqueue) {
    bool waits_for_queue =
        search->cap != &runqueue->queue->cap && queue_is_full(runqueue, BASIS_COMMITTED);
    return is_under(runqueue, search->cap) && !waits_for_queue
               ? search_in(search, runqueue, waits_only_for_cap)
               : NULL;
}

/* Every task takes the same of `running`, so none can be too large for it. */
static bool takes_an_amount(const Cap *cap, const Grant *grant) {
    const CapAmounts part = cap_part(cap, grant);
    for (Resource r = 0; r < RESOURCE_COUNTED; r++)
        if (cap->limit.of[r] > 0 && part.of[r] > 0)
            return true;
    return false;
}

static HeldBack held_back_under(Search *search, const Cap *cap, const Ranked *next,
                                const Grant *taken) {
    const Core *core = search->core;
    const Query query = {first_under_cap, &core->held_indefinitely, BASIS_NOTHING, .bound = *next};
    search->cap = cap;
    const Ranked first = cap->kind == CAP_USER
                             ? search_best_of(search, &query, next->spec->batch->owner)
                             : search_best(search, &query);
    if (first.spec == next->spec || (cap->kind == CAP_USER && first.priority == next->priority &&
                                     first.spec->priority == next->spec->priority))
        return (HeldBack){0};

    const CapAmounts used = cap_use(cap, BASIS_COMMITTED);
    const Grant wanted = need_grant(core, first.spec, &first.spec->need);
    HeldBack held = {cap_shortage(cap, &used, &wanted), .spec = first.spec};
    if (!held.shortage.cap)
        return (HeldBack){0};
    held.until = expected_fit(core, first.spec, &(bool){0});
    return takes_held_back(search, &held, taken, &next->spec->need) ? held : (HeldBack){0};
}

HeldBack held_back_from(Search *search, Spec *spec) {
    const Ranked next = rank_of(search->core, spec);
    const Grant taken = need_grant(search->core, spec, &spec->need);
    HeldBack held = {0};
    CAP_FOREACH (cap, spec->batch->owner, spec->queue)
        if (!held.spec && spec->batch->parent == 0 && takes_an_amount(cap, &taken))
            held = held_back_under(search, cap, &next, &taken);
    return held;
}

Ranked search_past_held_back(Search *search, const Query *query) {
    for (;;) {
        const Ranked best = search_best(search, query);
        if (!best.spec || search->n_held_back == MOST_HELD_BACK)
            return best;
        const HeldBack held = held_back_from(search, best.spec);
        if (!held.spec)
            return best;
        search->held_back[search->n_held_back++] = held;
    }
}
