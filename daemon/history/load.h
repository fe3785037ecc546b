/* Brings archived tasks back into memory, with all that they refer to. They are archived again when
 * nothing holds them any more. */
#pragma once

#include "daemon/core/archive.h"
#include "daemon/core/hold.h"
#include "daemon/history/history.h"

/* What a request needs to have in memory. */
typedef struct Needs {
    Ids ids;               /* any order; those that no task has are passed over */
    VECTOR(uint64_t) keys; /* key_hash() of keys: the tasks that hold them */
    unsigned links;        /* LinkFlag: the batches with such links to these tasks */
} Needs;

void needs_clear(Needs *needs);

/* Takes the contents of `needs`. The hold is set to the tasks that were asked for and those that
 * hold the keys. Those that came by links are certain to be there only at the completion. */
int history_load(History *history, Needs *needs, Hold *hold, Completion completion);

/* Loads some of the batches whose evictable results were used longest ago, and so moves
 * Archive.oldest_use on. They are certain to be there only at the completion. */
int history_load_least_used(History *history, Completion completion);
