/* Queues, groups, pre-emption and bookings: the steps that change them, and what must hold. */

#include "daemon/sched/bookings.h"
#include "daemon/sched/caps.h"
#include "tests/sim/sim.h"

#define GIB (UINT64_C(1) << 30)

static char *const queue_names[N_QUEUES] = {"default", "urgent", "spare", "frozen"};

/* The caps never change, so that whatever was let in can run. Each call uses the other copy, as the
 * core reads the old rules until it has the new ones. */
void rules_draw(Sim *sim) {
    QueueRules *queues = sim->queues[sim->n_draws++ % 2];
    Rules *rules = &sim->policy.rules;
    *rules = (Rules){.shared = true, .half_life = sim_below(sim, 3) * 20 * USEC_PER_SEC};
    if (!sim_uses(sim, "queues"))
        return;

    for (size_t i = 0; i < N_QUEUES; i++)
        queues[i] = (QueueRules){queue_names[i], .priority = (int32_t)sim_below(sim, 3)};
    queues[1].priority++;
    queues[1].running = sim_uses(sim, "running") ? 2 : 0;
    queues[2].priority -= 2;
    queues[2].preempt_mode = PREEMPT_REQUEUE;
    queues[2].memory = sim_uses(sim, "queue caps") ? 7 * GIB : 0;
    queues[3].priority--;
    queues[3].preempt_mode = PREEMPT_FREEZE;
    queues[3].cpus = sim_uses(sim, "queue caps") ? 3 * MILLI : 0;
    rules->queues.items = queues;
    rules->queues.n = N_QUEUES;

    static id_t members[] = {FIRST_UID + 1, FIRST_UID + 2};
    static GroupRules group = {"lab", 4321, {members, 2, 2}, 3500, 7 * GIB, 2000, .weight = 2000};
    rules->groups.items = &group;
    rules->groups.n = sim_uses(sim, "groups");
}

void rules_add_options(Sim *sim, Buffer *text) {
    if (sim_uses(sim, "queues") && !sim_one_in(sim, 3))
        buffer_printf(text, " queue=%s", queue_names[sim_below(sim, N_QUEUES)]);
    if (sim_uses(sim, "preemptible") && sim_one_in(sim, 4))
        buffer_puts(text, " preemptible");
    if (sim_uses(sim, "preempt") && sim_one_in(sim, 5))
        buffer_puts(text, " preempt priority=4");
    if (sim_uses(sim, "warning") && sim_one_in(sim, 3))
        buffer_printf(text, " signal=USR1@%u", sim_below(sim, 6));
}

void step_reload(Sim *sim) {
    sim_trace(sim, "reload");
    rules_draw(sim);
    sim->may_deadlock = true;
    core_set_policy(sim->core, &sim->policy);
}

void step_book(Sim *sim) {
    Core *core = sim->core;
    Booking booking = {
        .from = sim->now.realtime + sim_below(sim, 10) * USEC_PER_SEC,
        .uid = sim_one_in(sim, 3) ? NO_USER : FIRST_UID,
        .amounts[RESOURCE_CPUS] = (uint64_t)sim_below(sim, 3) * MILLI,
        .amounts[RESOURCE_GPUS] = (uint64_t)sim_below(sim, 2) * MILLI,
    };
    booking.until = booking.from + (1 + sim_below(sim, 10)) * USEC_PER_SEC;
    uint64_t id;
    if (core->bookings.n > 0 && sim_one_in(sim, 3))
        core_unbook(core, core->bookings.items[0].id, NULL);
    else if (core_book(core, &booking, &id, NULL) >= 0)
        sim_trace(sim, "booking %" PRIu64 " for %d", id, (int)booking.uid);
}

void step_drain_part(Sim *sim) {
    Core *core = sim->core;
    const char *reason = sim_one_in(sim, 3) ? "a test" : NULL;
    sim_trace(sim, reason ? "a drain of a part" : "an undrain of a part");
    sim->may_deadlock = true;
    if (sim_one_in(sim, 2))
        core_drain_gpu(core, core->machine.gpus[sim_below(sim, 2)].uuid, reason);
    else
        core_drain_queue(core, core->queues.items[sim_below(sim, core->queues.n)], reason);
}

void rules_let_go(Sim *sim) {
    Core *core = sim->core;
    for (size_t i = 0; i < core->machine.n_gpus; i++)
        core_drain_gpu(core, core->machine.gpus[i].uuid, NULL);
    for (size_t i = 0; i < core->queues.n; i++)
        core_drain_queue(core, core->queues.items[i], NULL);
    while (core->bookings.n > 0)
        core_unbook(core, core->bookings.items[0].id, NULL);
}

static bool counts_against(const Attempt *attempt, const Cap *cap, unsigned resource) {
    const Spec *spec = attempt->task->spec;
    if (cap->kind == CAP_QUEUE)
        return cap == &spec->queue->cap;
    if (attempt->is_borrower && resource != CAP_RUNNING &&
        (attempt->preempt_mode != PREEMPT_FREEZE || resource == RESOURCE_CPUS))
        return false;
    return cap->kind == CAP_GROUP ? attempt->uid != FIRST_UID : cap == &spec->batch->owner->cap;
}

static uint64_t amount_of(const Attempt *attempt, unsigned resource) {
    return resource == CAP_RUNNING ? spec_is_queued_work(attempt->task->spec)
                                   : attempt->allocated.of[resource];
}

static uint64_t sum_under(const Sim *sim, const Cap *cap, unsigned resource, bool with_recalled) {
    uint64_t sum = 0;
    LIST_FOREACH (other, &sim->core->attempts, Attempt, link)
        if (!other->prefetched && counts_against(other, cap, resource) &&
            (with_recalled || !attempt_is_recalled(other) || !sim->was_prefetched[other->id]))
            sum += amount_of(other, resource);
    return sum;
}

void rules_check_start(Sim *sim, const Attempt *attempt) {
    const Core *core = sim->core;
    const Spec *spec = attempt->task->spec;
    CAP_FOREACH (cap, spec->batch->owner, spec->queue)
        for (unsigned r = 0; r < CAP_SIZE && !attempt->prefetched; r++)
            if (cap->limit.of[r] > 0 && counts_against(attempt, cap, r) &&
                amount_of(attempt, r) > 0)
                EXPECT(sim, attempt->id, sum_under(sim, cap, r, false) <= cap->limit.of[r]);
    EXPECT(sim, attempt->id, !spec_is_queued_work(spec) || !spec->queue->drain_reason);
    tally.borrowers += attempt->is_borrower;

    bool is_booked = false;
    for (size_t i = 0; i < core->bookings.n && spec_holds_resources(spec) && !spec->is_pool_worker;
         i++) {
        const Booking *booking = &core->bookings.items[i];
        usec_t end = attempt->preempt_mode == PREEMPT_REQUEUE
                         ? core->now.realtime + 1
                         : saturating_add(core->now.realtime, spec->time ?: USEC_INFINITY);
        is_booked |= booking->uid == attempt->uid && booking->from <= core->now.realtime;
        if (booking_is_whole(booking) && booking->uid != attempt->uid)
            EXPECT(sim, attempt->id, end <= booking->from);
    }
    EXPECT(sim, attempt->id,
           !attempt->is_borrower || attempt->preempt_mode != PREEMPT_NEVER || is_booked);
    for (size_t i = 0; i < core->machine.n_gpus; i++)
        EXPECT(sim, attempt->id, !(attempt->gpu_mask >> i & 1) || !core->machine.gpus[i].drained);
}

static bool is_victim(const Attempt *attempt) {
    return attempt->yielding != PREEMPT_NEVER || attempt->suspended;
}

void rules_note_victims(Sim *sim) {
    memset(sim->was_victim, 0, sizeof(sim->was_victim));
    LIST_FOREACH (attempt, &sim->core->attempts, Attempt, link)
        sim->was_victim[attempt->id] = is_victim(attempt);
}

/* Each new victim had to yield to the task that it names. */
void rules_check_victims(Sim *sim) {
    const Core *core = sim->core;
    LIST_FOREACH (attempt, &core->attempts, Attempt, link) {
        if (!is_victim(attempt) || sim->was_victim[attempt->id])
            continue;
        const Spec *own = attempt->task->spec;
        const Task *cause = core_find(core, attempt->victim_of);
        tally.victims[attempt->suspended ? PREEMPT_FREEZE : attempt->yielding]++;
        EXPECT(sim, attempt->id, cause || core->bookings.n > 0);
        if (!cause)
            continue;
        const Spec *spec = cause->spec;
        bool same_owner = spec->batch->owner == own->batch->owner;
        int order = CMP(spec->queue->rules->priority, own->queue->rules->priority);
        EXPECT(sim, attempt->id,
               attempt->preempt_mode != PREEMPT_NEVER || (same_owner && spec->preempt));
        EXPECT(sim, attempt->id,
               order > 0 || (order == 0 && same_owner && spec->priority > own->priority) ||
                   attempt->is_borrower || core->bookings.n > 0);
    }
}

static void audit_cap(Sim *sim, const Cap *cap) {
    for (unsigned r = 0; r < CAP_SIZE; r++) {
        EXPECT(sim, 0, cap->used[USE_HELD].of[r] == sum_under(sim, cap, r, true));
        EXPECT(sim, 0, cap->used[USE_LEAVING].of[r] <= cap->used[USE_HELD].of[r]);
        EXPECT(sim, 0, cap->used[USE_INDEFINITE].of[r] <= cap->used[USE_HELD].of[r]);
        EXPECT(sim, 0, cap->used[USE_CLAIMED].of[r] == 0 || sim->core->claims.n > 0);
    }
}

void audit_rules(Sim *sim) {
    const Core *core = sim->core;
    uint32_t n_suspended = 0, n_preemptible = 0;
    LIST_FOREACH (attempt, &core->attempts, Attempt, link) {
        n_suspended += attempt->suspended;
        n_preemptible += attempt->preempt_mode != PREEMPT_NEVER;
        EXPECT(sim, attempt->id, !attempt->suspended || attempt->paused);
    }
    EXPECT(sim, 0, n_suspended == core->n_suspended && n_preemptible == core->n_preemptible);
    for (size_t i = 0; i < core->queues.n; i++)
        audit_cap(sim, &core->queues.items[i]->cap);
    for (size_t i = 0; i < core->groups.n; i++)
        audit_cap(sim, &core->groups.items[i].cap);
    for (size_t i = 0; i < core->all_owners.n; i++) {
        const Owner *owner = core->all_owners.items[i];
        audit_cap(sim, &owner->cap);
        EXPECT(sim, 0, owner->past_share >= 0 && owner->past_share < 100);
    }
}
