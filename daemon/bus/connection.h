/* An sd-bus connection on the loop: with one client on our socket, or with a broker. */
#pragma once

#include <systemd/sd-bus.h>

#include "daemon/bus/server.h"
#include "daemon/bus/traffic.h"

typedef struct Connection {
    Server *server;
    sd_bus *bus;
    struct Peer *peer; /* NULL for a broker */
    Watch watch;
    Timer timer;
    Traffic traffic;
    bool must_close; /* closed at the end of the turn */
    bool exported;   /* see connection_export() */
    Link link, dirty;
} Connection;

/* Takes ownership of `bus`, which is already started. */
Connection *connection_new(Server *server, sd_bus *bus);
/* Its peers must have been freed first. */
void connection_free(Connection *connection);
/* Reads and dispatches a bounded number of messages. `userdata` is the Connection. */
void connection_process(void *userdata);
/* Registers the interface's vtable on this connection, unless that was done before. */
int connection_export(Connection *connection);

/* Has connection_flush() called at the end of this turn. Call it after sending a message. */
void connection_mark_dirty(Connection *connection);
/* Sets what the loop watches it for. Returns 1 if it has more to do without waiting, 0 if not, and
 * -ECONNRESET if it must be closed. */
int connection_flush(Connection *connection);
