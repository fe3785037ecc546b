/* A scan visits tasks in the order of their ids, whether they are in memory or archived.
 *
 * It is no snapshot: each task is seen once, as it is when its turn comes. */
#pragma once

#include "daemon/history/history.h"
#include "daemon/store/copies.h"

typedef struct Scan {
    const Ids *ids; /* normalized; they must not change until the scan is done */
    TaskId from;    /* where to begin; 0 for the near end */
    bool reverse;
    bool skips_archive; /* no archived task can matter */
    bool skips_done;    /* no task that is done can matter */
    uint64_t expected;  /* how many tasks `visit` will probably need; 0 for all */

    /* Both get the completion's userdata. `depth` is also called on the reading thread. */
    DepthOf *depth;
    /* Gets each span whose depth is not DEPTH_NONE, and returns whether to go on. The batch may be
     * a copy (see Batch.is_copy) that lasts only for the call. It must not add or free batches. */
    bool (*visit)(void *userdata, const Span *span);
} Scan;

int history_scan(History *history, const Scan *scan, Completion completion);

/* Appends the ids of the `n` archived batches that ended last. */
int history_find_newest(History *history, size_t n, Ids *ids, Completion completion);
