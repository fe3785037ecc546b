/* The keeper's side of prefetched starts. It acts on exits at once, and the core hears of them in
 * any order.
 */

#include "tests/sim/sim.h"

static Process *first_prefetched(const Sim *sim) {
    Process *first = NULL;
    for (size_t i = 0; i < sim->processes.n; i++) {
        Process *process = sim->processes.items[i];
        if (process->stage == STAGE_PREFETCHED && (!first || process->sent < first->sent))
            first = process;
    }
    return first;
}

void keeper_recall(Sim *sim) {
    for (Process *process; (process = first_prefetched(sim));) {
        sim_trace(sim, "  %" PRIu64 " is recalled", process->id);
        process->stage = STAGE_RECALLED;
        sim->broken_group = MAX(sim->broken_group, process->prefetch_group);
        tally.recalls++;
    }
}

void keeper_take(Sim *sim, Process *process) {
    process->prefetch_group = process->attempt->prefetch_group;
    process->sent = ++sim->n_sent;
    if (!process->attempt->prefetched)
        return;
    process->stage = STAGE_PREFETCHED;
    if (process->prefetch_group <= sim->broken_group)
        keeper_recall(sim);
}

void keeper_pass_on(Sim *sim, const Process *ended) {
    Process *next = first_prefetched(sim);
    bool clean = ended->outcome.exit_code == 0;
    if (!clean)
        sim->broken_group = MAX(sim->broken_group, ended->prefetch_group);
    if (!next || next->prefetch_group != ended->prefetch_group)
        return;
    if (!clean) {
        keeper_recall(sim);
        return;
    }
    if (sim_one_in(sim, 8)) /* its cgroup was not empty yet */
        return;
    sim_trace(sim, "  %" PRIu64 " takes its place", next->id);
    next->stage = STAGE_SENT;
    tally.heirs++;
}

/* A prefetched start is allocated nothing, so it may run only in the slot of a member that has
 * ended. */
void audit_prefetch(Sim *sim) {
    const PrefetchGroup *prefetch_group = &sim->core->prefetch_group;
    size_t n_running = 0, n_members = 0, n_prefetched = 0;
    for (size_t i = 0; prefetch_group->spec && i < sim->processes.n; i++) {
        const Process *process = sim->processes.items[i];
        n_running += process->prefetch_group == prefetch_group->number &&
                     (process->stage == STAGE_SENT || process->stage == STAGE_ALIVE);
    }
    LIST_FOREACH (attempt, &sim->core->attempts, Attempt, link) {
        bool in_line = attempt->prefetch_group > 0;
        n_members += in_line && !attempt->prefetched;
        n_prefetched += attempt->prefetched;
        EXPECT(sim, attempt->id,
               in_line ? attempt->prefetch_group == prefetch_group->number : !attempt->prefetched);
        EXPECT(sim, attempt->id, !in_line || attempt->task->spec == prefetch_group->spec);
        EXPECT(sim, attempt->id, !attempt->prefetched || attempt->task->state == STATE_READY);
    }
    EXPECT(sim, 0,
           n_members == prefetch_group->n_members && n_prefetched == prefetch_group->n_prefetched);
    EXPECT(sim, 0, n_running <= n_members && (n_members > 0) == (prefetch_group->spec != NULL));
}

/* The sweeps here are too short to be prefetched by themselves. */
void step_streak(Sim *sim) {
    Task *task = sim_pick_task(sim);
    if (task)
        task->spec->streak = 8 + sim_below(sim, 100);
}
