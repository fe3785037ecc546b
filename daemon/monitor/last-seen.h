/* Stores, now and then, that the tasks on this machine still run. After a reboot or a power cut,
 * that is all that says how long they ran. It never wakes a daemon that has no running task. */
#pragma once

#include "daemon/exec/runner.h"
#include "daemon/store/store.h"

typedef struct LastSeen {
    Loop *loop;
    Core *core;
    Runner *runner;
    Store *store;

    Timer timer;
    usec_t noted_at; /* monotonic; or when tasks began to run */
    usec_t cost;     /* of the last note */
} LastSeen;

/* Call last in each turn. The caller has set `loop`, `core`, `runner` and `store`. */
void last_seen_arm(LastSeen *seen);
/* Makes a last note for the next write, if tasks run. */
void last_seen_stop(LastSeen *seen);
