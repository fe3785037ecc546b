/* Sums the charges of a period: those in the store, and those of the attempts that still run. */
#pragma once

#include "daemon/history/history.h"

typedef enum UsageBy {
    USAGE_BY_USER,
    USAGE_BY_GROUP,
    USAGE_BY_QUEUE,
} UsageBy;

typedef struct UsageQuery {
    uint64_t begin, end; /* buckets, as in a Charge */
    UsageBy by;
    int64_t uid;       /* -1 for all */
    const char *queue; /* NULL for all */

    /* Out: a charge for each user, group or queue. Its period and the rest of its account are
     * empty. */
    Charges sums;
    usec_t now; /* out: running attempts count up to this time */
} UsageQuery;

/* The query must last until the job is done. */
int history_sum_usage(History *history, UsageQuery *query, Completion completion);
