/* Drivers: processes outside the core whose end cancels what they submitted. */
#pragma once

#include "daemon/core/cancel.h"

/* `id` is 0 for a new one, and a stored one's otherwise. */
Driver *core_driver_new(Core *core, uint64_t id, uid_t uid, const Dict *process);
/* NULL if there is none, or it has ended. */
Driver *core_find_driver(const Core *core, uint64_t id);
/* Ties to it those of the tasks that were staged and not detached. Call it before the commit. */
void core_driver_adopt_staged(Core *core, Driver *driver);
/* Cancels its tasks. It stays on core->drivers, as `ended`, until core_stored(). */
void core_driver_end(Core *core, Driver *driver, CancelTable *table);

void driver_free(Driver *driver);
void drivers_stored(Core *core);
