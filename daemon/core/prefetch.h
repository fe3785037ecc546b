/* Prefetched starts: decided, stored and handed to the keeper before a slot is free.
 *
 * A task of a millisecond would spend a third of its slot's time waiting for the daemon. So while
 * one spec's tasks are brief, and any slot that they free would go to the next of them, some starts
 * are prefetched. They are allocated nothing yet. With the running tasks of that spec, its members,
 * they form the prefetch group. When a member succeeds, the executor starts the first of them at
 * once, and the core then allocates the slot to it.
 *
 * Any other event stops the prefetch and recalls those starts. Each is then allocated what it
 * needs, as it may have begun, until the executor has given it back. */
#pragma once

#include "daemon/core/core.h"
#include "daemon/sched/choose.h"

/* Asks the executor to give back all prefetched starts. */
void core_stop_prefetch(Core *core);

/* Whether this spec's tasks may be prefetched. */
bool prefetch_suits(const Core *core, const Spec *spec);
/* Starts the spec's next task, which fits. */
void prefetch_start(Core *core, const Decision *start);
/* Prefetches more starts. `backfilled` is as for a start in a member's slot. */
void prefetch_extend(Core *core, uint64_t backfilled);

/* An attempt has changed. */
void prefetch_check(Core *core, const Attempt *attempt);
/* Before an attempt is detached from its task. `outcome` is NULL if it never began. */
void prefetch_leave(Core *core, Attempt *attempt, const Outcome *outcome);
