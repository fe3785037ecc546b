/* Clients whose tasks end with them. A driver is a client process, watched by pidfd, whose exit
 * cancels the tasks that it submitted. A Foreground holds the descriptors that a foreground task
 * borrows from its client. */
#pragma once

#include "daemon/bus/peer.h"
#include "daemon/core/driver.h"

int driver_begin(Server *server, const Peer *peer, Driver **ret, Error *error);
/* Cancels the driver's tasks, and lists them in `table` unless that is NULL. Its temporary
 * results are evicted soon after. */
void driver_end(Server *server, Driver *driver, CancelTable *table);
/* Watches the stored drivers, and ends those that died meanwhile. */
void drivers_restore(Server *server);
void drivers_free(Server *server);

/* Checks the request's "fds". */
int extra_fds_check(const Dict *request, Error *error);

typedef struct Foreground Foreground;

/* Copies the descriptors of a request, and charges the ledger for them. */
int foreground_new(const Dict *request, Ledger *ledger, Foreground **ret, Error *error);
void foreground_free(Foreground *foreground);
DEFINE_CLEANUP(Foreground *, foreground_free)
/* Takes ownership of `foreground`, and lends its descriptors to the batch until its task ends. The
 * driver with the id `driver`, if not 0, is ended then too. */
void foreground_attach(Server *server, Foreground *foreground, Batch *batch, uint64_t driver);
/* Closes the descriptors of tasks that have ended, so that readers of their pipes get end of
 * file. */
void foregrounds_collect(Server *server);
