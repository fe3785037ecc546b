#include "daemon/core/dispatch.h"

#include "daemon/core/attempt.h"
#include "daemon/core/claims.h"
#include "daemon/core/preempt.h"
#include "daemon/core/prefetch.h"
#include "daemon/core/waiter.h"

/* Returns whether there was anything to do. */
static bool carry_out(Core *core, Decision decision) {
    if (decision.kind == DECISION_START)
        prefetch_start(core, &decision);
    else if (decision.kind == DECISION_RESUME)
        attempt_set_paused(core, decision.suspended, false);
    else if (decision.kind == DECISION_CLAIM) {
        claim_add(core, (Claim){decision.spec, decision.gpus, decision.takes_over});
        for (size_t i = 0; i < decision.victims.n; i++)
            attempt_preempt(core, decision.victims.items[i],
                            decision.victims.items[i]->preempt_mode ?: PREEMPT_REQUEUE,
                            task_id(spec_first_ready(decision.spec)));
    }
    decision_clear(&decision);
    return decision.kind != DECISION_NONE;
}

/* Returns whether a task started on its claim. */
static bool review_claims(Core *core) {
    bool started = false;
    for (size_t n = core->claims.n; n > 0; n--) {
        const Claim claim = claim_take(core);
        Decision decision = sched_review_claim(core, &claim);
        started |= decision.kind == DECISION_START;
        carry_out(core, decision);
    }
    return started;
}

/* What sched_choose() would start if the attempt had ended. The core is left as it was. */
static Spec *choose_successor(Core *core, bool cpus_promised, Attempt *attempt,
                              uint64_t *ret_backfilled) {
    const Reservation reservation = core->reservation;
    bool wants_gpu_check = core->wants_gpu_check;

    attempt_give_up_slot(core, attempt);
    _cleanup_(decision_clear) Decision decision = sched_choose(core, cpus_promised);
    /* A choice that needs a GPU check or a new reservation cannot be made in advance. */
    bool is_plain = decision.kind == DECISION_START && !core->wants_gpu_check &&
                    core->reservation.number == reservation.number;
    attempt_take_slot(core, attempt);

    core->reservation = reservation;
    core->wants_gpu_check = wants_gpu_check;
    *ret_backfilled = decision.backfilled;
    return is_plain ? decision.spec : NULL;
}

static void review_prefetch(Core *core, bool cpus_promised) {
    PrefetchGroup *group = &core->prefetch_group;
    Attempt *member = LIST_FIRST(&group->members, Attempt, prefetch_link);
    uint64_t backfilled = 0;
    if (member && prefetch_suits(core, group->spec) &&
        choose_successor(core, cpus_promised, member, &backfilled) == group->spec)
        prefetch_extend(core, backfilled);
    else if (group->n_prefetched > 0)
        core_stop_prefetch(core);
}

/* Gives CPUs to running tasks that asked for more. Returns whether one still waits for them. */
static bool serve_growing_tasks(Core *core) {
    LIST_FOREACH (waiter, &core->waiting_for_cpus, Waiter, link) {
        const Spec *spec = waiter->caller->task->spec;
        const Need need = {.amounts.of[RESOURCE_CPUS] = waiter->cpus};
        const Grant wanted = {need.amounts, .borrowed = attempt_grant(waiter->caller).borrowed};
        if (waiter->caller->suspended ||
            caps_shortage(spec->batch->owner, spec->queue, &wanted, BASIS_COMMITTED).cap ||
            pool_shortage(&core->machine, &core->held_indefinitely, &need, false) != RESOURCE_COUNT)
            continue;
        const Load load = pool_load(core, BASIS_COMMITTED);
        if (pool_shortage(&core->machine, &load, &need, false) != RESOURCE_COUNT)
            return true;
        attempt_set_cpus(core, waiter->caller, waiter->cpus);
        waiter_wake(core, waiter);
    }
    return false;
}

void dispatch(Core *core) {
    bool cpus_promised = serve_growing_tasks(core);
    core->wants_gpu_check = core->waits_for_memory = false;
    preempt_for_bookings(core);
    if (core->drained || core->halting) {
        core_stop_prefetch(core);
        claims_drop(core, NULL);
        while (core->n_suspended > 0 && carry_out(core, sched_choose_resume(core))) {
        }
        return;
    }

    review_claims(core);
    do
        while (carry_out(core, sched_choose(core, cpus_promised))) {
        }
    while (review_claims(core));
    review_prefetch(core, cpus_promised);
}
