/* What a user's quota of disk does to their tasks. daemon/files measures, and calls these. */
#pragma once

#include "daemon/core/core.h"

void core_set_over_disk_quota(Core *core, Owner *owner, bool is_over);
/* Kills an attempt that goes on writing although its owner is past their quota. */
void core_attempt_over_quota(Core *core, Attempt *attempt);
/* Whether tasks were cleaned away since the last call, so that owners are charged too much. */
bool core_take_store_shrank(Core *core);
