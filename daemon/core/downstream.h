/* What `retry --downstream` runs again besides the tasks that it names. */
#pragma once

#include "daemon/core/core.h"

/* Finds the ended tasks that depend on `ids`, directly or through others, and have the same owner.
 * Those that cannot run again go to `spared`, and the search stops at them. It is refused if one of
 * them is running. What has LINK_DOWNSTREAM to the tasks must be loaded. */
int downstream_find(Core *core, const Ids *ids, Ids *found, Ids *spared, Error *error);
