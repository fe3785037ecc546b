#include "daemon/sched/choose.h"

#include "daemon/sched/backfill.h"
#include "daemon/sched/claimant.h"
#include "daemon/sched/hold-back.h"

void decision_clear(Decision *decision) {
    VECTOR_CLEAR(&decision->victims);
}

static bool may_borrow(void *userdata, const Need *need) {
    Search *search = userdata;
    return fits_now(search, need) &&
           (!search->core->reservation.spec || cannot_delay_reserved(search, need));
}

static Spec *first_to_borrow(Search *search, const RunQueue *runqueue) {
    return runqueue->size_class.preempt_mode != PREEMPT_NEVER && first_that_fits(search, runqueue)
               ? search_in(search, runqueue, may_borrow)
               : NULL;
}

static Ranked best_borrower(Search *search) {
    search->borrows = true;
    Ranked best =
        search_best(search, &(Query){first_to_borrow, &search->load, .basis = BASIS_NOTHING});
    search->borrows = best.spec != NULL;
    return best;
}

/* A task that its owner's booking lets past their caps borrows only if it has to. */
static bool exceeds_caps(const Core *core, const Spec *spec) {
    Grant wanted = need_grant(core, spec, &spec->need);
    return TAKE(wanted.borrowed, 0) != 0 &&
           caps_shortage(spec->batch->owner, spec->queue, &wanted, BASIS_COMMITTED).cap;
}

static Decision decide_claim(Search *search, Spec *spec) {
    Decision decision = {DECISION_CLAIM, .spec = spec};
    claimant_plan(search, spec, &decision.victims, &decision.gpus);
    for (size_t i = 0; i < decision.victims.n; i++)
        decision.takes_over |= decision.victims.items[i]->preempt_mode == PREEMPT_NEVER;
    return decision;
}

static Decision decide_start(Search *search, Spec *spec) {
    const Core *core = search->core;
    Decision decision = {DECISION_START, spec,
                         .borrows = search->borrows || exceeds_caps(core, spec)};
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
            !outlook_conflict(core, &search->outlook, &search->load, spec, &need,
                              core->now.realtime))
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
    return search_past_held_back(
        search, &(Query){first_to_backfill, &search->load, .basis = BASIS_COMMITTED});
}

Decision sched_choose(Core *core, bool cpus_promised) {
    if (core->nothing_fits)
        return (Decision){0};
    _cleanup_(search_clear) Search search = search_new(core);
    Attempt *suspended = core->n_suspended > 0 ? next_to_resume(&search) : NULL;
    search.cpus_promised = cpus_promised;
    search.suspended = suspended;

    const Ranked fitting = search_past_held_back(
        &search, &(Query){first_that_fits, &search.load, .basis = BASIS_COMMITTED});
    bool may_preempt = core->n_preemptible > 0 || core->n_urgent > 0;
    if (fitting.spec || may_preempt || core->n_yielding > 0)
        reservation_update(&search, &fitting);
    Ranked next = choose_within_caps(&search, &fitting);

    bool reserved_fits = next.spec && next.spec == core->reservation.spec;
    const Ranked claimant =
        may_preempt && !reserved_fits ? best_claimant(&search, &next) : (Ranked){0};
    if (claimant.spec)
        return decide_claim(&search, claimant.spec);

    Decision resume = next.spec ? (Decision){0} : decide_resume(&search, suspended);
    if (resume.kind != DECISION_NONE)
        return resume;
    if (!next.spec && core->n_yielding > 0)
        next = best_borrower(&search);
    if (next.spec && next.spec == core->reservation.spec)
        core->reservation.spec = NULL;
    if (next.spec)
        return decide_start(&search, next.spec);

    /* What a reservation or a booking lets start changes with the time alone. */
    bool hangs_on_time = search.n_held_back > 0 || core->bookings.n > 0 || fitting.spec ||
                         (core->reservation.spec && (may_preempt || core->n_yielding > 0));
    core->nothing_fits =
        !hangs_on_time && !cpus_promised && !core->wants_gpu_check && !core->waits_for_memory;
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
        if (!search_allows(&search, &search.load, &spec->need) ||
            !search_within_caps(&search, &spec->need, BASIS_LATER) ||
            pool_shortage(&core->machine, &search.load, &spec->need, true) != RESOURCE_COUNT)
            return (Decision){0};
    } else
        decision.borrows = exceeds_caps(core, spec);
    if (need_wants_gpu(&spec->need))
        pool_choose_gpus(&core->machine, &search.load, &spec->need, true, &decision.gpus);
    return decision;
}

Decision sched_choose_resume(Core *core) {
    _cleanup_(search_clear) Search search = search_new(core);
    return decide_resume(&search, next_to_resume(&search));
}
