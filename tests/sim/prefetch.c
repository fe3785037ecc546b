/* The keeper's side of a line. It acts on exits at once, and the core hears of them in any order.
 */

#include "tests/sim/sim.h"

static Process *first_on_standby(const Sim *sim) {
    Process *first = NULL;
    for (size_t i = 0; i < sim->processes.n; i++) {
        Process *process = sim->processes.items[i];
        if (process->stage == STAGE_STANDBY && (!first || process->sent < first->sent))
            first = process;
    }
    return first;
}

void keeper_recall(Sim *sim) {
    for (Process *process; (process = first_on_standby(sim));) {
        sim_trace(sim, "  %" PRIu64 " is recalled", process->id);
        process->stage = STAGE_RECALLED;
        sim->broken_line = MAX(sim->broken_line, process->line);
        tally.recalls++;
    }
}

void keeper_take(Sim *sim, Process *process) {
    process->line = process->attempt->line;
    process->sent = ++sim->n_sent;
    if (!process->attempt->standby)
        return;
    process->stage = STAGE_STANDBY;
    if (process->line <= sim->broken_line)
        keeper_recall(sim);
}

void keeper_pass_on(Sim *sim, const Process *ended) {
    Process *next = first_on_standby(sim);
    bool clean = ended->outcome.exit_code == 0;
    if (!clean)
        sim->broken_line = MAX(sim->broken_line, ended->line);
    if (!next || next->line != ended->line)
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

/* What runs on standby, and so draws nothing, runs in the place of a member that has ended. */
void audit_line(Sim *sim) {
    const Line *line = &sim->core->line;
    size_t n_running = 0, n_members = 0, n_standby = 0;
    for (size_t i = 0; line->spec && i < sim->processes.n; i++) {
        const Process *process = sim->processes.items[i];
        n_running += process->line == line->number &&
                     (process->stage == STAGE_SENT || process->stage == STAGE_ALIVE);
    }
    LIST_FOREACH (attempt, &sim->core->attempts, Attempt, link) {
        bool in_line = attempt->line > 0;
        n_members += in_line && !attempt->standby;
        n_standby += attempt->standby;
        EXPECT(sim, attempt->id, in_line ? attempt->line == line->number : !attempt->standby);
        EXPECT(sim, attempt->id, !in_line || attempt->task->spec == line->spec);
        EXPECT(sim, attempt->id, !attempt->standby || attempt->task->state == STATE_READY);
    }
    EXPECT(sim, 0, n_members == line->n_members && n_standby == line->n_standby);
    EXPECT(sim, 0, n_running <= n_members && (n_members > 0) == (line->spec != NULL));
}

/* The sweeps here are too short to earn a line by themselves. */
void step_streak(Sim *sim) {
    Task *task = sim_pick_task(sim);
    if (task)
        task->spec->streak = 8 + sim_below(sim, 100);
}
