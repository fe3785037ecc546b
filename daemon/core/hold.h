/* A hold keeps the batches of some tasks in memory: they are neither archived nor, once cleaned,
 * dropped. It does not load those that are archived, but it covers them from the moment that they
 * are loaded. */
#pragma once

#include "daemon/core/core.h"

/* A zeroed one holds nothing. */
typedef struct Hold {
    Ids ids; /* normalized */
    Link link;
} Hold;

/* Makes it hold these tasks instead of what it held. Ids that no task has yet are left out. */
void hold_set(Core *core, Hold *hold, const Ids *ids);
void hold_clear(Core *core, Hold *hold);

/* Applies every hold to batches that have just been loaded, which have these normalized ids. */
void holds_cover(Core *core, const Ids *loaded);
