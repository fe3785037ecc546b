/* Keys, which make a submit idempotent for its owner. */
#pragma once

#include "daemon/core/core.h"

/* What the store finds the archived holder of a row's key by. It is stored, so it must not change.
 */
uint64_t key_hash(uid_t uid, const Sweep *sweep, uint64_t row, const char *key);

/* Indexes the batch's tasks by their keys, for as long as they are in memory. */
void keys_add(Core *core, Batch *batch);
void keys_remove(Core *core, Batch *batch);

/* Finds which rows of a submit are taken care of already. `ids` gets an id for each row, new ones
 * counting from core->next_id, and `picks` the rows that need a task, counted from 1. A key whose
 * holder does other work is refused. `edges` has the submit's prerequisites. */
int keys_resolve(const Core *core, uid_t uid, const Sweep *sweep, const Spec *spec,
                 const Dict *edges, Ids *ids, Ids *picks, Error *error);

/* Refuses a sweep whose keys alone could pass the quota of memory. Call it before keys_resolve(),
 * which holds them all. */
int keys_check_quota(const Owner *owner, const Sweep *sweep, const Spec *spec, Error *error);
