/* A pool of threads for work that would block the loop. Threads start on demand, and never wake
 * while idle. */
#pragma once

#include "daemon/loop/loop.h"

typedef struct Workers Workers;

/* Use a separate pool for work that must not wait behind other work. */
int workers_new(Loop *loop, unsigned max_threads, Workers **ret, Error *error);
/* Waits for all work, and calls `done` for it. */
void workers_free(Workers *workers);

bool workers_are_idle(const Workers *workers);

/* Calls `work` on a thread, then `done` on the loop; never either from inside this call. */
void workers_run(Workers *workers, void (*work)(void *userdata), void (*done)(void *userdata),
                 void *userdata);
