/* Futures: calls whose answer is picked up later, through a descriptor or a handler. */
#include "lib/client.h"
#include "lib/options.h"

struct cgsched_future {
    Link link;              /* on its owner's list until the handler has been called */
    cgsched_client *owner;  /* gets the future's errors */
    cgsched_client *client; /* carries its calls: the owner, or a clone of its own */
    Call *call, *repeated;
    cgsched_future_handler *handler;
    void *userdata;
    bool floating; /* the caller does not hold it, so it is freed after its handler */
    char *method;  /* a copy of the name that cgsched_begin() was given */
};

void cgsched_future_free(cgsched_future *future) {
    if (!future)
        return;
    list_remove(&future->link);
    call_free(future->call);
    call_free(future->repeated);
    if (future->client != future->owner)
        cgsched_close(future->client);
    free(future->method);
    free(future);
}

void futures_free_all(cgsched_client *client) {
    LIST_DRAIN (future, &client->futures, cgsched_future, link)
        if (future->floating)
            cgsched_future_free(future);
}

static int future_new(cgsched_client *owner, bool own_connection, const char *method, Dict *request,
                      cgsched_future **ret) {
    _cleanup_(cgsched_future_freep) cgsched_future *future = calloc(1, sizeof(*future));
    if (!future)
        return client_no_memory(owner);
    future->owner = future->client = owner;

    int r = own_connection ? client_clone(owner, &future->client) : 0;
    if (r < 0)
        return r;
    if (call_new(future->client, method, CALL_WAITS, request, &future->call) < 0)
        return client_no_memory(owner);
    *ret = TAKE_PTR(future);
    return 0;
}

/* Blocks until the request is sent, so that only its answer or a lost connection wakes the
 * caller. */
static void flush(cgsched_future *future) {
    cgsched_client *client = future->client;
    const Call *call = future->call;
    for (connection_advance(client);
         !call->done && !call->awaits_restart && !connection_is_flushed(client);
         connection_advance(client))
        client_sleep(client, USEC_INFINITY);
}

static int future_for_wait(cgsched_client *client, const cgsched_options *selection,
                           bool own_connection, cgsched_future **ret) {
    _cleanup_dict_ Dict request = {0};
    int r = wait_request(client, selection, &request);
    if (r < 0)
        return r;
    if (!dict_has(&request, "passive"))
        dict_add_bool(&request, "passive", true);

    r = future_new(client, own_connection, "Wait", &request, ret);
    if (r >= 0)
        flush(*ret);
    return r;
}

int cgsched_future_new(cgsched_client *client, const cgsched_options *selection,
                       cgsched_future **ret) {
    return future_for_wait(client, selection, true, ret);
}

static void hand_over(cgsched_future *future, cgsched_future_handler *handler, void *userdata,
                      cgsched_future **ret) {
    future->handler = handler;
    future->userdata = userdata;
    future->floating = !ret;
    list_append(&future->client->futures, &future->link);
    if (ret)
        *ret = future;
}

int cgsched_future_call(cgsched_client *client, const cgsched_options *selection,
                        cgsched_future_handler *handler, void *userdata, cgsched_future **ret) {
    cgsched_future *future = NULL;
    int r = future_for_wait(client, selection, false, &future);
    if (r < 0)
        return r;
    hand_over(future, handler, userdata, ret);
    return 0;
}

int cgsched_begin(cgsched_client *client, const char *method, const cgsched_options *options,
                  cgsched_future_handler *handler, void *userdata, cgsched_future **ret) {
    _cleanup_dict_ Dict request = {0};
    int r = options_to_dict(options, &request, &client->error);
    if (r < 0)
        return r;

    _cleanup_(cgsched_future_freep) cgsched_future *future = calloc(1, sizeof(*future));
    if (!future || !(future->method = strdup(method)))
        return client_no_memory(client);
    future->owner = future->client = client;
    r = call_new(client, future->method, method_flags(method) | CALL_WAKES, &request,
                 &future->call);
    if (r < 0)
        return r;
    hand_over(TAKE_PTR(future), handler, userdata, ret);
    connection_advance(client);
    return 0;
}

int cgsched_cancel_token(cgsched_client *client, cgsched_future **ret) {
    _cleanup_dict_ Dict request = {0};
    dict_add_bool(&request, "wait", true);
    /* Outside a task, fail now rather than through the descriptor. */
    int r = cgsched_cancelled(client);
    if (r < 0 || (r = future_new(client, true, "Token", &request, ret)) < 0)
        return r;
    flush(*ret);
    return 0;
}

int future_new_with(cgsched_client *client, Dict *wait, const char *repeated_method, Dict *repeated,
                    cgsched_future **ret) {
    _cleanup_(cgsched_future_freep) cgsched_future *future = NULL;
    int r = future_new(client, false, "Wait", wait, &future);
    if (r < 0 || (r = call_new(client, repeated_method, CALL_EACH_CONNECTION, repeated,
                               &future->repeated)) < 0)
        return r;

    /* Mark it as sent: the present daemon has this information already, and only the next needs
     * it. */
    future->repeated->done = true;
    future->repeated->sent = client->bus != NULL;
    flush(future);
    *ret = TAKE_PTR(future);
    return 0;
}

int cgsched_future_fd(cgsched_future *future) {
    int fd = cgsched_fd(future->client);
    if (fd < 0)
        future->owner->error = future->client->error;
    return fd;
}

int cgsched_future_check(cgsched_future *future, const cgsched_record **ret) {
    if (!future->call->done) {
        /* Clear the descriptor's readiness, unless it may be for a future whose handler is yet to
         * be called. */
        if (list_is_empty(&future->client->futures))
            future->client->wake_caller = false;
        connection_advance(future->client);
    }
    if (!future->call->done)
        return 0;

    int r = call_outcome(future->call, future->owner);
    if (r < 0)
        return r;
    if (ret)
        *ret = future->call->reply;
    return 1;
}

int cgsched_future_wait(cgsched_future *future, const cgsched_record **ret) {
    if (!future->call->done)
        call_await(future->call);
    return cgsched_future_check(future, ret);
}

int cgsched_process(cgsched_client *client) {
    do
        connection_work(client);
    while (stream_advance(client->stream));
    client->wake_caller = false;
    client_arm(client);

    /* A handler may make or free any future, so those that are due move to a list of their own. */
    Link due;
    list_init(&due);
    LIST_FOREACH (future, &client->futures, cgsched_future, link)
        if (future->call->done) {
            list_remove(&future->link);
            list_append(&due, &future->link);
        }

    int n = 0;
    LIST_DRAIN (future, &due, cgsched_future, link) {
        bool floating = future->floating;
        future->handler(future, future->userdata);
        if (floating)
            cgsched_future_free(future);
        n++;
    }
    return n;
}
