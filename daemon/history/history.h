/* Work on many tasks, or on archived ones, that must not hold up the event loop.
 *
 * Such work is a job. It goes in steps of some milliseconds, one in each turn, and between them a
 * thread reads the archive for it. There are five kinds:
 *
 *     scan.h     looks at tasks, wherever they are, and leaves them there
 *     load.h     brings archived tasks back into memory, so that they can be changed
 *     bulk.h     changes tasks a slice at a time
 *     measure.h  adds up the size of each user's rows
 *     usage.h    sums what tasks reserved and used
 *
 * A function that begins a job returns 0 if it could finish at once, and then never calls `done`.
 * Otherwise it returns HISTORY_PENDING, and `done` is called exactly once, later, on the loop. */
#pragma once

#include "daemon/store/store.h"

#define HISTORY_PENDING 1

typedef struct History History;

/* Whom a job reports to. After a failure `r` is a negative errno, and `error`, unless it is NULL,
 * has been set. That is -ERROR_STOPPED if the daemon is stopping. */
typedef struct Completion {
    void (*done)(void *userdata, int r);
    void *userdata;
    Error *error;
    /* Users' jobs take turns. NULL for the daemon's own, and on a private scheduler. */
    Owner *client;
} Completion;

int history_new(Loop *loop, Core *core, Store *store, History **ret, Error *error);
/* Fails the jobs under way, and all that are begun later. */
void history_close(History *history);
void history_free(History *history);

/* A job that does nothing, and is done in the next turn: for work that is cut into steps elsewhere.
 */
int history_yield(History *history, Completion completion);

/* Call in each turn, once its events have been read. Archives the batches that are due, and takes
 * the next step of each job, or of one for each client. Returns whether there is more to do without
 * waiting. */
bool history_run(History *history);
/* Call last in each turn. Arranges to wake when there is next something to do. */
void history_arm(History *history);
