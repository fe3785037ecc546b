/* Runs that the keeper does not know, because an earlier keeper died or never got their start. */
#pragma once

#include "daemon/exec/local/state.h"

/* For PHASE_UNKNOWN: finds out from the tree whether the run began. Returns true if it has
 * entered its next phase; false if it will be looked at again later, or was given up and may be
 * freed. */
bool orphan_investigate(Run *run);
/* For PHASE_ORPHANED: enters PHASE_DRAINING if the main process has ended, and else waits for it.
 */
void orphan_watch(Run *run);
