/* Clients that come through the system or user bus. */
#pragma once

#include "daemon/bus/peer.h"

int broker_connect(Server *server, bool system, Error *error);

/* The sender of a message. A new one is identified in the background, and its calls start then. */
Peer *broker_peer(Connection *connection, sd_bus_message *message);
/* Accepts NULL. */
void lookup_abandon(struct Lookup *lookup);
