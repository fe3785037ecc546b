/* org.cgsched.Scheduler1, on the scheduler's own socket and on a message bus.
 *
 * listener.c accepts direct clients, and broker.c those on a bus. Each client is a Peer on a
 * Connection. Each request is a Call, which runs a handler from methods/. */
#pragma once

#include "daemon/exec/runner.h"
#include "daemon/files/data.h"
#include "daemon/gpu/watch.h"
#include "daemon/history/history.h"
#include "daemon/loop/workers.h"
#include "daemon/store/store.h"
#include "protocol/location.h"

/* Callbacks into daemon.c, for what the server cannot know or do by itself. */
typedef struct Host {
    const struct Proctrack *(*proctrack)(void *userdata);
    void (*describe)(void *userdata, Dict *info);
    int (*configure)(void *userdata, const Dict *request, Error *error);
    void *userdata;
    const char *settings_path;
    /* Exchanges the settings for those in use, unless it fails. */
    int (*reload)(void *userdata, Settings *settings, Error *error);
} Host;

typedef struct ServerConfig {
    Loop *loop;
    Core *core;
    Store *store;
    History *history;
    Data *data;
    Runner *runner;
    const Gpus *gpus;
    GpuWatch *gpu_watch; /* or NULL */
    const Settings *settings;
    const struct Method *methods; /* ends with an entry that has no name */
    Host host;
    bool shared;
} ServerConfig;

typedef struct Server {
    ServerConfig with;
    Watch listener;
    Timer listener_pause;
    usec_t short_of_fds_since; /* monotonic: since when clients have waited for descriptors; or 0 */
    Workers *lookups;          /* threads that look up the groups of a broker's clients */
    Workers *namer; /* a separate thread for names.c, so a listing delays no new client */
    Workers *bulk;  /* a thread for the work on large requests and replies */
    void *names;    /* a tsearch() tree; see names.h */
    struct sd_bus_vtable *vtable;

    Link connections, dirty;  /* of Connection; the latter have something to read or write */
    Link peers, subscribers;  /* of Peer */
    Link unwritten, unsynced; /* of Call, whose replies wait for the store */
    Link written;             /* of Call, whose replies wait for no sync */
    Link collectors;          /* of Collector */
    Link foregrounds, driver_watches; /* see drivers.h */
    size_t n_refused;
    bool closing;       /* new calls are turned away */
    bool core_is_stale; /* a call blocked its task, so core_advance() must run again */
    uint64_t sequence;

    bool logind_removes_ipc; /* as it said when the daemon started */
    Ids told_of_ipc;         /* the uids that have been warned of that; normalized */
} Server;

int server_new(const ServerConfig *config, Server **ret, Error *error);
/* Takes ownership of the listening socket, and closes any earlier one. */
void server_listen(Server *server, int fd);
int server_join_bus(Server *server, bool system, Error *error);

/* Fails every call that is under way, so that no client repeats it to the next daemon. */
void server_fail_calls(Server *server, const char *message);
/* Tells every caller that the daemon is going, and hangs up. */
void server_close(Server *server);
/* Call after data_free(), which finishes the calls that wait for files. */
void server_free(Server *server);

/* Call right after a write to the store, so that the sync runs while the effects are carried
 * out. */
void server_written(Server *server);
/* Call once in each turn, after the effects. Sends the replies and signals that are due. `failure`
 * says why the store could not be written, or is NULL. */
void server_answer(Server *server, const Error *failure);
/* Call last in each turn. Returns whether there is more to do without waiting. */
bool server_flush(Server *server);
/* Whether a reply still waits for the store. */
bool server_owes_replies(const Server *server);
