#include "daemon/bus/vtable.h"

#include "daemon/bus/broker.h"
#include "daemon/bus/signals.h"

static int on_call(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *unused) {
    Connection *connection = userdata;
    Peer *peer = connection->peer ? connection->peer : broker_peer(connection, message);
    if (!peer)
        return -EACCES;
    call_begin(peer, method_find(connection->server, sd_bus_message_get_member(message)), message,
               0);
    return 1;
}

sd_bus_vtable *vtable_new(const Method *methods) {
    size_t n_methods = 0;
    while (methods[n_methods].name)
        n_methods++;

    sd_bus_vtable *vtable = xcalloc(n_methods + SIGNAL_COUNT + 2, sizeof(*vtable));
    sd_bus_vtable *entry = vtable;

    *entry++ = (sd_bus_vtable)SD_BUS_VTABLE_START(0);
    for (size_t i = 0; i < n_methods; i++)
        *entry++ = (sd_bus_vtable)SD_BUS_METHOD_WITH_NAMES(
            methods[i].name, "a{sv}", SD_BUS_PARAM(request), "a{sv}", SD_BUS_PARAM(reply), on_call,
            SD_BUS_VTABLE_UNPRIVILEGED);
    for (Signal signal = 0; signal < SIGNAL_COUNT; signal++)
        *entry++ = (sd_bus_vtable)SD_BUS_SIGNAL_WITH_NAMES(
            signal_names[signal], "tsa(tt)",
            SD_BUS_PARAM(sequence) SD_BUS_PARAM(detail) SD_BUS_PARAM(ids), 0);
    *entry = (sd_bus_vtable)SD_BUS_VTABLE_END;
    return vtable;
}
