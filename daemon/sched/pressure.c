#include "daemon/sched/pressure.h"

#define UNKNOWN_NEED ((uint64_t)1 << 30)
/* The part of the pool or the machine that is left free, for page cache and errors. */
#define SPARE_PART 32
#define MOST_SPARE ((uint64_t)1 << 30)
/* Stalls count only while less than this part of the machine is available. Otherwise they are those
 * of some task at its own limit. */
#define SCARCE_PART 8
#define STALLING_PERCENT 10

uint64_t expected_need(const Profile *profile) {
    return profile_n_runs(profile) > 0 || profile->has_settled ? MAX(profile_largest(profile), 1)
                                                               : 0;
}

static uint64_t spare_of(uint64_t total) {
    return MIN(total / SPARE_PART, MOST_SPARE);
}

/* If nothing that runs will end by itself, to wait for room in the pool would be for ever. */
static bool room_may_come(const Core *core) {
    LIST_FOREACH (attempt, &core->attempts, Attempt, link)
        if (executor_traits[attempt->executor_kind].holds_resources &&
            !attempt->held_indefinitely && !attempt->prefetched)
            return true;
    return false;
}

MemoryVerdict memory_verdict(const Core *core, const Spec *spec) {
    const Profile *profile = spec->profile;
    const MachineMemory *machine = &core->machine_memory;
    if (!profile || spec->mem > 0 || spec->notification || machine->total == 0)
        return MEMORY_SUFFICES;

    const Cap *cap = &spec->batch->owner->cap;
    uint64_t pool = core->machine.total.of[RESOURCE_MEMORY], own = cap->limit.of[RESOURCE_MEMORY];
    uint64_t known = expected_need(profile);
    uint64_t need = known > 0 ? MIN(known, pool) : profile->n_unreserved * UNKNOWN_NEED;
    const MemoryUse *all = &core->memory_use, *owners = &spec->batch->owner->memory_use;

    bool pool_is_short =
        all->measured + all->pending + need + spare_of(pool) > pool ||
        (own > 0 && owners->measured + owners->pending + need + spare_of(own) > own);
    bool machine_is_short = all->pending + need + spare_of(machine->total) > machine->available;
    if (known == 0 && need > 0 && (pool_is_short || machine_is_short))
        return MEMORY_UNKNOWN_KIND;
    if (pool_is_short && room_may_come(core))
        return MEMORY_POOL_SHORT;
    if (machine_is_short)
        return MEMORY_MACHINE_SHORT;
    return machine->stalled_percent >= STALLING_PERCENT &&
                   machine->available < machine->total / SCARCE_PART
               ? MEMORY_STALLING
               : MEMORY_SUFFICES;
}
