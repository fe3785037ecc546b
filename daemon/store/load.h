/* Loads all that is not archived into a new core. */
#pragma once

#include "daemon/core/core.h"
#include "daemon/store/database.h"

/* Ends with core_restore_finish(). After a failure the core is only good for core_free(). */
int database_load(Database *db, Core *core);
