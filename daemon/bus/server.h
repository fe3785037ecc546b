/* org.cgsched.Scheduler1, on the scheduler's own socket and on a message bus. */
#pragma once

#include "daemon/exec/runner.h"
#include "daemon/files/data.h"
#include "daemon/gpu/gpus.h"
#include "daemon/loop/workers.h"
#include "daemon/store/store.h"
#include "protocol/location.h"

/* What only the daemon as a whole knows or can do. */
typedef struct Host {
    const char *(*tasks_path)(void *userdata);
    void (*describe)(void *userdata, Dict *info);
    int (*configure)(void *userdata, const Dict *request, Error *error);
    void *userdata;
} Host;

typedef struct ServerConfig {
    Loop *loop;
    Core *core;
    Store *store;
    Data *data;
    Runner *runner;
    const Gpus *gpus;
    const Settings *settings;
    const struct Method *methods; /* ends with an entry that has no name */
    Host host;
    bool shared;
} ServerConfig;

typedef struct Server {
    ServerConfig with;
    Watch listener;
    Timer listener_pause;
    usec_t crowded_since; /* monotonic: clients have waited for descriptors since; or 0 */
    Workers *lookups;     /* of users */
    Workers *namer;       /* apart, so that a long listing holds up no caller */
    void *names;          /* a tsearch() tree; see names.h */
    struct sd_bus_vtable *vtable;

    Link connections, dirty;  /* of Connection; the latter have something to read or write */
    Link peers, subscribers;  /* of Peer */
    Link unwritten, unsynced; /* of Call, whose replies wait for the store */
    Link foregrounds, driver_watches; /* see drivers.h */
    size_t n_refused;
    bool closing;       /* new calls are turned away */
    bool core_is_stale; /* a call blocked its task after the core last looked at what fits */
    uint64_t sequence;
} Server;

int server_new(const ServerConfig *config, Server **ret, Error *error);
/* Takes the listening socket over, in place of any earlier one. */
void server_listen(Server *server, int fd);
int server_join_bus(Server *server, bool system, Error *error);

/* Fails every call that is under way, so that no client repeats it to the next daemon. */
void server_fail_calls(Server *server, const char *message);
/* Tells every caller that the daemon is going, and hangs up. */
void server_close(Server *server);
/* Comes after data_free(), which finishes the calls that wait for files. */
void server_free(Server *server);

/* Right after a write, so that the sync runs beside the effects. */
void server_written(Server *server);
/* Once in each turn, after the effects: sends the replies and signals that are due. `failure` says
 * why the store could not be written, or is NULL. */
void server_answer(Server *server, const Error *failure);
/* Last in each turn. Returns whether there is more to do without waiting. */
bool server_flush(Server *server);
/* Whether a reply still waits for the store. */
bool server_owes_replies(const Server *server);
