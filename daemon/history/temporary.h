/* Evicts the temporary results of a driver that has ended, whether archived or not. */
#pragma once

#include "daemon/history/history.h"

/* Drops those results of `ids` that are disposable and have a file. It goes on in the background,
 * and is not taken up again if the daemon stops first. */
void history_evict_temporary(History *history, Core *core, const Ids *ids);
