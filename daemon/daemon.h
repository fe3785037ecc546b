/* The daemon: all the parts, put together and driven in turns. */
#pragma once

#include "protocol/location.h"

typedef struct Daemon Daemon;

/* Restores the queue and takes over the running tasks; starts nothing yet. The caller holds the
 * scheduler's lock. The location must outlast it. */
int daemon_new(const Location *location, bool shared, Daemon **ret, Error *error);
/* Tasks run on. The keeper is ended if it has none. */
void daemon_free(Daemon *daemon);
DEFINE_CLEANUP(Daemon *, daemon_free)

bool daemon_has_work(const Daemon *daemon);
/* What its first user should be told; or NULL. The caller frees it. */
char *daemon_notice(Daemon *daemon);

/* Listens on a copy of the service manager's socket, or with -1 on one that it makes. */
int daemon_listen(Daemon *daemon, int inherited, Error *error);
/* Failing is no reason not to serve the socket, so it is only logged. */
void daemon_join_bus(Daemon *daemon);

/* Returns once it is stopped or halted. -ERESTART asks to be freed and made anew. */
int daemon_run(Daemon *daemon, Error *error);
/* In its place, when there is no work: stores and clears away what ended while no daemon ran. */
int daemon_wind_down(Daemon *daemon, Error *error);
