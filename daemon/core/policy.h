/* Makes the queues, the groups and the owners' limits follow the rules of the policy. */
#pragma once

#include "daemon/core/core.h"

/* Of a new core, or of one whose policy is being replaced. */
void policy_apply(Core *core);
void policy_free(Core *core);

/* Makes it on first use: a stored task may name a queue that the settings no longer have. */
Queue *core_queue(Core *core, const char *name);

/* Puts the owner in the groups of the settings that list them, or that these credentials have. They
 * stay in until the policy is replaced, so to drop a group for one submit escapes no cap. */
void owner_join_groups(Core *core, Owner *owner, const Credentials *credentials);
