/* Clients that come through a broker: the message bus daemon of the system or user bus. */
#pragma once

#include "daemon/bus/peer.h"

int broker_connect(Server *server, bool system, Error *error);

/* Finds or creates the peer that sent a message. A new peer is identified in the background, and
 * its calls wait until then. */
Peer *broker_peer(Connection *connection, sd_bus_message *message);
/* Frees all peers of this connection to a broker. Their calls get no reply. */
void broker_drop_peers(const Connection *connection);
