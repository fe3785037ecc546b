#include "daemon/core/disk-quota.h"

#include "daemon/core/attempt.h"
#include "daemon/core/prefetch.h"

void core_set_over_disk_quota(Core *core, Owner *owner, bool is_over) {
    owner->is_over_disk_quota = is_over;
    core->nothing_fits = false;
    const Spec *prefetched = core->prefetch_group.spec;
    if (is_over && prefetched && prefetched->batch->owner == owner)
        core_stop_prefetch(core);
}

/* It gets no grace, in which it could fill the disk. One that is being stopped keeps its reason. */
void core_attempt_over_quota(Core *core, Attempt *attempt) {
    if (attempt->stop == STOP_KILL)
        return;
    if (attempt->stop == STOP_NONE) {
        const Ledger *ledger = &task_batch(attempt->task)->owner->ledger;
        attempt->stop_reason = REASON_QUOTA;
        attempt->stop_message = xasprintf(
            "killed: it went on writing with its owner's disk quota of %s used up; make room with "
            "'cgsched clean'",
            format_size(ledger->limit[QUOTA_DISK]).text);
    }
    attempt->deferred = false;
    attempt_stop(core, attempt, STOP_KILL, 0);
    core_settle(core);
}

bool core_take_store_shrank(Core *core) {
    return TAKE(core->store_shrank, false);
}
