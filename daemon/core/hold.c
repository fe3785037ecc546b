#include "daemon/core/hold.h"

void hold_set(Core *core, Hold *hold, const Ids *ids) {
    Ids held = {0};
    for (size_t i = 0; i < ids->n; i++)
        if (ids->ranges[i].first < core->next_id)
            ids_add_range(&held, ids->ranges[i].first, MIN(ids->ranges[i].last, core->next_id - 1));
    if (held.failed)
        out_of_memory();
    ids_normalize(&held);
    SPAN_FOREACH (span, core, &held)
        span.batch->n_referrers++;

    hold_clear(core, hold);
    hold->ids = held;
    list_append(&core->holds, &hold->link);
}

void hold_clear(Core *core, Hold *hold) {
    SPAN_FOREACH (span, core, &hold->ids)
        batch_unref(core, span.batch);
    ids_clear(&hold->ids);
    list_remove(&hold->link);
}

/* A batch gets one reference for each of a hold's ranges that it overlaps, as in hold_set(). */
void holds_cover(Core *core, const Ids *loaded) {
    LIST_FOREACH (hold, &core->holds, Hold, link) {
        _cleanup_ids_ Ids covered = {0};
        for (size_t i = 0; i < loaded->n; i++)
            ids_add_within(&covered, &hold->ids, loaded->ranges[i]);
        SPAN_FOREACH (span, core, &covered)
            span.batch->n_referrers++;
    }
}
