/* Cleans the submits that ended longer ago than `keep-history`. */
#pragma once

#include "daemon/history/history.h"

typedef struct Expiry {
    Loop *loop;
    Core *core;
    History *history;
    usec_t keep_history; /* 0 for ever */

    Timer timer;
    bool is_running;
    usec_t cutoff;     /* what ended by then has expired */
    usec_t oldest_end; /* of the submits that have not */
    Ids all, expired;
    Error error;
} Expiry;

/* Call last in each turn. The caller has set the first four members. */
void expiry_arm(Expiry *expiry);
void expiry_set_keep_history(Expiry *expiry, usec_t keep_history);
/* Call after history_close(). */
void expiry_stop(Expiry *expiry);
