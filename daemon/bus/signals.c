#include "daemon/bus/signals.h"

#include "base/text.h"
#include "daemon/bus/peer.h"
#include "daemon/core/output.h"
#include "protocol/dict-bus.h"

#define MOST_QUEUED 16384
#define RANGES_PER_SIGNAL 256

const char *const signal_names[SIGNAL_COUNT] = {"TasksChanged", "ResultsSealed",
                                                "WorkersRestarted"};

static int send_to(const Peer *peer, Signal signal, uint64_t sequence, const char *detail,
                   const Ids *ids) {
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *message = NULL;
    sd_bus *bus = peer->connection->bus;
    Traffic *traffic = &peer->connection->traffic;
    uint64_t n_queued;
    int r;
    if ((r = sd_bus_get_n_queued_write(bus, &n_queued)) < 0 || n_queued > MOST_QUEUED ||
        traffic_is_over_quota(traffic))
        return r < 0 ? r : -ENOBUFS;
    if ((r = sd_bus_message_new_signal(bus, &message, BUS_PATH, BUS_INTERFACE,
                                       signal_names[signal])) < 0 ||
        (peer->name && (r = sd_bus_message_set_destination(message, peer->name)) < 0) ||
        (r = sd_bus_message_append(message, "ts", sequence, detail)) < 0 ||
        (r = ids_append_bus(ids, message)) < 0 || (r = sd_bus_send(bus, message, NULL)) < 0)
        return r;
    traffic_sent(traffic, ids->n * sizeof(IdRange), 0);
    return 0;
}

static void broadcast(Server *server, Signal signal, const char *detail, const Ids *ids) {
    for (size_t at = 0; at < ids->n; at += RANGES_PER_SIGNAL) {
        const Ids part = {.ranges = ids->ranges + at, .n = MIN(ids->n - at, RANGES_PER_SIGNAL)};
        server->sequence++;
        LIST_FOREACH (peer, &server->subscribers, Peer, subscription) {
            if (send_to(peer, signal, server->sequence, detail, &part) < 0 && !peer->name) {
                peer->connection->must_close = true;
                list_remove(&peer->subscription);
            }
            connection_mark_dirty(peer->connection);
        }
    }
}

static void send_changes(Server *server, Ids *changed) {
    Ids by_state[STATE_COUNT] = {0};
    ids_normalize(changed);
    TASK_FOREACH (task, server->with.core, changed)
        ids_add(&by_state[task->state], task_id(task));

    /* Announce ended tasks first, as they made room for those that started. */
    for (unsigned i = 0; i < STATE_COUNT; i++) {
        State state = (STATE_DONE + i) % STATE_COUNT;
        broadcast(server, SIGNAL_TASKS_CHANGED, state_names[state], &by_state[state]);
        ids_clear(&by_state[state]);
    }
}

static void send_restarts(Server *server, const Ids *workers) {
    SPAN_FOREACH (span, server->with.core, workers) {
        _cleanup_buffer_ Buffer name = {0};
        const char *actor = span.batch->specs.items[0]->actor;
        text_append_utf8(&name, actor, strlen(actor));
        broadcast(server, SIGNAL_WORKERS_RESTARTED, buffer_string(&name),
                  &(Ids){.ranges = &span.range, .n = 1});
    }
}

void signals_send(Server *server) {
    Core *core = server->with.core;
    _cleanup_ids_ Ids sealed = core_take_events(core, EVENT_SEALED);
    _cleanup_ids_ Ids changed = core_take_events(core, EVENT_CHANGED);
    _cleanup_ids_ Ids restarted = core_take_events(core, EVENT_RESTARTED);
    if (list_is_empty(&server->subscribers))
        return;
    broadcast(server, SIGNAL_RESULTS_SEALED, "", &sealed);
    send_changes(server, &changed);
    send_restarts(server, &restarted);
}
