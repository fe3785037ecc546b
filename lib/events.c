/* A subscription to the scheduler's signals, on a connection of its own. */
#include "lib/client.h"
#include "lib/record.h"
#include "protocol/dict-bus.h"

typedef struct Event {
    Link link;
    cgsched_record *record;
} Event;

struct cgsched_events {
    cgsched_client *owner, *client;
    Call *subscription;
    unsigned answers; /* the answers to the subscription that the caller has been told of */
    Link queue;
    int status;
};

DEFINE_CLEANUP(cgsched_events *, cgsched_events_free)

static void enqueue(cgsched_events *events, Dict *dict) {
    Event *event = calloc(1, sizeof(*event));
    if (!event || record_new(dict, &event->record) < 0) {
        free(event);
        events->status = -ENOMEM;
        return;
    }
    list_append(&events->queue, &event->link);
    events->client->wake_caller = true;
}

/* Queues "Reconnected" once a new daemon has answered the subscription, as from then on no event is
 * missed. */
static void note_resubscription(cgsched_events *events) {
    _cleanup_dict_ Dict event = {0};
    if (events->subscription->answers <= events->answers)
        return;
    events->answers = events->subscription->answers;
    dict_add_text(&event, "signal", "Reconnected");
    enqueue(events, &event);
}

static int on_message(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *unused) {
    cgsched_events *events = userdata;
    _cleanup_dict_ Dict event = {0};
    _cleanup_ids_ Ids ids = {0};
    uint64_t sequence = 0;
    const char *detail = NULL;

    note_resubscription(events);
    if (sd_bus_message_is_signal(message, BUS_INTERFACE, NULL) <= 0 ||
        sd_bus_message_read(message, "ts", &sequence, &detail) < 0 ||
        ids_read_bus(&ids, message) < 0)
        return 0;
    dict_add_text(&event, "signal", sd_bus_message_get_member(message));
    dict_add_uint(&event, "sequence", sequence);
    dict_add_text(&event, "detail", detail);
    dict_add_ids(&event, "ids", &ids);
    enqueue(events, &event);
    return 1;
}

int cgsched_events_new(cgsched_client *client, cgsched_events **ret) {
    _cleanup_(cgsched_events_freep) cgsched_events *events = calloc(1, sizeof(*events));
    if (!events)
        return client_no_memory(client);
    events->owner = client;
    events->answers = 1;
    list_init(&events->queue);

    int r = client_clone(client, &events->client);
    if (r < 0)
        return r;
    events->client->on_message = on_message;
    events->client->on_message_userdata = events;
    if (call_new(events->client, "Subscribe", CALL_EACH_CONNECTION | CALL_WAITS, NULL,
                 &events->subscription) < 0)
        return client_no_memory(client);

    call_await(events->subscription);
    r = call_outcome(events->subscription, client);
    if (r >= 0)
        *ret = TAKE_PTR(events);
    return r;
}

void cgsched_events_free(cgsched_events *events) {
    if (!events)
        return;
    LIST_DRAIN (event, &events->queue, Event, link) {
        cgsched_record_free(event->record);
        free(event);
    }
    call_free(events->subscription);
    cgsched_close(events->client);
    free(events);
}

int cgsched_events_fd(cgsched_events *events) {
    int fd = cgsched_fd(events->client);
    if (fd < 0)
        events->owner->error = events->client->error;
    return fd;
}

int cgsched_events_next(cgsched_events *events, int timeout_ms, cgsched_record **ret) {
    cgsched_client *client = events->client;
    usec_t until = timeout_ms < 0 ? USEC_INFINITY
                                  : clock_now(CLOCK_MONOTONIC) + (usec_t)timeout_ms * USEC_PER_MSEC;
    while (list_is_empty(&events->queue)) {
        connection_advance(client);
        note_resubscription(events);
        if (TAKE(events->status, 0) < 0)
            return client_no_memory(events->owner);
        if (!list_is_empty(&events->queue))
            break;
        if (clock_now(CLOCK_MONOTONIC) >= until)
            return 0;
        client_sleep(client, until);
    }

    _cleanup_free_ Event *event = LIST_POP(&events->queue, Event, link);
    *ret = event->record;
    if (list_is_empty(&events->queue)) {
        client->wake_caller = false;
        client_arm(client);
    }
    return 1;
}
