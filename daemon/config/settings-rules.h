/* The sections [queue.NAME] and [group.NAME]. */
#pragma once

#include "daemon/config/settings-keys.h"

extern const Key queue_keys[];

/* The line may be the section's header, which is enough to make a queue. */
int set_queue(Loader *loader, const char *name, const SettingsLine *line, Error *error);
int set_group(Loader *loader, const char *name, const SettingsLine *line, Error *error);

/* Once all lines are read: refuses rules that contradict one another. */
int rules_check(Loader *loader, Error *error);
