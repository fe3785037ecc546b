/* Changes to tasks that neither start nor end them. Each appends to `changed` those it changed. */
#pragma once

#include "daemon/core/core.h"

void core_set_paused(Core *core, const Ids *ids, bool paused, Ids *changed);
void core_signal(Core *core, const Ids *ids, int signal, bool only_main, Ids *changed);
void core_keep(Core *core, const Ids *ids, bool keep, Ids *changed);

/* `changes` are normalized options. core_set() is only for what core_set_check() has passed; it
 * leaves the settling to its caller. */
int core_set_check(Core *core, const Ids *ids, const Dict *changes, Error *error);
void core_set(Core *core, const Ids *ids, const Dict *changes, Ids *changed);

/* Forgets the tasks that have ended, but for those that are kept or that lineage needs. */
void core_clean(Core *core, const Ids *ids, Ids *changed, Ids *spared);
