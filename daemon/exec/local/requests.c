#include "daemon/exec/local/requests.h"

#include "base/crash.h"

/* A release is not urgent. It waits this long to share a write with the next start, which spares
 * the keeper a wake-up. */
#define RELEASE_DELAY (20 * USEC_PER_MSEC)

/* A failed write does not drop the connection. The read that finds it closed does, so that no
 * exit status is lost unread. */
void requests_write(void *userdata) {
    Local *local = userdata;
    timer_stop(&local->lazy_flush);
    local->urgent = false;
    int r = channel_flush(local->channel);
    bool blocked = r >= 0 && channel_backlog(local->channel) > 0;
    watch_set_events(&local->watch, blocked ? POLLIN | POLLOUT : POLLIN);
    if (r < 0)
        timer_start(&local->lazy_flush, local->config.loop,
                    clock_now(CLOCK_MONOTONIC) + RELEASE_DELAY, requests_write, local);
}

int requests_queue_start(Local *local, const Dict *request, Descriptors *descriptors) {
    local->urgent = true;
    return channel_queue(local->channel, request, descriptors);
}

static bool queue_request(Local *local, const char *op, const char *name) {
    if (!local->channel)
        return false;
    _cleanup_dict_ Dict request = {0};
    dict_add_text(&request, "op", op);
    dict_add_text(&request, "name", name);
    must(channel_queue(local->channel, &request, NULL));
    return true;
}

void requests_queue(Local *local, const char *op, const char *name) {
    local->urgent |= queue_request(local, op, name);
}

void requests_queue_release(Local *local, const char *name) {
    if (queue_request(local, KEEPER_RELEASE, name) && !timer_is_started(&local->lazy_flush))
        timer_start(&local->lazy_flush, local->config.loop,
                    clock_now(CLOCK_MONOTONIC) + RELEASE_DELAY, requests_write, local);
}

void requests_flush(Local *local) {
    if (!local->urgent || !local->channel)
        return;
    requests_write(local);
    crash_point("local-after-start-sent");
}
