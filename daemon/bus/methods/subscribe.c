/* Subscribe and Unsubscribe, which choose whether a client gets the signals. */

#include "daemon/bus/methods/methods.h"

int method_subscribe(Call *call) {
    list_append(&call->server->subscribers, &call->peer->subscription);
    return CALL_DONE;
}

int method_unsubscribe(Call *call) {
    list_remove(&call->peer->subscription);
    return CALL_DONE;
}
