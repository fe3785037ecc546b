#include "daemon/bus/call-quota.h"

#include "protocol/dict-bus.h"

static Ledger *ledger_of(const Call *call) {
    return &call->peer->owner->ledger;
}

/* A client's only call is bounded by the quota of connections. It gets past the others, so that a
 * user who has used them up can still cancel, or read a log. */
static bool is_only_call(const Call *call) {
    return call->peer->n_calls == 1;
}

int call_admit(Call *call) {
    if (call->open.used || !call->peer->owner)
        return 0;
    int r = is_only_call(call) ? 0 : ledger_check(ledger_of(call), QUOTA_CALLS, 1, &call->error);
    debit_set(&call->open, ledger_of(call), QUOTA_CALLS, 1);
    return r < 0 ? r : call_check_size(call, 0);
}

void call_uncharge(Call *call) {
    debit_clear(&call->open);
    debit_clear(&call->bytes);
    debit_clear(&call->descriptors);
}

static uint64_t size_of(const Call *call) {
    uint64_t n_ranges = call->ids.n + call->waiter.ids.n + call->waiter.hold.ids.n +
                        call->hold.ids.n + call->selector.ids.n;
    return call->message_size + call->state_size + call->request.bytes.size +
           call->reply.bytes.size + call->items.bytes.size + n_ranges * sizeof(IdRange);
}

int call_check_size(Call *call, uint64_t more) {
    uint64_t size = size_of(call) + more;
    if (!call->peer->owner || size == call->bytes.amount)
        return 0;
    bool may_pass = size <= SMALL_MESSAGE || size < call->bytes.amount;
    debit_clear(&call->bytes);
    int r = may_pass ? 0 : ledger_check(ledger_of(call), QUOTA_MESSAGES, size, &call->error);
    debit_set(&call->bytes, ledger_of(call), QUOTA_MESSAGES, size);
    return r;
}

bool call_goes_on(Call *call) {
    if (call->peer && call->overrun == 0)
        call->overrun = call_check_size(call, 0);
    return call->peer && call->overrun == 0;
}

int call_reserve_fd(Call *call, Error *error) {
    int r = is_only_call(call) && call->fds.n == 0
                ? 0
                : ledger_check(ledger_of(call), QUOTA_DESCRIPTORS, 1, error);
    if (r >= 0)
        debit_set(&call->descriptors, ledger_of(call), QUOTA_DESCRIPTORS, call->fds.n + 1);
    return r;
}

/* A reply needs only the serial number and the sender of its call, so an empty one will do. */
void call_drop_message(Call *call) {
    _cleanup_(sd_bus_message_unrefp) sd_bus_message *empty = NULL;
    sd_bus_message *message = call->message;
    const char *sender = sd_bus_message_get_sender(message);
    uint64_t cookie;
    if (!call->server->with.shared || sd_bus_message_is_empty(message) > 0 ||
        sd_bus_message_get_cookie(message, &cookie) < 0 ||
        sd_bus_message_new_method_call(sd_bus_message_get_bus(message), &empty, NULL, BUS_PATH,
                                       NULL, call->method->name) < 0 ||
        sd_bus_message_set_expect_reply(empty, sd_bus_message_get_expect_reply(message)) < 0 ||
        (sender && sd_bus_message_set_sender(empty, sender) < 0) ||
        sd_bus_message_seal(empty, cookie, 0) < 0)
        return;
    empty = TAKE(call->message, empty);
    call->message_size = 0;
}
