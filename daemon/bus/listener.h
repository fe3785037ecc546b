/* Accepts the clients that connect directly to the scheduler's socket. */
#pragma once

#include "daemon/bus/server.h"

/* Takes ownership of the listening socket, and closes any earlier one. */
void listener_start(Server *server, int fd);
void listener_stop(Server *server);

/* Takes ownership of a connected socket. Without `has_room`, every call on it is answered with the
 * error that the daemon is short of descriptors. */
void listener_add_client(Server *server, int fd, bool has_room);
