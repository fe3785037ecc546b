/* Clients that come through the system or user bus. */
#pragma once

#include "daemon/bus/peer.h"

int broker_connect(Server *server, bool system, Error *error);

/* The sender of a message. A new one is identified in the background, and its calls start then. */
Peer *broker_peer(Connection *connection, sd_bus_message *message);
/* Frees all peers of this connection to a broker. Their calls get no reply. */
void broker_drop_peers(const Connection *connection);
