/* The accounts against the processes that have ended. */

#include "daemon/store/charges.h"
#include "tests/sim/sim.h"

/* Each change of an attempt's allocation may round its charge by a microsecond. */
#define ROUNDING 1000

void model_charge(Sim *sim, const Process *process) {
    const Attempt *attempt = process->attempt;
    /* These processes report no start with their end, so the core takes such a one as never run. */
    bool is_unseen = !attempt->running && attempt->stop != STOP_NONE;
    sim->has_stray_charges |= is_unseen && attempt->meter.previous.since > 0;

    /* A pool's call that its worker takes with it is charged too. */
    const Attempt *call = attempt->task->spec->is_pool_worker ? attempt->partner : NULL;
    sim->model.charged[FIGURE_WAITS] +=
        call && !(call->effects & EFFECT_START) && (call->running || call->stop == STOP_NONE);
    if (!executor_traits[process->executor_kind].holds_resources || is_unseen)
        return;

    uint64_t *charged = sim->model.charged;
    uint64_t gpus =
        (uint64_t)((process->gpus[0] != NULL) + (process->gpus[1] != NULL)) * process->gpu_share;
    charged[FIGURE_WAITS] += !attempt->task->spec->is_pool_worker;
    if (process->executor_kind == EXECUTOR_LOCAL)
        charged[FIGURE_CPU_USED] += process->outcome.usage.cpu;
    charged[FIGURE_GPU] +=
        gpus * saturating_sub(sim->now.realtime, attempt->started.realtime) / MILLI;
}

static void add_charge(void *sum, const Charge *charge) {
    charge_add(sum, charge);
}

void audit_accounts(Sim *sim) {
    const Charges *dirty = &sim->core->dirty.charges;
    const uint64_t *expected = sim->model.charged;
    Charge sum = {0};
    sim->db.status = 0; /* a failed write leaves its error there */
    EXPECT(sim, 0, database_read_charges(&sim->db, 0, BUCKET_MAX, add_charge, &sum) == 0);
    for (size_t i = 0; i < dirty->all.n; i++)
        charge_add(&sum, dirty->all.items[i]);

    const uint64_t *found = sum.figures;
    EXPECT(sim, 0, found[FIGURE_WAITS] == expected[FIGURE_WAITS]);
    EXPECT(sim, 0, found[FIGURE_CPU_USED] == expected[FIGURE_CPU_USED]);
    EXPECT(sim, 0, found[FIGURE_TASKS] < sim->model.end);
    /* A live attempt may have been charged in part, and a clock that goes back repeats time. */
    if (list_is_empty(&sim->core->attempts) && !sim_uses(sim, "clock") && !sim->has_stray_charges)
        EXPECT(sim, 0,
               found[FIGURE_GPU] <= expected[FIGURE_GPU] + ROUNDING &&
                   expected[FIGURE_GPU] <= found[FIGURE_GPU] + ROUNDING);
}
