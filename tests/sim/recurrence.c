/* Recurring tasks: what must hold when one submits a run. */

#include "daemon/core/graph.h"
#include "tests/sim/sim.h"

/* The simulated periods are short, so they count elapsed time. */
static usec_t next_time(const Task *series, usec_t last_run_at) {
    usec_t next = series->spec->begin ?: task_batch(series)->submitted_at;
    while (next <= last_run_at)
        next += series->spec->every;
    return next;
}

void model_add_run(Sim *sim, const Task *series) {
    TaskId id = task_id(series);
    Known *known = &sim->model.tasks[id];
    EXPECT(sim, id, series->state == STATE_WAITING && !series->held && !series->attempt);
    EXPECT(sim, id,
           sim_uses(sim, "clock") || next_time(series, known->last_run_at) <= sim->now.realtime);
    for (TaskId other = id + 1; other < sim->model.end; other++)
        if (sim->origins[other].parent == id)
            EXPECT(sim, other, !model_subtree(sim, other).is_open);

    const Origin *origin = &sim->origins[id];
    known->last_run_at = sim->now.realtime;
    model_add(sim,
              &(Origin){.parent = id,
                        .pure = origin->pure,
                        .has_failure_limit = origin->has_failure_limit},
              known->needs);
    tally.runs++;
}

void audit_recurrence(Sim *sim, const Task *series) {
    TaskId id = task_id(series);
    EXPECT(sim, id, series->n_attempts == 0 && series->state != STATE_READY);
    if (list_is_linked(&series->link))
        EXPECT(sim, id,
               series->spec->not_before <= next_time(series, sim->model.tasks[id].last_run_at));
}
