/* A client and its identity, which comes from the kernel or the broker, never from the client. */
#pragma once

#include "daemon/bus/connection.h"

/* The tasks whose ends a client collects; see collector.h. */
typedef struct Collector {
    Ids watched;       /* that have not ended */
    Ids due;           /* that may have, and have not been reported */
    struct Call *call; /* the Collect that waits; or NULL */
    Debit memory;
    Link link; /* in Server.collectors */
} Collector;

typedef struct Peer {
    Connection *connection;
    char *name; /* its unique name on a broker's bus; else NULL */

    bool identified;
    Credentials credentials;
    pid_t pid; /* 0 if it is not in our namespace */
    bool is_admin;
    Owner *owner; /* whose ledger it is charged to; NULL if it is refused or not yet identified */
    Debit debit;  /* for its connection */
    TaskId task;  /* the task whose tree it is in; or 0 */
    unsigned attempt;
    Error *refusal;  /* if it was refused, the error for each of its calls; else NULL */
    bool lacks_room; /* no descriptor could be spared for it */
    bool may_stay;   /* see peer_ask_to_stay() */

    Link calls;
    size_t n_calls;
    struct Call *suspended; /* see call_suspend(); its later calls are not started meanwhile */
    struct Lookup *lookup;  /* while the broker is asked who it is */
    Link link, subscription;
    Collector collector;
} Peer;

Peer *peer_new(Connection *connection, const char *name);
/* Its calls and its lookup must have been ended first. */
void peer_free(Peer *peer);

int peer_identify_socket(Peer *peer, int fd);
/* Call once `credentials` and `pid` are set. Finds the peer's task, and decides whether it is
 * refused and whether it is an administrator. */
void peer_admit(Peer *peer);
/* Sets `is_admin` by the present settings. */
void peer_review_rights(Peer *peer);

/* Call before a wait that keeps the connection open until tasks end. It is refused while
 * descriptors are scarce, but never after it was once granted: a client that runs a task must be
 * able to wait. */
int peer_ask_to_stay(Peer *peer, Error *error);
