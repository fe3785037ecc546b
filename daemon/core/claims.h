/* Claims: while its victims leave, the room that a task will need is kept from all others.
 *
 * They are not stored. After a restart a task claims again, and needs no new victims. */
#pragma once

#include "daemon/core/core.h"

void claim_add(Core *core, Claim claim);
/* Takes out the oldest claim. There must be one. */
Claim claim_take(Core *core);
/* Drops the claims of one spec, or with NULL all. */
void claims_drop(Core *core, const Spec *spec);
