/* Starts that are decided ahead of their turn.
 *
 * A task of a millisecond would spend a third of its slot's time waiting for the daemon. So while
 * one spec's tasks are brief, and the place that any of them frees would go to the next of them,
 * some are begun on standby. They are stored and handed over like any start, but draw nothing. The
 * executor starts the first when a member of the line succeeds, and the core follows suit.
 *
 * Anything else breaks the line. Those on standby then draw what they need, as they may have begun,
 * so nothing is started in their place until the executor has given them back. */
#pragma once

#include "daemon/core/core.h"

/* Asks the executor to give back all that are on standby. */
void core_stop_prefetch(Core *core);

/* Whether the line may be one of this spec. */
bool prefetch_suits(const Core *core, const Spec *spec);
/* Starts the spec's next task, which fits. */
void prefetch_start(Core *core, Spec *spec, uint64_t backfilled);
/* Puts more tasks on standby. `backfilled` is as for a start in a member's place. */
void prefetch_extend(Core *core, uint64_t backfilled);

/* An attempt has changed. */
void prefetch_check(Core *core, const Attempt *attempt);
/* Before an attempt is detached from its task. `outcome` is NULL if it never began. */
void prefetch_leave(Core *core, Attempt *attempt, const Outcome *outcome);
