/* Clients whose tasks end with them: drivers, watched by pidfd, and the descriptors that a task in
 * the foreground borrows from its client. */
#pragma once

#include "daemon/bus/peer.h"
#include "daemon/core/driver.h"

int driver_begin(Server *server, const Peer *peer, Driver **ret, Error *error);
/* The table may be NULL. */
void driver_end(Server *server, Driver *driver, CancelTable *table);
/* Watches the stored drivers, and ends those that died meanwhile. */
void drivers_restore(Server *server);
void drivers_free(Server *server);

typedef struct Foreground Foreground;

/* Copies the descriptors of a request. */
int foreground_new(const Dict *request, Foreground **ret, Error *error);
void foreground_free(Foreground *foreground);
DEFINE_CLEANUP(Foreground *, foreground_free)
/* Takes it over, and lends it to the batch until its task ends. So long lasts `driver`, if not 0.
 */
void foreground_attach(Server *server, Foreground *foreground, Batch *batch, uint64_t driver);
/* Closes those whose tasks have ended, so that whoever reads their pipes sees the end. */
void foregrounds_collect(Server *server);
