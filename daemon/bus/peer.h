/* A client: who it is, by the kernel's or the broker's word and never by its own. */
#pragma once

#include "daemon/bus/connection.h"

typedef struct Peer {
    Connection *connection;
    char *name; /* on a broker's bus; else NULL */

    bool identified;
    Credentials credentials;
    pid_t pid; /* 0 if it is not in our namespace */
    bool is_admin;
    TaskId task; /* whose cgroup it is in; or 0 */
    unsigned attempt;
    Error *refusal;  /* the answer to all it asks; or NULL */
    bool lacks_room; /* no descriptor could be spared for it */
    bool may_stay;   /* see peer_ask_to_stay() */

    Link calls;
    size_t n_calls;
    struct Lookup *lookup; /* while the broker is asked who it is */
    Link link, subscription;
} Peer;

Peer *peer_new(Connection *connection, const char *name);
/* Its calls and its lookup must have been ended first. */
void peer_free(Peer *peer);

int peer_identify_socket(Peer *peer, int fd);
/* Its credentials and pid are filled in: decides the rest. */
void peer_admit(Peer *peer);

/* Before a call that keeps its connection open until tasks end. Refused while descriptors are
 * scarce, but never once it has been granted: a client that runs a task must be able to wait. */
int peer_ask_to_stay(Peer *peer, Error *error);
