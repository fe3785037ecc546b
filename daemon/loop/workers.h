/* Threads for what would block the loop. They start on demand and sleep without waking. */
#pragma once

#include "daemon/loop/loop.h"

typedef struct Workers Workers;

/* Work that must not wait behind other work has a pool of its own. */
int workers_new(Loop *loop, unsigned max_threads, Workers **ret, Error *error);
/* Waits for all work, and calls `done` for it. */
void workers_free(Workers *workers);

/* Calls `work` on a thread, then `done` on the loop; never either from inside this call. */
void workers_run(Workers *workers, void (*work)(void *userdata), void (*done)(void *userdata),
                 void *userdata);
