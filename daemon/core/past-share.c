#include "daemon/core/past-share.h"

#include "daemon/sched/share.h"

/* How old the stored shares may grow: after a start or an end, and while tasks only run. */
#define SHARES_LAG USEC_PER_SEC
#define STEADY_SHARES_LAG (60 * USEC_PER_SEC)

void shares_advance(Core *core, usec_t elapsed) {
    double decay = share_decay(&core->policy.rules, elapsed);
    for (size_t i = 0; i < core->all_owners.n; i++) {
        Owner *owner = core->all_owners.items[i];
        double share =
            core->policy.rules.half_life > 0 ? dominant_share(&core->machine, &owner->used) : 0;
        owner->past_share = share + (owner->past_share - share) * decay;
        owner->rounded_past = share_round(&core->policy.rules, owner->past_share);
    }
}

void shares_flush(Core *core) {
    core->shares_stored_at = core->now.monotonic;
    core->shares_changed = false;
    core->dirty.settings |= core->policy.rules.half_life > 0;
}

void shares_review(Core *core) {
    usec_t lag = core->shares_changed             ? SHARES_LAG
                 : list_is_empty(&core->attempts) ? USEC_INFINITY
                                                  : STEADY_SHARES_LAG;
    if (core->now.monotonic - core->shares_stored_at >= lag)
        shares_flush(core);
}
