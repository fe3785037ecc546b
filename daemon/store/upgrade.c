#include "daemon/store/upgrade.h"

#include "base/crash.h"
#include "daemon/core/accounting.h"
#include "daemon/core/task.h"
#include "daemon/store/archive.h"
#include "daemon/store/save.h"

/* Version 1 had all batches in memory, so all become live, and are archived in the usual way. It
 * stored neither keys nor how a failed prerequisite had ended, so those tasks are written again.
 * It kept no accounts, so they are made from the tasks that it has. */
static void upgrade_batch(Database *db, Core *core, Batch *batch) {
    database_mark_live(db, batch);
    BATCH_FOREACH (task, batch) {
        accounting_charge_past(core, task);
        bool has_cause = task->outcome.reason == REASON_DEPENDENCY && task->cause > 0;
        if (has_cause)
            task_note_cause_status(core, task);
        if (has_cause || (batch->keyed && task->state == STATE_DONE))
            task_touch(core, task);
    }
}

int database_upgrade(Database *db, Core *core) {
    if (db->version == STORE_VERSION)
        return 0;
    for (size_t i = 0; i < core->batches.n; i++)
        upgrade_batch(db, core, core->batches.items[i]);
    crash_point("store-during-upgrade");
    int r = db->status ?: database_save(db, core);
    if (r >= 0)
        db->version = STORE_VERSION;
    return r;
}
