/* `cgsched doctor`: checks that this machine has what a scheduler needs, and says how to fix it. */
#pragma once

#include "protocol/location.h"

/* Prints every check to stdout. Needs no daemon, and disturbs none. Returns the exit status: 1 if a
 * scheduler could not run here, else 0. */
int doctor_run(const Location *location, bool json);
