#include "daemon/bus/connection.h"

#include "daemon/bus/methods.h"
#include "protocol/dict-bus.h"

#define STEPS_PER_TURN 64
#define REFUSED_LINGERS (5 * USEC_PER_SEC)
#define MOST_REFUSED 128
#define DBUS_INTERFACE "org.freedesktop.DBus"

void connection_mark_dirty(Connection *connection) {
    list_append(&connection->server->dirty, &connection->dirty);
}

/* A client that does not read its replies is not read either. */
static bool is_backed_up(const Connection *connection) {
    uint64_t n_queued = 0;
    return connection->peer && sd_bus_get_n_queued_write(connection->bus, &n_queued) >= 0 &&
           n_queued > 0;
}

static void process(void *userdata) {
    Connection *connection = userdata;
    connection_mark_dirty(connection);

    int r = 0;
    for (unsigned i = 0; i < STEPS_PER_TURN && !connection->doomed; i++) {
        r = sd_bus_process(connection->bus, NULL);
        if (r <= 0 || is_backed_up(connection))
            break;
    }
    connection->doomed |= r < 0 || sd_bus_is_open(connection->bus) <= 0;
}

static void on_ready(void *userdata, _unused_ unsigned revents) {
    process(userdata);
}

static void doom(void *userdata) {
    Connection *connection = userdata;
    connection->doomed = true;
    connection_mark_dirty(connection);
}

bool connection_flush(Connection *connection) {
    uint64_t deadline = USEC_INFINITY;
    int events = sd_bus_get_events(connection->bus);
    list_remove(&connection->dirty);
    if (connection->doomed || events < 0 || sd_bus_get_timeout(connection->bus, &deadline) < 0) {
        connection_free(connection);
        return true;
    }

    if (is_backed_up(connection)) {
        events = POLLOUT;
        deadline = USEC_INFINITY;
    }
    watch_set_events(&connection->watch, (unsigned)events);
    if (!connection->peer || !connection->peer->refusal)
        timer_start(&connection->timer, connection->server->with.loop, deadline, process,
                    connection);
    else if (deadline == 0)
        process(connection);
    return list_is_linked(&connection->dirty);
}

Connection *connection_new(Server *server, sd_bus *bus) {
    Connection *connection = xnew(Connection);
    connection->server = server;
    connection->bus = bus;
    list_append(&server->connections, &connection->link);
    watch_start(&connection->watch, server->with.loop, sd_bus_get_fd(bus), POLLIN, on_ready,
                connection);
    connection_mark_dirty(connection);
    return connection;
}

int connection_export(Connection *connection) {
    if (TAKE(connection->exported, true))
        return 0;
    return sd_bus_add_object_vtable(connection->bus, NULL, BUS_PATH, BUS_INTERFACE,
                                    connection->server->vtable, connection);
}

void connection_free(Connection *connection) {
    if (connection->peer)
        peer_free(connection->peer);
    else {
        LIST_FOREACH (peer, &connection->server->peers, Peer, link)
            if (peer->connection == connection)
                peer_free(peer);
    }
    watch_stop(&connection->watch);
    timer_stop(&connection->timer);
    list_remove(&connection->link);
    list_remove(&connection->dirty);
    sd_bus_close_unref(connection->bus); /* flushing could block */
    free(connection);
}

/* Most clients make one call, which is far less work than exporting the interface. So that is done
 * only for one that introspects, or that needs to be told what is wrong with its call.
 *
 * Tools such as busctl take our socket for a broker's, and greet it as one. */
static int filter(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *unused) {
    Connection *connection = userdata;
    Peer *peer = connection->peer;
    const Method *method = method_called_by(message);
    int r = 0;
    if (sd_bus_message_is_method_call(message, NULL, NULL) <= 0)
        return 0;
    if (method)
        call_begin(peer, method, message);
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
    static const sd_id128_t server_id =
        SD_ID128_ARRAY(6f, 1d, 2a, c4, 8b, 57, 4e, 09, a3, 70, 5c, e2, 19, bd, 46, f8);
    _cleanup_close_ int owned = fd;
    _cleanup_(sd_bus_close_unrefp) sd_bus *bus = NULL;
    int r;
    if ((r = sd_bus_new(&bus)) < 0 || (r = sd_bus_set_fd(bus, fd, fd)) < 0)
        return r;
    (void)TAKE_FD(owned);

    /* Trusted, as the peer is checked here and not by sd-bus. */
    if ((r = sd_bus_set_server(bus, true, server_id)) < 0 ||
        (r = sd_bus_set_trusted(bus, true)) < 0 || (r = sd_bus_set_sender(bus, ":1.0")) < 0 ||
        (r = sd_bus_start(bus)) < 0)
        return r;
    *ret = TAKE_PTR(bus);
    return 0;
}

void connection_accept(Server *server, int fd, bool has_room) {
    sd_bus *bus = NULL;
    if (serve_descriptor(fd, &bus) < 0)
        return;

    Connection *connection = connection_new(server, bus);
    connection->peer = peer_new(connection, NULL);
    connection->peer->lacks_room = !has_room;
    if (peer_identify_socket(connection->peer, fd) < 0 || server->n_refused > MOST_REFUSED ||
        sd_bus_add_filter(bus, NULL, filter, connection) < 0)
        connection->doomed = true;
    else if (connection->peer->refusal) /* it stays long enough to be told why */
        timer_start(&connection->timer, server->with.loop,
                    clock_now(CLOCK_MONOTONIC) + REFUSED_LINGERS, doom, connection);
    else /* its greeting is usually there */
        process(connection);
}
