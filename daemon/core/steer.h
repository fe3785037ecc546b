/* Changes to tasks that neither start nor end them. Each appends to `changed` those it changed. */
#pragma once

#include "daemon/core/core.h"
#include "protocol/warning-signal.h"

void core_set_paused(Core *core, const Ids *ids, bool paused, Ids *changed);
void core_signal(Core *core, const Ids *ids, int signal, SignalTarget target, Ids *changed);
void core_keep(Core *core, const Ids *ids, bool keep, Ids *changed);

/* The spec that a change turns another into, by their numbers in a batch. A zeroed one is none. */
typedef struct PreparedSet {
    TaskId batch;
    uint32_t from, to;
    uint64_t new_bytes; /* from core_set_check(): the size of the other specs that it will make */
} PreparedSet;

/* Does ahead of time what is costly in changing one task's options, so that a request with many
 * such changes holds the loop briefly. It changes no task. It leaves *ret zeroed if there is
 * nothing to gain, or the change would be refused. */
void core_prepare_set(Core *core, TaskId id, const Dict *changes, PreparedSet *ret);

/* `changes` are normalized options, and `prepared` may be NULL. core_set() is only for what
 * core_set_check() has passed; it leaves the settling to its caller. */
int core_set_check(Core *core, const Ids *ids, const Dict *changes, PreparedSet *prepared,
                   Error *error);
void core_set(Core *core, const Ids *ids, const Dict *changes, const PreparedSet *prepared,
              Ids *changed);

/* Forgets the tasks that have ended, but for those that are kept or that lineage needs. */
void core_clean(Core *core, const Ids *ids, Ids *changed, Ids *spared);
