/* Starts that must wait, because the keeper is away or the machine is short of something.
 *
 * A delayed start keeps no copy of its command. When its time comes it is reported as unstarted,
 * and the runner offers it again. */
#pragma once

#include "daemon/exec/local/state.h"

/* For an attempt that has no run. `cause` is the errno that `show` gives for the wait. */
void delay_start(Local *local, Attempt *attempt, int cause);
/* The keeper is back, so the delayed starts may be tried again. */
void delay_resume(Local *local);
