/* One method call, from its request to its reply or error. */
#include <stdio.h>
#include <sys/random.h>

#include "lib/client.h"
#include "lib/options.h"
#include "lib/record.h"
#include "protocol/dict-bus.h"
#include "protocol/options.h"

/* The daemon enforces the timeout of a wait, as only it can say how the tasks stand then. So the
 * client gives up a little later, and never before a healthy daemon could answer a timeout of 0. */
#define ANSWER_MARGIN (250 * USEC_PER_MSEC)
#define SHORTEST_TIMEOUT USEC_PER_SEC

static void add_token(Dict *request) {
    uint64_t bits[2] = {0};
    char token[33];
    if (getrandom(bits, sizeof(bits), GRND_NONBLOCK) != sizeof(bits)) {
        bits[0] = clock_now(CLOCK_REALTIME);
        bits[1] = (uint64_t)gettid();
    }
    snprintf(token, sizeof(token), "%016" PRIx64 "%016" PRIx64, bits[0], bits[1]);
    dict_add_string(request, "token", token);
}

usec_t request_deadline(const Dict *request) {
    _cleanup_dict_ Dict normal = {0};
    DictEntry timeout;
    if (!dict_find(request, "timeout", &timeout) ||
        option_normalize(option_find("timeout"), &timeout, NULL, &normal, NULL) < 0)
        return USEC_INFINITY;
    return clock_now(CLOCK_MONOTONIC) + dict_get_uint(&normal, "timeout", 0);
}

void request_set_deadline(Dict *request, usec_t deadline) {
    if (deadline == USEC_INFINITY)
        return;
    usec_t left = saturating_sub(deadline, clock_now(CLOCK_MONOTONIC));
    dict_remove(request, "timeout");
    dict_add_double(request, "timeout", usec_to_seconds(left));
}

void call_set_deadline(Call *call, usec_t deadline) {
    usec_t now = clock_now(CLOCK_MONOTONIC), timeout = call->client->timeout;
    call->deadline = deadline;
    if (deadline != USEC_INFINITY)
        call->give_up_at = MAX(deadline + ANSWER_MARGIN, now + SHORTEST_TIMEOUT);
    else if (timeout > 0 && !(call->flags & (CALL_WAITS | CALL_EACH_CONNECTION)))
        call->give_up_at = now + timeout;
    else
        call->give_up_at = USEC_INFINITY;
}

int call_new(cgsched_client *client, const char *method, CallFlags flags, Dict *request,
             Call **ret) {
    int r = request ? dict_check_bus_size(request, &client->error) : 0;
    if (r < 0)
        return r;
    Call *call = malloc(sizeof(*call));
    if (!call)
        return client_no_memory(client);

    *call = (Call){.client = client, .method = method, .flags = flags};
    if (request)
        call->request = TAKE(*request, (Dict){0});
    if ((flags & CALL_TOKEN) && !dict_has(&call->request, "token"))
        add_token(&call->request);
    call_set_deadline(call, request_deadline(&call->request));
    stall_reset(client);
    if (flags & CALL_EACH_CONNECTION)
        list_prepend(&client->calls, &call->link);
    else
        list_append(&client->calls, &call->link);
    *ret = call;
    return 0;
}

void call_free(Call *call) {
    if (!call)
        return;
    list_remove(&call->link);
    sd_bus_slot_unref(call->slot);
    dict_clear(&call->request);
    cgsched_record_free(call->reply);
    free(call->error);
    free(call);
}

void call_finish(Call *call, Dict *reply, const Error *error) {
    Error own;
    call->slot = sd_bus_slot_unref(call->slot);
    if (call->done)
        return;
    call->done = true;
    if ((call->flags & (CALL_WAITS | CALL_EACH_CONNECTION)) == CALL_WAITS ||
        (call->flags & CALL_WAKES))
        call->client->wake_caller = true;

    if (!error) {
        int r = record_new(reply, &call->reply);
        if (r >= 0)
            return;
        error_format(&own, ERROR_FAILED, -r, "cannot hold the scheduler's reply");
        error = &own;
    }
    call->status = -error->kind;
    call->error = malloc(sizeof(Error));
    if (call->error)
        *call->error = *error;
}

static int on_reply(sd_bus_message *message, void *userdata, _unused_ sd_bus_error *unused) {
    Call *call = userdata;
    const sd_bus_error *failure = sd_bus_message_get_error(message);
    _cleanup_dict_ Dict reply = {0};
    Error error;

    stall_reset(call->client);
    if (!failure) {
        call->answers++;
        call_finish(call, &reply, dict_read_bus(&reply, message, &error) < 0 ? &error : NULL);
        return 0;
    }

    /* sd-bus gives this error itself when the connection breaks. The call is sent again later. */
    if (sd_bus_error_has_name(failure, SD_BUS_ERROR_NO_REPLY))
        return 0;
    ErrorKind kind = error_kind_from_name(failure->name);
    if (kind == ERROR_STOPPED) {
        call->slot = sd_bus_slot_unref(call->slot);
        call->client->stopping = true;
        return 0;
    }
    if (sd_bus_error_has_name(failure, SD_BUS_ERROR_ACCESS_DENIED))
        kind = ERROR_ACCESS_DENIED;
    if (!revision_explain(call->client, failure, &error))
        error_format(&error, kind, 0, "%s", failure->message ?: failure->name);
    call_finish(call, NULL, &error);
    return 0;
}

void call_send(Call *call) {
    revision_check(call->client, call);
    request_set_deadline(&call->request, call->deadline);

    _cleanup_(sd_bus_message_unrefp) sd_bus_message *message = NULL;
    sd_bus *bus = call->client->bus;
    int r =
        sd_bus_message_new_method_call(bus, &message, NULL, BUS_PATH, BUS_INTERFACE, call->method);
    if (r >= 0)
        r = dict_append_bus(&call->request, message);
    if (r >= 0)
        r = sd_bus_call_async(bus, &call->slot, message, on_reply, call, USEC_INFINITY);
    call->sent = true;

    if (r < 0 && sd_bus_is_open(bus) > 0) {
        Error error;
        error_format(&error, ERROR_FAILED, -r, "cannot send the request");
        call_finish(call, NULL, &error);
    }
}

void call_await(Call *call) {
    for (connection_advance(call->client); !call->done; connection_advance(call->client))
        client_sleep(call->client, USEC_INFINITY);
}

int call_outcome(const Call *call, cgsched_client *client) {
    if (call->status >= 0)
        return 0;
    if (!call->error)
        return client_no_memory(client);
    client->error = *call->error;
    return call->status;
}

int client_call(cgsched_client *client, const char *method, CallFlags flags, Dict *request,
                cgsched_record **ret) {
    _cleanup_(call_freep) Call *call = NULL;
    int r = call_new(client, method, flags, request, &call);
    if (r < 0)
        return r;

    call_await(call);
    r = call_outcome(call, client);
    if (r >= 0 && ret)
        *ret = TAKE_PTR(call->reply);
    return r;
}

int client_call_with(cgsched_client *client, const char *method, CallFlags flags,
                     const cgsched_options *options, cgsched_record **ret) {
    _cleanup_dict_ Dict request = {0};
    int r = options_to_dict(options, &request, &client->error);
    return r < 0 ? r : client_call(client, method, flags, &request, ret);
}
