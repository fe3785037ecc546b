#include "daemon/bus/server.h"

#include "base/log.h"
#include "daemon/bus/broker.h"
#include "daemon/bus/call.h"
#include "daemon/bus/collector.h"
#include "daemon/bus/drivers.h"
#include "daemon/bus/listener.h"
#include "daemon/bus/names.h"
#include "daemon/bus/signals.h"
#include "daemon/bus/vtable.h"
#include "daemon/core/output.h"
#include "daemon/exec/local/logind.h"

#define LOOKUP_THREADS 4

int server_new(const ServerConfig *config, Server **ret, Error *error) {
    _cleanup_free_ Server *server = xnew(Server);
    server->with = *config;
    int r = workers_new(config->loop, LOOKUP_THREADS, &server->lookups, error);
    if (r < 0 || (r = workers_new(config->loop, 1, &server->namer, error)) < 0 ||
        (r = workers_new(config->loop, 1, &server->bulk, error)) < 0) {
        workers_free(server->namer);
        workers_free(server->lookups);
        return r;
    }

    Link *lists[] = {&server->connections, &server->dirty,          &server->peers,
                     &server->subscribers, &server->unwritten,      &server->unsynced,
                     &server->foregrounds, &server->driver_watches, &server->written,
                     &server->collectors};
    for (size_t i = 0; i < ELEMENTSOF(lists); i++)
        list_init(lists[i]);
    server->vtable = vtable_new(config->methods);
    server->logind_removes_ipc = config->shared && logind_removes_ipc();
    drivers_restore(server);
    *ret = TAKE_PTR(server);
    return 0;
}

void server_listen(Server *server, int fd) {
    listener_start(server, fd);
}

int server_join_bus(Server *server, bool system, Error *error) {
    return broker_connect(server, system, error);
}

void server_fail_calls(Server *server, const char *message) {
    LIST_FOREACH (peer, &server->peers, Peer, link)
        calls_fail(peer, ERROR_FAILED, message, false);
}

static void disconnect(Connection *connection) {
    if (connection->peer) {
        calls_drop(connection->peer);
        peer_free(connection->peer);
    } else
        broker_drop_peers(connection);
    connection_free(connection);
}

void server_close(Server *server) {
    if (!server)
        return;
    listener_stop(server);

    LIST_FOREACH (peer, &server->peers, Peer, link)
        calls_fail(peer, ERROR_STOPPED, "the scheduler was stopped", false);
    LIST_FOREACH (connection, &server->connections, Connection, link)
        disconnect(connection);
}

void server_free(Server *server) {
    if (!server)
        return;
    server_close(server);
    workers_free(server->lookups);
    workers_free(server->namer);
    workers_free(server->bulk);
    names_free(server);
    ids_clear(&server->told_of_ipc);
    drivers_free(server);
    free(server->vtable);
    free(server);
}

void server_written(Server *server) {
    calls_await_sync(server);
}

void server_answer(Server *server, const Error *failure) {
    foregrounds_collect(server);
    collectors_note_changes(server);
    signals_send(server);
    calls_answer(server, failure);
}

bool server_flush(Server *server) {
    bool more = TAKE(server->core_is_stale, false);
    LIST_FOREACH (connection, &server->dirty, Connection, dirty) {
        int r = connection_flush(connection);
        if (r < 0)
            disconnect(connection);
        more |= r != 0;
    }
    return more || core_has_woken(server->with.core);
}

bool server_owes_replies(const Server *server) {
    return core_has_woken(server->with.core) || !list_is_empty(&server->unwritten) ||
           !list_is_empty(&server->written) || !list_is_empty(&server->unsynced) ||
           !workers_are_idle(server->bulk);
}
