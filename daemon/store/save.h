/* Writes the core's changes to the store's tables. */
#pragma once

#include "daemon/core/core.h"
#include "daemon/store/database.h"

/* Writes what is dirty in one transaction, and calls core_stored() if that succeeds. */
int database_save(Database *db, Core *core);
/* The same, with changes to extras, which it clears if it succeeds. */
int database_save_with(Database *db, Core *core, Extras *changes);
