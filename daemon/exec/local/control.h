/* Pauses, signals and kills a run. A cgroup is frozen while it is signalled, so that no process can
 * fork past the signal. */
#pragma once

#include "daemon/exec/local/state.h"

/* Carries out `run->effects`. What cannot be done yet is tried again on a timer. */
void control_apply(Run *run);
