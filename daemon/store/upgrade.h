/* Brings a store of an earlier version up to date, in one transaction: after a crash at any point
 * it is wholly of the old version or of the new. Running tasks are not touched. */
#pragma once

#include "daemon/core/core.h"
#include "daemon/store/database.h"

/* Call after database_load(). It does nothing to a store that is up to date. */
int database_upgrade(Database *db, Core *core);
