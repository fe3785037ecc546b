#include "daemon/core/core.h"

#include <search.h>

#include "daemon/core/actor.h"
#include "daemon/core/attempt.h"
#include "daemon/core/batch-quota.h"
#include "daemon/core/batch.h"
#include "daemon/core/calendar.h"
#include "daemon/core/cancel.h"
#include "daemon/core/dispatch.h"
#include "daemon/core/drains.h"
#include "daemon/core/driver.h"
#include "daemon/core/idempotency.h"
#include "daemon/core/past-share.h"
#include "daemon/core/policy.h"
#include "daemon/core/pool-workers.h"
#include "daemon/core/prefetch.h"
#include "daemon/core/profiles.h"
#include "daemon/core/ready.h"
#include "daemon/core/spec.h"
#include "daemon/core/submit.h"
#include "daemon/core/task.h"

static bool attempt_due_before(const HeapNode *a, const HeapNode *b) {
    return container_of(a, Attempt, timer_node)->deadline <
           container_of(b, Attempt, timer_node)->deadline;
}

static bool retry_due_before(const HeapNode *a, const HeapNode *b) {
    return container_of(a, TaskExtra, retry_node)->retry_at <
           container_of(b, TaskExtra, retry_node)->retry_at;
}

static bool begins_before(const HeapNode *a, const HeapNode *b) {
    return container_of(a, Spec, begin_node)->not_before <
           container_of(b, Spec, begin_node)->not_before;
}

Core *core_new(const Machine *machine, const Policy *policy, Instant now) {
    Core *core = xnew(Core);
    core->now = now;
    core->machine = *machine;
    core->policy = *policy;
    core->next_id = core->next_environment = core->next_driver = 1;
    core->profiles_stored_at = now.monotonic;
    core->attempt_timers.before = attempt_due_before;
    core->retry_timers.before = retry_due_before;
    core->begin_timers.before = begins_before;
    core->idempotency_log = idempotency_log_new();

    Link *lists[] = {&core->unfinished,
                     &core->finished,
                     &core->droppable,
                     &core->idle.cached,
                     &core->idle.leaving,
                     &core->holds,
                     &core->orphans,
                     &core->drivers,
                     &core->actors,
                     &core->pool_workers,
                     &core->admitted_calls,
                     &core->contenders,
                     &core->attempts,
                     &core->waiting_for_any,
                     &core->waiting_for_cpus,
                     &core->results,
                     &core->effects,
                     &core->woken,
                     &core->unsettled.batches,
                     &core->unsettled.later,
                     &core->dirty.batches,
                     &core->dirty.profiles,
                     &core->outdated_profiles,
                     &core->prefetch_group.members,
                     &core->prefetch_group.prefetched};
    for (size_t i = 0; i < ELEMENTSOF(lists); i++)
        list_init(lists[i]);
    policy_apply(core);
    return core;
}

static void owner_free(void *p) {
    Owner *owner = p;
    assert(!owner->runqueues);
    ids_clear(&owner->last);
    free(owner->suspension);
    free(owner->groups.items);
    free(owner);
}

void core_free(Core *core) {
    if (!core)
        return;
    assert(list_is_empty(&core->woken) && list_is_empty(&core->holds));

    /* To free a batch tells its parent's dependents, which looks at the parent's attempt. */
    LIST_DRAIN (attempt, &core->attempts, Attempt, link) {
        attempt->task->attempt = NULL;
        attempt_free(attempt);
    }
    LIST_DRAIN (attempt, &core->effects, Attempt, effect_link)
        attempt_free(attempt);
    /* Last first, as edges and children point to earlier batches. */
    while (core->batches.n > 0) {
        batch_free(core, core->batches.items[core->batches.n - 1]);
        core->batches.n--;
    }
    LIST_DRAIN (driver, &core->drivers, Driver, link)
        driver_free(driver);
    assert(!core->environments && !core->keys && list_is_empty(&core->actors));
    profiles_free(core);
    tdestroy(core->owners, owner_free);
    idempotency_log_free(core->idempotency_log);

    drains_clear(core);
    bookings_clear(core);
    policy_free(core);
    free(core->all_owners.items);
    free(core->claims.items);
    heap_clear(&core->attempt_timers);
    heap_clear(&core->retry_timers);
    heap_clear(&core->begin_timers);
    for (EventKind events = 0; events < EVENT_KIND_COUNT; events++)
        ids_clear(&core->events[events]);
    ids_clear(&core->dirty.tasks);
    dict_clear(&core->overrides);
    free(core->batches.items);
    free(core->unsettled.tasks.items);
    free(core->unsettled.parents.items);
    free(core->unsettled.failures.items);
    free(core->unsettled.finished.items);
    ids_clear(&core->dirty.dropped_batches);
    ids_clear(&core->dirty.unarchived);
    charges_clear(&core->dirty.charges);
    free(core->dirty.dropped_environments.items);
    free(core->dirty.owners.items);
    free(core->cancels.items);
    free(core->garbage.items);
    free(core);
}

void core_set_time(Core *core, Instant now) {
    assert(now.monotonic >= core->now.monotonic);
    shares_advance(core, now.monotonic - core->now.monotonic);
    core->clock_went_back |= now.realtime < core->now.realtime;
    core->now = now;
}

/* A recurring task's next time follows from its last run, which may now be in the future. */
static void review_recurring(Core *core) {
    LIST_FOREACH (batch, &core->unfinished, Batch, link)
        if (batch->recurs)
            task_unsettle(core, batch->tasks);
    core_settle(core);
}

static void fire_timers(Core *core) {
    HeapNode *node;
    if (TAKE(core->clock_went_back, false))
        review_recurring(core);
    while ((node = heap_top(&core->attempt_timers)) &&
           container_of(node, Attempt, timer_node)->deadline <= core->now.monotonic)
        attempt_timer_due(core, container_of(node, Attempt, timer_node));

    while ((node = heap_top(&core->retry_timers)) &&
           container_of(node, TaskExtra, retry_node)->retry_at <= core->now.monotonic) {
        Task *task = container_of(node, TaskExtra, retry_node)->task;
        task_set_back_off(core, task, 0);
        task_set_message(task, NULL);
        task_touch(core, task);
        task_unsettle(core, task);
    }

    while ((node = heap_top(&core->begin_timers)) &&
           container_of(node, Spec, begin_node)->not_before <= core->now.realtime) {
        heap_remove(&core->begin_timers, node);
        LIST_DRAIN (task, &container_of(node, Spec, begin_node)->early, Task, link) {
            if (task_batch(task)->recurs)
                submit_next_run(core, task);
            task_unsettle(core, task);
        }
    }
}

void core_advance(Core *core) {
    fire_timers(core);
    bookings_expire(core);
    core_settle_further(core);
    actors_advance(core);
    core_settle(core);
    profiles_refresh_specs(core);
    pool_calls_admit(core);
    dispatch(core);
    pool_workers_advance(core);
    profiles_flush(core, false);
    core_settle(core);
    shares_review(core);
    batches_drop_unreferenced(core);
}

Instant core_next_deadline(const Core *core) {
    Instant next = {MIN(actors_next_deadline(core), pool_workers_next_deadline(core)),
                    bookings_next_deadline(core)};
    const HeapNode *node;
    if ((node = heap_top(&core->attempt_timers)))
        next.monotonic = MIN(next.monotonic, container_of(node, Attempt, timer_node)->deadline);
    if ((node = heap_top(&core->retry_timers)))
        next.monotonic = MIN(next.monotonic, container_of(node, TaskExtra, retry_node)->retry_at);
    if ((node = heap_top(&core->begin_timers)))
        next.realtime = MIN(next.realtime, container_of(node, Spec, begin_node)->not_before);
    if (!core_is_settled(core) ||
        (!list_is_empty(&core->droppable) && !core->archive_is_being_read))
        next.monotonic = core->now.monotonic;
    return next;
}

bool core_is_dirty(const Core *core) {
    const Dirty *dirty = &core->dirty;
    return dirty->tasks.n > 0 || !list_is_empty(&dirty->batches) || dirty->dropped_batches.n > 0 ||
           dirty->owners.n > 0 || dirty->profiles_are_due || dirty->drivers || dirty->settings ||
           dirty->archive || idempotency_log_is_dirty(core->idempotency_log);
}

void core_stored(Core *core) {
    Dirty *dirty = &core->dirty;
    core_charge_stored(core);
    TASK_FOREACH (task, core, &dirty->tasks)
        task->dirty = false;
    LIST_DRAIN (batch, &dirty->batches, Batch, dirty) {
        batch->stored = batch->environment->stored = true;
        batch->n_stored_specs = (uint32_t)batch->specs.n;
    }
    for (size_t i = 0; i < dirty->owners.n; i++)
        dirty->owners.items[i]->dirty = false;
    if (TAKE(dirty->profiles_are_due, false)) {
        LIST_DRAIN (profile, &dirty->profiles, Profile, dirty)
            profile->is_stored = true;
    }
    dirty->dropped_profiles.n = 0;
    if (dirty->drivers)
        drivers_stored(core);

    dirty->tasks.n = dirty->dropped_batches.n = dirty->dropped_environments.n = dirty->owners.n = 0;
    dirty->unarchived.n = 0;
    charges_clear(&dirty->charges);
    dirty->drivers = dirty->settings = dirty->archive = false;
    idempotency_log_stored(core->idempotency_log);
}

Attempt *core_next_effect(Core *core, unsigned mask, unsigned *ret_effects) {
    LIST_FOREACH (attempt, &core->effects, Attempt, effect_link) {
        /* Nothing can be done to an attempt before it is started or adopted. */
        bool held_back = attempt->effects & (EFFECT_START | EFFECT_ADOPT) & ~mask;
        if (held_back || !(attempt->effects & mask))
            continue;
        *ret_effects = attempt->effects & mask;
        attempt->effects &= ~mask;
        if (attempt->effects == 0)
            list_remove(&attempt->effect_link);
        return attempt;
    }
    return NULL;
}

/* A spec's place in the run queues depends on its queue's rules, so all leave and come back. */
void core_set_policy(Core *core, const Policy *policy) {
    core_stop_prefetch(core);
    LIST_FOREACH (batch, &core->unfinished, Batch, link)
        for (size_t i = 0; i < batch->specs.n; i++)
            runqueue_leave(core, batch->specs.items[i]);
    core->policy = *policy;
    policy_apply(core);
    for (size_t i = 0; i < core->batches.n; i++)
        specs_update_grace(core, core->batches.items[i]);
    LIST_FOREACH (batch, &core->unfinished, Batch, link)
        runqueue_update_batch(core, batch);
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        attempt_update(core, attempt);
    core_settle(core);
}

void core_set_capacity(Core *core, const Machine *machine, const Dict *overrides) {
    bool gains_names = false;
    for (size_t i = 0; machine->counted[i]; i++) {
        /* Running attempts refer to counted resources by position, so none may move. */
        assert(!core->machine.counted[i] || streq(core->machine.counted[i], machine->counted[i]));
        gains_names |= !core->machine.counted[i];
        core->machine.counted[i] = machine->counted[i];
    }
    core->machine.total = machine->total;
    core->nothing_fits = false;
    dict_assign(&core->overrides, overrides);
    core->dirty.settings = true;

    for (size_t i = 0; gains_names && i < core->batches.n; i++)
        specs_resolve_missing(core, core->batches.items[i]);
    core_settle(core);
}

void core_set_foreign_gpus(Core *core, uint64_t mask) {
    for (size_t i = 0; i < core->machine.n_gpus; i++)
        core->machine.gpus[i].foreign = mask >> i & 1;
    core->gpus_checked_at = core->now.monotonic;
    core->nothing_fits = false;
}

void core_set_exclusive_gpus(Core *core, uint64_t mask) {
    for (size_t i = 0; i < core->machine.n_gpus; i++)
        core->machine.gpus[i].exclusive = mask >> i & 1;
    core->nothing_fits = false;
}

void core_set_machine_memory(Core *core, MachineMemory memory) {
    core->machine_memory = memory;
}
