/* Tells users which sizes of the pool `cgsched start` has set. Those are stored, and hold whatever
 * the settings say later. `overrides` is the core's. */
#pragma once

#include "daemon/config/settings.h"
#include "protocol/location.h"

/* Appends a dictionary for each to the array `out`: its "name", a "message" that says which value
 * holds and why, the "fix" that undoes it, and whether it "conflicts" with the settings. */
void overrides_explain(const Dict *overrides, const Settings *settings, Dict *out);

/* A copy beside the socket, for `cgsched doctor`, which can ask neither a daemon nor the store. */
void overrides_publish(const Location *location, const Dict *overrides);
void overrides_recall(const Location *location, Dict *ret);
