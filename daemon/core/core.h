/* The scheduler as a state machine. It makes no system call and reads no clock.
 *
 * Its user drives it in turns:
 *
 *     core_set_time(), then any events and requests
 *     core_advance()       fires timers and starts what fits
 *     write what is dirty, then core_stored()
 *     carry out core_next_effect(), answer the woken waiters, read the events
 *     sleep until core_next_deadline()
 *
 * So nothing is acted on before it is written, and the same events always give the same result. */
#pragma once

#include "daemon/core/worklists.h"
#include "daemon/sched/pool.h"

Core *core_new(const Machine *machine, const Policy *policy, Instant now);
/* Every wait must have been ended. */
void core_free(Core *core);
DEFINE_CLEANUP(Core *, core_free)

void core_set_time(Core *core, Instant now);
void core_advance(Core *core);
/* When core_advance() next has something to do, on each clock; or USEC_INFINITY. */
Instant core_next_deadline(const Core *core);

bool core_is_dirty(const Core *core);
void core_stored(Core *core);

/* Takes the next attempt that has effects, and those of them that are in `mask`. After
 * EFFECT_RELEASE the caller frees it with attempt_free(). */
Attempt *core_next_effect(Core *core, unsigned mask, unsigned *ret_effects);

/* Follows up what an operation set off. Every public operation ends with it. Of a very large batch
 * it refreshes only a part, and leaves the rest to the next turns; see core_is_settled(). */
void core_settle(Core *core);

/* The same, and the next part of each such batch. core_advance() calls it. */
void core_settle_further(Core *core);

static inline bool core_is_settled(const Core *core) {
    return list_is_empty(&core->unsettled.later);
}

/* What the old policy points to must last until this returns. */
void core_set_policy(Core *core, const Policy *policy);
void core_set_capacity(Core *core, const Machine *machine, const Dict *overrides);
void core_set_foreign_gpus(Core *core, uint64_t mask);
void core_set_exclusive_gpus(Core *core, uint64_t mask);
void core_set_machine_memory(Core *core, MachineMemory memory);

/* A value that no task's or batch's `mark` has. */
static inline uint32_t core_new_mark(Core *core) {
    return ++core->mark;
}
