#include "daemon/bus/server.h"

#include <sys/socket.h>

#include "base/log.h"
#include "daemon/bus/broker.h"
#include "daemon/bus/drivers.h"
#include "daemon/bus/methods.h"
#include "daemon/bus/names.h"
#include "daemon/bus/signals.h"
#include "daemon/core/output.h"
#include "daemon/loop/fd-reserve.h"
#include "protocol/dict-bus.h"

#define ACCEPTS_PER_TURN 32
#define ACCEPT_PAUSE (20 * USEC_PER_MSEC)
#define CROWD_PATIENCE (2 * USEC_PER_SEC)
#define REFUSED_AT_ONCE 2 /* they use descriptors of the reserve until they have been told */
#define LOOKUP_THREADS 4

int server_new(const ServerConfig *config, Server **ret, Error *error) {
    _cleanup_free_ Server *server = xnew(Server);
    server->with = *config;
    int r = workers_new(config->loop, LOOKUP_THREADS, &server->lookups, error);
    if (r < 0 || (r = workers_new(config->loop, 1, &server->namer, error)) < 0) {
        workers_free(server->lookups);
        return r;
    }

    Link *lists[] = {&server->connections, &server->dirty,         &server->peers,
                     &server->subscribers, &server->unwritten,     &server->unsynced,
                     &server->foregrounds, &server->driver_watches};
    for (size_t i = 0; i < ELEMENTSOF(lists); i++)
        list_init(lists[i]);
    server->vtable = methods_vtable();
    drivers_restore(server);
    *ret = TAKE_PTR(server);
    return 0;
}

static void resume_accepting(void *userdata) {
    Server *server = userdata;
    watch_set_events(&server->listener, POLLIN);
}

/* Clients wait in the backlog meanwhile. */
static void pause_accepting(Server *server) {
    watch_set_events(&server->listener, 0);
    timer_start(&server->listener_pause, server->with.loop,
                clock_now(CLOCK_MONOTONIC) + ACCEPT_PAUSE, resume_accepting, server);
}

/* Brief requests soon make room. If none has for a while, clients are refused so as not to hang. */
static bool is_time_to_refuse(Server *server) {
    usec_t now = clock_now(CLOCK_MONOTONIC);
    if (server->crowded_since == 0)
        server->crowded_since = now;
    return now - server->crowded_since >= CROWD_PATIENCE && server->n_refused < REFUSED_AT_ONCE;
}

static void on_listener(void *userdata, _unused_ unsigned revents) {
    Server *server = userdata;
    for (unsigned i = 0; i < ACCEPTS_PER_TURN; i++) {
        bool has_room = fd_reserve_allows(FD_USE_BRIEF);
        if (has_room)
            server->crowded_since = 0;
        else if (i > 0) /* whether another client waits shows in the next turn */
            return;
        else if (!is_time_to_refuse(server)) {
            pause_accepting(server);
            return;
        }

        int fd = accept4(server->listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0) {
            if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
                pause_accepting(server);
            return;
        }
        connection_accept(server, fd, has_room);
    }
}

static void stop_listening(Server *server) {
    timer_stop(&server->listener_pause);
    watch_close(&server->listener);
}

void server_listen(Server *server, int fd) {
    stop_listening(server);
    watch_start(&server->listener, server->with.loop, fd, POLLIN, on_listener, server);
}

int server_join_bus(Server *server, bool system, Error *error) {
    return broker_connect(server, system, error);
}

void server_fail_calls(Server *server, const char *message) {
    LIST_FOREACH (peer, &server->peers, Peer, link)
        peer_interrupt(peer, ERROR_FAILED, message, false);
}

void server_close(Server *server) {
    if (!server)
        return;
    stop_listening(server);

    LIST_FOREACH (peer, &server->peers, Peer, link)
        peer_interrupt(peer, ERROR_STOPPED, "the scheduler was stopped", false);
    LIST_FOREACH (connection, &server->connections, Connection, link)
        connection_free(connection);
}

void server_free(Server *server) {
    if (!server)
        return;
    server_close(server);
    workers_free(server->lookups);
    workers_free(server->namer);
    names_free(server);
    drivers_free(server);
    free(server->vtable);
    free(server);
}

void server_written(Server *server) {
    calls_await_sync(server);
}

void server_answer(Server *server, const Error *failure) {
    foregrounds_collect(server);
    signals_send(server);
    calls_answer(server, failure);
}

bool server_flush(Server *server) {
    bool more = TAKE(server->core_is_stale, false);
    LIST_FOREACH (connection, &server->dirty, Connection, dirty)
        more |= connection_flush(connection);
    return more || core_has_woken(server->with.core);
}

bool server_owes_replies(const Server *server) {
    return core_has_woken(server->with.core) || !list_is_empty(&server->unwritten) ||
           !list_is_empty(&server->unsynced);
}
