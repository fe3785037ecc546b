#include "daemon/bus/listener.h"

#include <sys/socket.h>

#include "daemon/bus/call.h"
#include "daemon/loop/fd-reserve.h"
#include "protocol/revision.h"

#define ACCEPTS_PER_TURN 32
#define ACCEPT_PAUSE (20 * USEC_PER_MSEC)
#define REFUSE_AFTER (2 * USEC_PER_SEC) /* without a free descriptor */
#define REFUSED_AT_ONCE 2 /* each holds a reserved descriptor until it has been told why */
#define REFUSED_TIMEOUT (5 * USEC_PER_SEC)
#define MOST_REFUSED 128
#define DBUS_INTERFACE "org.freedesktop.DBus"

static void close_refused(void *userdata) {
    Connection *connection = userdata;
    connection->must_close = true;
    connection_mark_dirty(connection);
}

/* Dispatches a direct client's messages without the vtable. Most clients make one call, which is
 * far less work than registering the vtable. So that is done only for a client that introspects, or
 * whose malformed call needs an error from sd-bus.
 *
 * Tools such as busctl take our socket for a broker's, so the broker's calls are answered too. */
static int filter(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *unused) {
    Connection *connection = userdata;
    Peer *peer = connection->peer;
    const Method *method = method_called_by(connection->server, message);
    uint64_t size = traffic_take_message(&connection->traffic);
    int r = 0;
    if (sd_bus_message_is_method_call(message, NULL, NULL) <= 0)
        return 0;
    if (method)
        call_begin(peer, method, message, size);
    else if (sd_bus_message_is_method_call(message, DBUS_INTERFACE, "Hello") > 0)
        r = sd_bus_reply_method_return(message, "s", ":1.1");
    else if (sd_bus_message_is_method_call(message, DBUS_INTERFACE, "GetNameOwner") > 0)
        r = sd_bus_reply_method_return(message, "s", ":1.0");
    else if (sd_bus_message_is_method_call(message, DBUS_INTERFACE, "AddMatch") > 0 ||
             sd_bus_message_is_method_call(message, DBUS_INTERFACE, "RemoveMatch") > 0)
        r = sd_bus_reply_method_return(message, "");
    else if (peer->refusal)
        r = message_reply_error(message, peer->refusal);
    else
        return connection_export(connection);
    return r < 0 ? r : 1;
}

static int serve_descriptor(int fd, sd_bus **ret) {
    _cleanup_close_ int owned = fd;
    _cleanup_(sd_bus_close_unrefp) sd_bus *bus = NULL;
    int r;
    if ((r = sd_bus_new(&bus)) < 0 || (r = sd_bus_set_fd(bus, fd, fd)) < 0)
        return r;
    (void)TAKE_FD(owned);

    /* Trusted, as the peer is checked here and not by sd-bus. */
    if ((r = sd_bus_set_server(bus, true, daemon_server_id())) < 0 ||
        (r = sd_bus_set_trusted(bus, true)) < 0 || (r = sd_bus_set_sender(bus, ":1.0")) < 0 ||
        (r = sd_bus_start(bus)) < 0)
        return r;
    *ret = TAKE_PTR(bus);
    return 0;
}

void listener_add_client(Server *server, int fd, bool has_room) {
    sd_bus *bus = NULL;
    if (serve_descriptor(fd, &bus) < 0)
        return;

    Connection *connection = connection_new(server, bus);
    connection->peer = peer_new(connection, NULL);
    connection->peer->lacks_room = !has_room;
    int r = peer_identify_socket(connection->peer, fd);
    Owner *owner = connection->peer->owner;
    if (server->with.shared)
        traffic_start(&connection->traffic, bus, owner ? &owner->ledger : NULL);
    if (r < 0 || server->n_refused > MOST_REFUSED ||
        sd_bus_add_filter(bus, NULL, filter, connection) < 0)
        connection->must_close = true;
    else if (connection->peer->refusal) /* kept open long enough to be told why */
        timer_start(&connection->timer, server->with.loop,
                    clock_now(CLOCK_MONOTONIC) + REFUSED_TIMEOUT, close_refused, connection);
    else /* its handshake has usually arrived already */
        connection_process(connection);
}

static void resume_accepting(void *userdata) {
    Server *server = userdata;
    watch_set_events(&server->listener, POLLIN);
}

/* New clients wait in the socket's backlog meanwhile. */
static void pause_accepting(Server *server, usec_t duration) {
    watch_set_events(&server->listener, 0);
    timer_start(&server->listener_pause, server->with.loop, clock_now(CLOCK_MONOTONIC) + duration,
                resume_accepting, server);
}

/* Short requests soon free descriptors. If none has been freed for a while, new clients are refused
 * so that they do not hang. */
static bool is_time_to_refuse(Server *server) {
    usec_t now = clock_now(CLOCK_MONOTONIC);
    if (server->short_of_fds_since == 0)
        server->short_of_fds_since = now;
    return now - server->short_of_fds_since >= REFUSE_AFTER && server->n_refused < REFUSED_AT_ONCE;
}

static void on_listener(void *userdata, _unused_ unsigned revents) {
    Server *server = userdata;
    for (unsigned i = 0; i < ACCEPTS_PER_TURN; i++) {
        bool has_room = fd_reserve_allows(FD_USE_BRIEF);
        if (has_room)
            server->short_of_fds_since = 0;
        else if (i > 0) /* whether another client waits shows in the next turn */
            return;
        else if (!is_time_to_refuse(server)) {
            pause_accepting(server, ACCEPT_PAUSE);
            return;
        }

        int fd = accept4(server->listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
        if (fd < 0) {
            if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED)
                pause_accepting(server, ACCEPT_PAUSE);
            return;
        }
        listener_add_client(server, fd, has_room);
    }
}

void listener_stop(Server *server) {
    timer_stop(&server->listener_pause);
    watch_close(&server->listener);
}

void listener_start(Server *server, int fd) {
    listener_stop(server);
    watch_start(&server->listener, server->with.loop, fd, POLLIN, on_listener, server);
    /* Clients are let in from the next turn on. Claims and reservations are not stored, so until a
     * new daemon has planned once, it would give wrong reasons for why tasks wait. */
    pause_accepting(server, 0);
}
