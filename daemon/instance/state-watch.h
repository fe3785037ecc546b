/* Notices that the scheduler's own files are removed, moved or replaced under the running daemon.
 *
 * Files are used by path, and those paths may by then belong to a new scheduler. So the daemon
 * makes its socket again if only that is lost, and exits if the store is. inotify wakes it for
 * this. */
#pragma once

#include "daemon/loop/loop.h"
#include "protocol/location.h"

typedef struct StateWatch StateWatch;

/* Call after the store is opened. `review` is called a moment after files have gone, once the
 * command that removes them has had time to finish. */
StateWatch *state_watch_new(Loop *loop, const Location *location, void (*review)(void *userdata),
                            void *userdata);
/* Also removes the socket, if state_watch_listen() made it. */
void state_watch_free(StateWatch *watch);
/* Has `review` called again, after a repair that failed. */
void state_watch_retry(StateWatch *watch);

bool state_watch_has_socket(const StateWatch *watch);
/* Makes the socket, and its folder if need be. Returns the listening descriptor. */
int state_watch_listen(StateWatch *watch, bool shared, Error *error);
