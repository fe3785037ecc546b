/* Sets the parts of the core that come from the store or the settings file. Nothing here marks
 * anything as changed. stored-row.h restores batches and tasks, and gives the order of the steps.
 */
#pragma once

#include "daemon/core/core.h"

/* The scheduler-wide state, which is stored whenever Dirty.settings is set. */
typedef struct StoredSettings {
    TaskId next_id;
    uint64_t next_driver;
    bool drained, halting;
    Dict controls; /* see controls.h */
} StoredSettings;

/* The next ids never fall below those that were restored before. */
void core_restore_settings(Core *core, const StoredSettings *stored);
/* The members of a batch that can change after it was first stored. */
void core_restore_batch_update(Batch *batch, uint32_t max_running, bool notified);
void core_restore_archive(Core *core, const Archive *totals, uint64_t next_environment);
void core_restore_archived_referrers(Batch *batch);
void core_restore_driver(Core *core, uint64_t id, uid_t uid, const Dict *process, const Ids *tasks);
/* The tasks that "last" stands for in this user's requests. */
void core_restore_last_submit(Core *core, uid_t uid, const Ids *ids);

/* For a daemon that is starting: overrides the stored flag. Unlike core_halt(), cancels nothing. */
void core_set_halting(Core *core, bool halting);
/* For Policy.configure_owner. An amount of 0 is no limit. */
void owner_set_limits(Owner *owner, CapAmounts cap);
/* Likewise. `otherwise` holds if `own` is 0 and none of their groups has a weight. */
void owner_set_weights(Owner *owner, uint64_t own, uint64_t otherwise);
