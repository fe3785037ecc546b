/* Says how a run ended, from its main process's status and from what its cgroup counted. */
#pragma once

#include "daemon/exec/local/state.h"

/* Reports the end to the runner; or, for a start that may succeed later, delays it instead. */
void end_report(Run *run);
/* Reads what the run has used so far. */
void end_measure(const Run *run, Usage *usage);
