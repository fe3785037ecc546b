/* The interface's signals. They go to subscribers only, one message each. */
#pragma once

#include "daemon/bus/server.h"

typedef enum Signal {
    SIGNAL_TASKS_CHANGED,
    SIGNAL_RESULTS_SEALED,
    SIGNAL_WORKERS_RESTARTED,
    SIGNAL_COUNT,
} Signal;

extern const char *const signal_names[SIGNAL_COUNT];

/* Takes the core's events, other than EVENT_ENDED, and sends them as signals. */
void signals_send(Server *server);
