/* The one dictionary in which drains, bookings, the overrides of `cgsched start` and the owners'
 * past shares are stored. */
#pragma once

#include "daemon/core/core.h"

void controls_save(const Core *core, Dict *out);
void controls_restore(Core *core, const Dict *from);
