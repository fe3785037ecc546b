/* Chooses cores for the runs that may use only some: those that are pinned, and those with a CPU
 * limit on a machine without the cpu controller. The choice is kept in the attempt's handle, for
 * the next daemon. */
#pragma once

#include "daemon/exec/local/state.h"

/* Gives the run the least loaded cores for `cpus`, or with 0 none. Returns whether they changed. */
bool cores_assign(Run *run, uint64_t cpus);
/* For a run that has ended, and the one that the keeper has started on its cores. */
void cores_pass(Run *from, Run *to);
/* Restores the choice of an earlier daemon. */
void cores_adopt(Run *run);
/* The run stays on its cores, but they count as free. */
void cores_yield(Run *run);
void cores_release(Run *run);
