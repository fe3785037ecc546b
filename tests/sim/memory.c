/* Measurements of memory, the reservations that follow them, and the sums that admission reads. */

#include "daemon/core/growth.h"
#include "daemon/sched/pressure.h"
#include "tests/sim/sim.h"

#define MIB (UINT64_C(1) << 20)
#define MACHINE (16384 * MIB)

void step_measure(Sim *sim) {
    Core *core = sim->core;
    Attempt *attempt = sim_pick_caller(sim);
    if (!attempt || attempt->executor_kind != EXECUTOR_LOCAL || attempt->task->spec->is_pool_worker)
        return;
    const Spec *spec = attempt->task->spec;
    uint64_t need = sim_below(sim, (spec->mem ?: 4096 * MIB) / MIB) * MIB >> sim_below(sim, 6);
    uint64_t before = attempt->memory;
    bool had_outgrown = attempt->has_outgrown;
    sim_trace(sim, "%" PRIu64 " needs %s", attempt->id, format_size(need).text);
    core_attempt_measured(core, attempt, need);

    EXPECT(sim, attempt->id, attempt->memory >= before && attempt->memory <= spec->mem);
    if (attempt->memory > before)
        EXPECT(sim, attempt->id,
               core->load.amounts.of[RESOURCE_MEMORY] <= core->machine.total.of[RESOURCE_MEMORY]);
    if (attempt->has_outgrown && !had_outgrown)
        EXPECT(sim, attempt->id, spec->mem_auto && need > before);
    tally.growths += attempt->memory > before;
    tally.outgrown += attempt->has_outgrown && !had_outgrown;
    /* A wait was judged by the reservations of its time. */
    sim->may_deadlock = true;
}

void step_outside_memory(Sim *sim) {
    sim_trace(sim, "programs outside take or free memory");
    core_set_machine_memory(
        sim->core, (MachineMemory){MACHINE, MACHINE >> sim_below(sim, 7), sim_below(sim, 20)});
}

void audit_memory(Sim *sim) {
    const Core *core = sim->core;
    MemoryUse use = {0};
    LIST_FOREACH (attempt, &core->attempts, Attempt, link) {
        const Profile *profile = attempt->profile;
        uint64_t n_unreserved = 0, unreserved = 0;
        bool is_first = true;
        if (!profile)
            continue;
        use.measured += attempt->needed_memory;
        LIST_FOREACH (other, &core->attempts, Attempt, link) {
            if (other->profile != profile)
                continue;
            is_first &= other->id >= attempt->id;
            n_unreserved += !other->prefetched && other->memory == 0;
            unreserved += other->memory == 0 ? other->needed_memory : 0;
        }
        EXPECT(sim, attempt->id, profile->n_unreserved == n_unreserved);
        use.pending +=
            is_first ? saturating_sub(n_unreserved * expected_need(profile), unreserved) : 0;
    }
    EXPECT(sim, 0, use.measured == core->memory_use.measured);
    EXPECT(sim, 0, use.pending == core->memory_use.pending);
}
