#include "daemon/core/restore.h"

#include "daemon/core/controls.h"
#include "daemon/core/driver.h"
#include "daemon/sched/caps.h"

void core_restore_settings(Core *core, const StoredSettings *stored) {
    core->next_id = MAX(core->next_id, stored->next_id);
    core->next_driver = MAX(core->next_driver, stored->next_driver);
    core->drained = stored->drained;
    core->halting = stored->halting;
    controls_restore(core, &stored->controls);
}

void core_restore_batch_update(Batch *batch, uint32_t max_running, bool notified) {
    batch->max_running = max_running;
    batch->notified = notified;
}

void core_restore_archive(Core *core, const Archive *totals, uint64_t next_environment) {
    core->archive = *totals;
    core->next_environment = next_environment;
}

void core_restore_archived_referrers(Batch *batch) {
    batch->has_archived_referrers = true;
}

void core_restore_driver(Core *core, uint64_t id, uid_t uid, const Dict *process,
                         const Ids *tasks) {
    ids_add_all(&core_driver_new(core, id, uid, process)->tasks, tasks);
}

void core_restore_last_submit(Core *core, uid_t uid, const Ids *ids) {
    ids_add_all(&core_owner(core, uid)->last, ids);
}

void core_set_halting(Core *core, bool halting) {
    core->halting = halting;
}

void owner_set_limits(Owner *owner, CapAmounts cap) {
    cap_set_limit(&owner->cap, cap);
}

void owner_set_weights(Owner *owner, uint64_t own, uint64_t otherwise) {
    owner->own_weight = own;
    owner->default_weight = otherwise ?: MILLI;
    owner->weight = own ?: owner->default_weight;
}
