#include "daemon/bus/connection.h"

#include "daemon/bus/peer.h"
#include "protocol/dict-bus.h"

#define STEPS_PER_TURN 64

void connection_mark_dirty(Connection *connection) {
    list_append(&connection->server->dirty, &connection->dirty);
}

/* Whether replies are queued for a direct client. Its requests are then not read, so that the queue
 * stays bounded. */
static bool is_backed_up(const Connection *connection) {
    uint64_t n_queued = 0;
    return connection->peer && sd_bus_get_n_queued_write(connection->bus, &n_queued) >= 0 &&
           n_queued > 0;
}

void connection_process(void *userdata) {
    Connection *connection = userdata;
    connection_mark_dirty(connection);

    traffic_before_reading(&connection->traffic);
    int r = 0;
    for (unsigned i = 0; i < STEPS_PER_TURN && !connection->must_close; i++) {
        r = sd_bus_process(connection->bus, NULL);
        if (r <= 0 || is_backed_up(connection))
            break;
    }
    connection->must_close |=
        r < 0 || sd_bus_is_open(connection->bus) <= 0 ||
        !traffic_after_reading(&connection->traffic,
                               connection->peer && connection->peer->suspended);
}

static void on_ready(void *userdata, _unused_ unsigned revents) {
    connection_process(userdata);
}

int connection_flush(Connection *connection) {
    uint64_t deadline = USEC_INFINITY;
    int events = sd_bus_get_events(connection->bus);
    list_remove(&connection->dirty);
    if (connection->must_close || events < 0 || sd_bus_get_timeout(connection->bus, &deadline) < 0)
        return -ECONNRESET;

    if (is_backed_up(connection)) {
        events = POLLOUT;
        deadline = USEC_INFINITY;
    } else
        traffic_queue_is_empty(&connection->traffic);
    watch_set_events(&connection->watch, (unsigned)events);
    if (!connection->peer || !connection->peer->refusal)
        timer_start(&connection->timer, connection->server->with.loop, deadline, connection_process,
                    connection);
    else if (deadline == 0)
        connection_process(connection);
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
    traffic_clear(&connection->traffic);
    watch_stop(&connection->watch);
    timer_stop(&connection->timer);
    list_remove(&connection->link);
    list_remove(&connection->dirty);
    sd_bus_close_unref(connection->bus); /* flushing could block */
    free(connection);
}
