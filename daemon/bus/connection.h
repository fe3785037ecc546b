/* An sd-bus connection on the loop: with one client on our socket, or with a broker. */
#pragma once

#include <systemd/sd-bus.h>

#include "daemon/bus/server.h"

typedef struct Connection {
    Server *server;
    sd_bus *bus;
    struct Peer *peer; /* NULL for a broker */
    Watch watch;
    Timer timer;
    bool doomed;   /* closed at the end of the turn */
    bool exported; /* see connection_export() */
    Link link, dirty;
} Connection;

/* Takes the descriptor over. Without `has_room`, the client is only told that descriptors lack. */
void connection_accept(Server *server, int fd, bool has_room);
/* Takes the started bus over. */
Connection *connection_new(Server *server, sd_bus *bus);
void connection_free(Connection *connection);
/* Tells sd-bus of the interface, unless it knows already. */
int connection_export(Connection *connection);

/* Something was sent on it. */
void connection_mark_dirty(Connection *connection);
/* Returns whether it has more to do without waiting. */
bool connection_flush(Connection *connection);
