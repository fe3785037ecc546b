/* The limits of each user's ledger: from the settings, or else a share of what the daemon has. */
#pragma once

#include "daemon/config/settings.h"
#include "daemon/model/ledger.h"

/* What the users of a shared scheduler divide among them. All 0 for a private one, whose user gets
 * only the limits that the settings give. */
typedef struct Supply {
    uint64_t disk, memory, descriptors;
} Supply;

Supply supply_measure(const char *data_folder);
/* Sets the ledger's limits. It makes no system call, and may be called on any thread. */
void quotas_configure(Ledger *ledger, const Settings *settings, const Supply *supply, uid_t uid);
