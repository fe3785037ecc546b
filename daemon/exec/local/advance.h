/* The state machine of a run. The end of an attempt is reported only once its tree is empty. */
#pragma once

#include "daemon/exec/local/state.h"

/* Takes whatever step is due in the run's phase. May free the run. */
void run_advance(Run *run);
