/* Writes which batches are in memory and which are archived; see core/archive.h.
 *
 * A batch's own rows stay where they are. It has a row in "live" or else one in "history", with its
 * rows in "links". */
#pragma once

#include "daemon/core/archive.h"
#include "daemon/store/database.h"

/* Archives the batches that are due, in a transaction of its own. The core must not be dirty.
 * Returns how many left memory. */
int database_archive(Database *db, Core *core);

/* These are parts of a transaction. The second writes what core_unarchive() has changed. */
void database_mark_live(Database *db, const Batch *batch);
void database_unarchive(Database *db, const Core *core);

/* Sets *found if an archived batch needs this one to stay in the store. */
int database_find_referrers(Database *db, const Batch *batch, bool *found);
