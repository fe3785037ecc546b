/* The daemon creates all its parts and drives them from one event loop. Each pass of the loop is a
 * turn: handle events, advance the core, write the store, carry out the effects, send replies. */
#pragma once

#include "protocol/location.h"

typedef struct Daemon Daemon;

/* Restores the queue and takes over the running tasks; starts nothing yet. The caller holds the
 * scheduler's lock. `location` must outlive the daemon. */
int daemon_new(const Location *location, bool shared, Daemon **ret, Error *error);
/* Running tasks are left running. The keeper is told to exit if it has none. */
void daemon_free(Daemon *daemon);
DEFINE_CLEANUP(Daemon *, daemon_free)

bool daemon_has_work(const Daemon *daemon);
/* A warning for the user who started the daemon; or NULL. The caller frees it. */
char *daemon_notice(Daemon *daemon);

/* Listens on a copy of `inherited`, the service manager's socket. With -1, makes a socket. */
int daemon_listen(Daemon *daemon, int inherited, Error *error);
/* Serves on the system or user bus too. A failure is only logged, as the socket still works. */
void daemon_join_bus(Daemon *daemon);

/* Returns once the daemon is stopped or halted. After -ERESTART, free it and make a new one. */
int daemon_run(Daemon *daemon, Error *error);
/* Call instead of daemon_run() when no task is unfinished. Stores and cleans up after the tasks
 * that ended while no daemon ran. */
int daemon_wind_down(Daemon *daemon, Error *error);
