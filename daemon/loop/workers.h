/* A pool of threads for work that would block the loop. Threads start on demand, and never wake
 * while idle. */
#pragma once

#include <sys/types.h>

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

#define WORK_OF_NOBODY ((uid_t)-1)

/* The same for work that a user has asked for. Users take turns, and none gets more than half of
 * the threads. Work for WORK_OF_NOBODY may take them all. */
void workers_run_for(Workers *workers, uid_t uid, void (*work)(void *userdata),
                     void (*done)(void *userdata), void *userdata);
