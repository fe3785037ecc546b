/* Every choice of an episode, drawn from its seed. */

#include "tests/sim/sim.h"

/* SplitMix64. */
static uint64_t mix(uint64_t x) {
    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return x ^ x >> 31;
}

uint32_t sim_below(Sim *sim, size_t bound) {
    assert(bound > 0);
    sim->random += UINT64_C(0x9e3779b97f4a7c15);
    return (uint32_t)((mix(sim->random) >> 32) * bound >> 32);
}

bool sim_uses(const Sim *sim, const char *feature) {
    uint64_t hash = sim->seed;
    for (const char *p = feature; *p; p++)
        hash = hash * 131 + (unsigned char)*p;
    return mix(hash) % 100 < sim->features;
}

/* Mostly a recent one, as those are the ones that have not ended. */
Task *sim_pick_task(Sim *sim) {
    size_t n = sim->core->batches.n;
    if (n == 0)
        return NULL;
    size_t back = sim_below(sim, sim_one_in(sim, 3) ? n : MIN(n, 6));
    Batch *batch = sim->core->batches.items[n - 1 - back];
    Task *task = &batch->tasks[sim_below(sim, batch->n_tasks)];
    return task->forgotten ? NULL : task;
}

Attempt *sim_pick_caller(Sim *sim) {
    if (sim->processes.n == 0)
        return NULL;
    const Process *process = sim->processes.items[sim_below(sim, sim->processes.n)];
    bool can_call = process->stage == STAGE_ALIVE && process->executor_kind == EXECUTOR_LOCAL &&
                    process->attempt->task && !process->frozen;
    Attempt *attempt = can_call ? process->attempt : NULL;
    /* A pool's worker speaks for its call, once it has got that. */
    if (attempt && attempt->task->spec->is_pool_worker && attempt->partner)
        return attempt->partner->running ? attempt->partner : NULL;
    return attempt;
}

void sim_pick_ids(Sim *sim, Ids *ids) {
    const Task *first = sim_pick_task(sim);
    if (!first)
        return;
    TaskId from = task_id(first), to = from;
    if (sim_one_in(sim, 4)) {
        from = task_batch(first)->first;
        to = batch_last(task_batch(first));
    } else if (sim_one_in(sim, 4))
        to += sim_below(sim, 12);

    TASK_FOREACH (task, sim->core, (&(Ids){.ranges = &(IdRange){from, to}, .n = 1}))
        if (!task->forgotten)
            ids_add(ids, task_id(task));
}
