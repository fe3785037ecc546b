#include "daemon/bus/call.h"

#include "base/crash.h"
#include "base/text.h"
#include "daemon/bus/call-quota.h"
#include "daemon/core/idempotency.h"
#include "daemon/core/output.h"
#include "daemon/core/steer.h"
#include "daemon/core/submit.h"
#include "daemon/loop/fd-reserve.h"
#include "protocol/dict-bus.h"

#define LIMIT_OPEN_CALLS 65536
/* Converting this much between a dictionary and a message takes about 20 ms. More goes to a thread.
 */
#define MOST_BYTES_ON_LOOP (512 << 10)

static void leave_peer(Call *call) {
    Peer *peer = TAKE_PTR(call->peer);
    if (peer)
        peer->n_calls--;
    if (peer && peer->suspended == call)
        peer->suspended = NULL;
    if (peer && peer->collector.call == call)
        peer->collector.call = NULL;
    list_remove(&call->peer_link);
    list_remove(&call->link);
    timer_stop(&call->timeout);
    core_wait_end(call->core, &call->waiter);
}

void call_free(Call *call) {
    leave_peer(call);
    if (call->lent)
        return;

    call_uncharge(call);
    sd_bus_message_unref(call->message);
    sd_bus_message_unref(call->answer);
    if (call->clear_state)
        call->clear_state(call);
    free(call->state);
    hold_clear(call->core, &call->hold);
    census_clear(&call->census);
    selector_clear(&call->selector);
    for (size_t i = 0; i < call->fds.n; i++)
        close(call->fds.items[i]);
    free(call->fds.items);
    ids_clear(&call->waiter.ids);
    ids_clear(&call->ids);
    ids_clear(&call->added);
    dict_clear(&call->request);
    dict_clear(&call->reply);
    dict_clear(&call->items);
    free(call);
}

bool call_take_back(Call *call) {
    call->lent--;
    if (call->peer)
        return true;
    call_free(call);
    return false;
}

static void conclude(Call *call, int r) {
    if (r < 0)
        message_reply_error(call->message, &call->error);
    traffic_sent(&call->peer->connection->traffic, r < 0 ? 0 : call->reply.bytes.size,
                 r < 0 ? 0 : call->fds.n);
    connection_mark_dirty(call->peer->connection);
    call_free(call);
}

static int fill_answer(Call *call) {
    int r = dict_append_bus(&call->reply, call->answer);
    return r < 0 ? error_set_errno(&call->error, r, "cannot send the reply") : 0;
}

static int send_answer(Call *call) {
    int r = sd_bus_send(NULL, call->answer, NULL);
    conclude(call, r < 0 ? error_set_errno(&call->error, r, "cannot send the reply") : 0);
    return CALL_PENDING; /* so that nothing more is done with it */
}

static void answer(Call *call, int r) {
    if (r < 0 || sd_bus_message_get_expect_reply(call->message) <= 0) {
        conclude(call, r);
        return;
    }
    list_remove(&call->link);
    r = sd_bus_message_new_method_return(call->message, &call->answer);
    if (r < 0)
        conclude(call, error_set_errno(&call->error, r, "cannot send the reply"));
    else if (call->reply.bytes.size > MOST_BYTES_ON_LOOP && !call->peer->suspended)
        call_on_thread(call, fill_answer, send_answer);
    else if ((r = fill_answer(call)) < 0)
        conclude(call, r);
    else
        send_answer(call);
}

void call_proceed(Call *call, int r) {
    if (r == CALL_PENDING)
        return;
    if (r < 0 || !(call->method->flags & METHOD_CHANGES)) {
        answer(call, r < 0 ? r : call_check_size(call, 0));
        return;
    }
    timer_stop(&call->timeout);
    core_wait_end(call->core, &call->waiter);
    hold_clear(call->core, &call->hold);
    call->awaits_settling = call->n_put_off != call->core->unsettled.n_put_off;
    list_append(&call->server->unwritten, &call->link);
}

Attempt *call_attempt(const Call *call) {
    const Task *task = call->peer->task > 0 ? core_find(call->core, call->peer->task) : NULL;
    Attempt *attempt = task ? task->attempt : NULL;
    if (!attempt || attempt->number != call->peer->attempt)
        return NULL;
    return task->spec->is_pool_worker && attempt->partner ? attempt->partner : attempt;
}

static int check_caller(Call *call) {
    const Peer *peer = call->peer;
    if ((call->method->flags & METHOD_ADDS) && peer->task > 0 && !call->caller.attempt)
        return error_set(&call->error, ERROR_CANCELLED, "task %" PRIu64 " has ended", peer->task);
    return 0;
}

static int authorize(Call *call) {
    const Peer *peer = call->peer;
    unsigned flags = call->method->flags;
    if (peer->refusal)
        return error_set(&call->error, peer->refusal->kind, "%s", peer->refusal->message);
    if (peer->n_calls > LIMIT_OPEN_CALLS)
        return error_set(&call->error, ERROR_LIMIT,
                         "too many calls are open on this connection: the limit is %d",
                         LIMIT_OPEN_CALLS);
    if (call->server->closing)
        return error_set(&call->error, ERROR_STOPPED, "the scheduler was stopped");
    if ((flags & METHOD_ADMIN) && !peer->is_admin)
        return error_set(&call->error, ERROR_ACCESS_DENIED,
                         "only root and the admin group may do that to the shared scheduler");
    if ((flags & METHOD_IN_TASK) && !call->caller.attempt)
        return error_set(&call->error, ERROR_INVALID, "that works only from inside a task");
    return check_caller(call);
}

static void on_timeout(void *userdata) {
    Call *call = userdata;
    if (call->waiter.awake || call->lent)
        return;
    call_proceed(call,
                 error_set(&call->error, ERROR_TIMEOUT, "the tasks did not end within %s",
                           format_duration(dict_get_uint(&call->request, "timeout", 0)).text));
}

/* Refuses a foreground task if descriptors are scarce, as the daemon holds the task's until it
 * ends. A request that is repeated after a restart is let through, as its task exists already. */
static int check_descriptors(Call *call) {
    const char *token = dict_get_string(&call->request, "token");
    if (!(call->method->flags & METHOD_ADDS) ||
        !(dict_get_bool(&call->request, "foreground") || dict_has(&call->request, "fd")))
        return 0;
    if (!fd_reserve_allows(FD_USE_LASTING) &&
        !(token &&
          idempotency_log_find(call->core->idempotency_log, call->caller.credentials.uid, token)))
        return fd_reserve_refuse(&call->error);
    call->peer->may_stay = true;
    return 0;
}

static int read_large_request(Call *call) {
    dict_clear(&call->request);
    sd_bus_message_rewind(call->message, true);
    return dict_read_bus(&call->request, call->message, &call->error);
}

static int run_method(Call *call) {
    _cleanup_dict_ Dict raw = TAKE(call->request, (Dict){0});
    int r;
    if ((r = options_normalize(&call->method->options, &raw,
                               core_last_submit(call->core, &call->caller), &call->request,
                               &call->error)) < 0 ||
        (r = call_check_size(call, 0)) < 0 || (r = check_descriptors(call)) < 0)
        return r;
    dict_clear(&raw);

    if (dict_has(&call->request, "timeout"))
        call->timeout.deadline =
            call->core->now.monotonic + dict_get_uint(&call->request, "timeout", 0);
    return call->method->run(call);
}

static int run(Call *call) {
    const Peer *peer = call->peer;
    call->started = true;
    call->n_put_off = call->core->unsettled.n_put_off;
    call->caller = (Caller){peer->credentials, peer->is_admin, call_attempt(call)};
    int r = call_admit(call) ?: authorize(call);
    if (r < 0)
        return r;
    r = dict_read_bus_within(&call->request, call->message, MOST_BYTES_ON_LOOP, &call->error);
    if (r == -EFBIG)
        return call_on_thread(call, read_large_request, run_method);
    return r < 0 ? r : run_method(call);
}

void call_begin(Peer *peer, const Method *method, sd_bus_message *message, uint64_t size) {
    Call *call = xnew(Call);
    call->server = peer->connection->server;
    call->core = call->server->with.core;
    call->peer = peer;
    call->method = method;
    call->message = sd_bus_message_ref(message);
    call->message_size = size;
    call->timeout.deadline = USEC_INFINITY;
    list_append(&peer->calls, &call->peer_link);
    peer->n_calls++;
    int r = call_admit(call);
    if (r < 0 || (peer->identified && !peer->suspended))
        call_proceed(call, r < 0 ? r : run(call));
}

void calls_start_waiting(Peer *peer) {
    for (bool found = true; found && !peer->suspended;) { /* one call may end others */
        found = false;
        LIST_FOREACH (call, &peer->calls, Call, peer_link)
            if ((found = !call->started)) {
                sd_bus_message_rewind(call->message, true);
                call_proceed(call, run(call));
                break;
            }
    }
}

int call_suspend(Call *call, CallStep *next) {
    call->lent++;
    call->next = next;
    if (!call->peer->suspended)
        call->peer->suspended = call;
    return CALL_PENDING;
}

void call_resume(void *userdata, int r) {
    Call *call = userdata;
    if (!call_take_back(call))
        return;
    Peer *peer = call->peer;
    if (peer->suspended == call)
        peer->suspended = NULL;
    call->caller.attempt = call_attempt(call);
    if (r >= 0 && !call->answer)
        r = call->overrun ?: check_caller(call);
    call_proceed(call, r < 0 ? r : call->next(call));
    calls_start_waiting(peer);
}

static void do_work(void *userdata) {
    Call *call = userdata;
    call->work_result = call->work(call);
}

static void on_work_done(void *call) {
    call_resume(call, ((Call *)call)->work_result);
}

int call_on_thread(Call *call, CallStep *work, CallStep *next) {
    call->work = work;
    workers_run_for(call->server->bulk, call->caller.credentials.uid, do_work, on_work_done, call);
    return call_suspend(call, next);
}

int call_wait(Call *call, CallStep *next) {
    call->next = next;
    timer_start(&call->timeout, call->server->with.loop, call->timeout.deadline, on_timeout, call);
    int r = core_wait(call->core, &call->waiter, &call->error);
    if (r >= 0 && !call->waiter.awake && (call->method->flags & METHOD_WAITS))
        r = peer_ask_to_stay(call->peer, &call->error);
    if (r < 0 || call->waiter.awake)
        return r < 0 ? r : CALL_PENDING;

    call_drop_message(call);
    r = call_check_size(call, 0);
    if (call->method->flags & METHOD_CHANGES) /* the change has been made */
        return CALL_PENDING;
    return r < 0 ? r : CALL_PENDING;
}

/* Removes the tasks that the call added. None has started, as a start is stored first. */
static void withdraw(Call *call) {
    _cleanup_ids_ Ids cleaned = {0}, spared = {0};
    const char *token = dict_get_string(&call->request, "token");
    core_cancel(call->core, &call->added, &CANCEL_DEFAULT, NULL);
    core_clean(call->core, &call->added, &cleaned, &spared);
    if (token)
        idempotency_log_revoke(call->core->idempotency_log, call->caller.credentials.uid, token);
}

/* Answers a call whose change could not be stored. One that added tasks fails. Any other succeeds,
 * as a cancel must work on a full disk. */
static void answer_unstored(Call *call, const Error *failure) {
    if (call->added.n == 0) {
        answer(call, CALL_DONE);
        return;
    }
    withdraw(call);
    answer(call, error_set(&call->error, failure->kind, "%s", failure->message));
}

void calls_await_sync(Server *server) {
    if (list_is_empty(&server->unwritten))
        return;
    bool wants_sync = false;
    LIST_FOREACH (call, &server->unwritten, Call, link) {
        if (call->awaits_settling && !core_is_settled(call->core) && !server->closing)
            continue;
        list_remove(&call->link);
        if (dict_get_bool(&call->request, "no-sync")) {
            list_append(&server->written, &call->link);
            continue;
        }
        call->write = store_written(server->with.store);
        list_append(&server->unsynced, &call->link);
        wants_sync = true;
    }
    if (wants_sync)
        store_sync(server->with.store);
}

void calls_answer(Server *server, const Error *failure) {
    Core *core = server->with.core;
    Store *store = server->with.store;

    /* Work on a separate list: a step that waits again may be woken at once, and must then be left
     * for the next turn. */
    Link woken;
    list_init(&woken);
    core_take_woken(core, &woken);
    LIST_DRAIN (waiter, &woken, Waiter, link) {
        Call *call = container_of(waiter, Call, waiter);
        int r = call->next(call);
        server->core_is_stale |= r == CALL_PENDING;
        call_proceed(call, r);
    }

    if (failure) {
        LIST_DRAIN (call, &server->unwritten, Call, link)
            answer_unstored(call, failure);
    } else if (!core_is_dirty(core))
        calls_await_sync(server);

    LIST_DRAIN (call, &server->written, Call, link)
        answer(call, CALL_DONE);
    LIST_FOREACH (call, &server->unsynced, Call, link) {
        if (call->write > store_synced(store))
            break;
        crash_point("daemon-before-reply");
        answer(call, CALL_DONE);
    }
}

void *call_new_state(Call *call, size_t size, void (*clear)(Call *call)) {
    assert(!call->state);
    call->clear_state = clear;
    return call->state = xcalloc(1, size);
}

void call_add_fd(Call *call, Dict *dict, int fd) {
    VECTOR_PUSH(&call->fds, fd);
    dict_add_fd(dict, "fd", fd);
}

bool call_is_repeat(Call *call) {
    const char *token = dict_get_string(&call->request, "token");
    const IdempotencyRecord *record =
        token
            ? idempotency_log_find(call->core->idempotency_log, call->caller.credentials.uid, token)
            : NULL;
    if (record)
        dict_assign(&call->reply, &record->reply);
    return record != NULL;
}

void call_record_reply(Call *call) {
    IdempotencyLog *idempotency_log = call->core->idempotency_log;
    const char *token = dict_get_string(&call->request, "token");
    if (token)
        idempotency_log_add(idempotency_log, call->caller.credentials.uid, token, &call->reply);
}

void calls_fail(Peer *peer, ErrorKind kind, const char *message, bool only_waits) {
    Error error; /* not the call's own, which a thread may be using */
    error_format(&error, kind, 0, "%s", message);
    LIST_FOREACH (call, &peer->calls, Call, peer_link) {
        bool waits = (call->method->flags & METHOD_WAITS) && call->waiter.started && !call->lent;
        if (only_waits && !waits)
            continue;
        message_reply_error(call->message, &error);
        conclude(call, 0);
    }
}

void calls_drop(Peer *peer) {
    LIST_FOREACH (call, &peer->calls, Call, peer_link)
        call_free(call);
}

int message_reply_error(sd_bus_message *message, const Error *error) {
    _cleanup_buffer_ Buffer text = {0};
    text_append_utf8(&text, error->message, strlen(error->message));
    return sd_bus_reply_method_errorf(message, error_kind_name(error->kind), "%s",
                                      buffer_string(&text));
}

const Method *method_find(const Server *server, const char *name) {
    for (const Method *method = server->with.methods; method->name; method++)
        if (streq(method->name, name))
            return method;
    return NULL;
}

const Method *method_called_by(const Server *server, sd_bus_message *message) {
    if (sd_bus_message_is_method_call(message, BUS_INTERFACE, NULL) <= 0 ||
        !streq(sd_bus_message_get_path(message), BUS_PATH) ||
        sd_bus_message_has_signature(message, "a{sv}") <= 0)
        return NULL;
    return method_find(server, sd_bus_message_get_member(message));
}
