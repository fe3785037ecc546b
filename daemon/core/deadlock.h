/* Waits that could never end. */
#pragma once

#include "daemon/core/waiter.h"

/* Refuses a wait, before it blocks its caller, that is on the caller itself, on what comes after
 * it, on what waits for it, or on what could never fit beside the tasks that are blocked. */
int deadlock_check(Core *core, const Waiter *waiter, Error *error);
