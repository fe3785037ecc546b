/* `cgsched doctor`: checks that this machine has what a scheduler needs, and says how to fix it. */
#pragma once

#include "protocol/location.h"

/* Prints every check to stdout. Needs no daemon, and disturbs none. Returns the exit status: 1 if a
 * scheduler could not run here, else 0. */
int doctor_run(const Location *location, bool json);
/* Prints only the faults of the settings file. Returns an exit status: 2 if it would be refused. */
int doctor_check_settings(const Location *location);
