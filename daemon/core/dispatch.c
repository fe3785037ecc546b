#include "daemon/core/dispatch.h"

#include "daemon/core/attempt.h"
#include "daemon/core/prefetch.h"
#include "daemon/core/waiter.h"
#include "daemon/sched/choose.h"

static bool start_next(Core *core, bool cpus_promised) {
    uint64_t backfilled;
    Spec *spec = sched_choose(core, cpus_promised, &backfilled);
    if (spec)
        prefetch_start(core, spec, backfilled);
    return spec != NULL;
}

/* What sched_choose() would say if the attempt had ended. The core is left as it was. */
static Spec *choose_successor(Core *core, bool cpus_promised, Attempt *attempt,
                              uint64_t *ret_backfilled) {
    const Reservation reservation = core->reservation;
    bool wants_gpu_check = core->wants_gpu_check;

    attempt_give_up_slot(core, attempt);
    Spec *spec = sched_choose(core, cpus_promised, ret_backfilled);
    /* A choice that needs a GPU check or a new reservation cannot be made in advance. */
    if (core->wants_gpu_check || core->reservation.number != reservation.number)
        spec = NULL;
    attempt_take_slot(core, attempt);

    core->reservation = reservation;
    core->wants_gpu_check = wants_gpu_check;
    return spec;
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
    while (start_next(core, cpus_promised)) {
    }
    review_prefetch(core, cpus_promised);
}
