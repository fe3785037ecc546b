/* Changes many tasks a slice at a time. Each slice is stored, and other requests are served, before
 * the next. A change that fits in one slice, as most do, is made at once. */
#pragma once

#include "daemon/history/load.h"

typedef struct Bulk {
    const Ids *ids; /* normalized; they must not change until the job is done */
    bool reverse;   /* the slices go from the highest ids down */
    bool loads;     /* archived tasks are loaded first; otherwise they are passed over */
    unsigned links; /* as in Needs */
    /* Gets the completion's userdata, and the normalized ids of a slice. It is called at least
     * once. */
    void (*change)(void *userdata, const Ids *slice, bool is_last);
} Bulk;

int history_change(History *history, const Bulk *bulk, Completion completion);

/* How to clean: later batches first, as whether a task must stay depends on which of those that
 * read its result remain. */
#define BULK_CLEAN .reverse = true, .loads = true, .links = LINK_LINEAGE
