/* An owner is suspended while their system account is not in order. Their tasks then do not start,
 * but stay queued, and those that run carry on. It is not stored. */
#pragma once

#include "daemon/model/state.h"

/* A NULL `reason` lifts it. Returns whether the reason has changed. */
bool core_suspend_owner(Core *core, Owner *owner, const char *reason, bool locks_out);
