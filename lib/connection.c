/* Keeps a client connected for as long as it has calls to make.
 *
 * After a crash, any call starts the daemon again. After `cgsched stop`, only a new request does:
 * calls that were already waiting for tasks wait until someone else starts it. */
#include <sys/epoll.h>

#include "lib/client.h"
#include "protocol/dict-bus.h"

/* A request that itself crashes the daemon must not be retried for ever. With the growing delay,
 * this many failures take about twelve seconds. */
#define MOST_FAILURES 50
#define DELAY_STEP (10 * USEC_PER_MSEC)
#define RESTART_POLL_DELAY (200 * USEC_PER_MSEC)
/* If a connection lasted this long, a wait on it did not cause the crash, and is not charged with
 * it. */
#define HEALTHY_TIME (100 * USEC_PER_MSEC)
#define MOST_REFUSALS 3
/* sd-bus drops a connection whose handshake takes 90 seconds. That must not count as a refusal. */
#define LONGEST_REFUSAL (60 * USEC_PER_SEC)
/* There is no event for room in a full listen backlog, so connecting is retried after this long. */
#define BACKLOG_DELAY (20 * USEC_PER_MSEC)

static bool needs_connection(const Call *call) {
    return !call->done || (call->flags & (CALL_EACH_CONNECTION | CALL_WAITS)) ==
                              (CALL_EACH_CONNECTION | CALL_WAITS);
}

/* Closing fd would not take it out of the epoll set while a forked child still holds a copy. */
static void stop_polling(const cgsched_client *client, int fd) {
    if (client->poll_fd >= 0 && fd >= 0)
        epoll_ctl(client->poll_fd, EPOLL_CTL_DEL, fd, NULL);
}

void connection_close(cgsched_client *client) {
    if (!client->bus)
        return;
    LIST_FOREACH (call, &client->calls, Call, link) {
        call->slot = sd_bus_slot_unref(call->slot);
        call->sent = false;
    }
    stop_polling(client, sd_bus_get_fd(client->bus));
    client->bus = sd_bus_close_unref(client->bus);
}

static void fail_calls(cgsched_client *client, const Error *error) {
    LIST_FOREACH (call, &client->calls, Call, link)
        if (!call->done)
            call_finish(call, NULL, error);
}

static void await_restart(Call *call) {
    if (!call->awaits_restart && !call->done)
        client_notify(call->client, "the scheduler has stopped; waiting for it to start again");
    call->awaits_restart = true;
}

/* Counts a failure against each call that wanted a daemon, and delays the next try. */
static void back_off(cgsched_client *client, const Error *error) {
    usec_t delay = RESTART_POLL_DELAY;
    LIST_FOREACH (call, &client->calls, Call, link) {
        if (call->done || call->awaits_restart)
            continue;
        delay = MIN(delay, call->failures * DELAY_STEP);
        if (++call->failures > MOST_FAILURES)
            call_finish(call, NULL, error);
    }
    client->retry_at = clock_now(CLOCK_MONOTONIC) + delay;
}

static void on_lost(cgsched_client *client) {
    const Location *location = &client->scheduler.location;
    usec_t lasted = clock_now(CLOCK_MONOTONIC) - client->connected_at;
    Error error;
    error_format(&error, ERROR_UNREACHABLE, 0,
                 "the scheduler went away before it answered\nits log is %s%s",
                 location->kind == LOCATION_SYSTEM ? "in the journal" : location->state,
                 location->kind == LOCATION_SYSTEM ? "" : "/daemon.log");

    LIST_FOREACH (call, &client->calls, Call, link) {
        if (call->done)
            continue;
        if ((call->flags & CALL_ONCE) && call->slot && client->accepted)
            call_finish(call, NULL, &error);
        if ((call->flags & CALL_WAITS) && lasted >= HEALTHY_TIME)
            call->failures = 0;
        if ((call->flags & CALL_WAITS) && client->stopping)
            await_restart(call);
    }
    connection_close(client);
    back_off(client, &error);

    if (client->accepted)
        stall_reset(client);
    client->refusals = client->accepted || lasted > LONGEST_REFUSAL ? 0 : client->refusals + 1;
    if (client->refusals >= MOST_REFUSALS) {
        if (location->kind != LOCATION_SYSTEM || !location_service_is_down(&error))
            error_format(&error, ERROR_UNREACHABLE, 0, "the scheduler at %s refused the connection",
                         location->socket);
        fail_calls(client, &error);
    }
}

/* Takes the socket. */
static int start_bus(cgsched_client *client, int fd, pid_t peer, Error *error) {
    _cleanup_(sd_bus_close_unrefp) sd_bus *bus = NULL;
    int r = sd_bus_new(&bus);
    if (r < 0 || (r = sd_bus_set_fd(bus, fd, fd)) < 0) {
        safe_close(fd);
        return error_set_errno(error, r, "cannot set up a connection");
    }
    if (client->on_message &&
        (r = sd_bus_add_filter(bus, NULL, client->on_message, client->on_message_userdata)) < 0)
        return error_set_errno(error, r, "cannot set up a connection");

    /* If the daemon has hung up already, the first sd_bus_process() will say so. */
    sd_bus_start(bus);
    if (peer != client->peer)
        client->refusals = 0;
    client->bus = TAKE_PTR(bus);
    client->peer = peer;
    client->accepted = client->stopping = false;
    client->connected_at = clock_now(CLOCK_MONOTONIC);
    client->connections++;
    client->wake_caller |= client->stream != NULL; /* it has to tell the new daemon of its tasks */
    LIST_FOREACH (call, &client->calls, Call, link)
        call->awaits_restart = false;
    return 0;
}

/* Returns -ESRCH if no daemon listens, and -EAGAIN if its backlog is full. */
static int try_connect(cgsched_client *client, Error *error) {
    pid_t peer = 0;
    int fd = scheduler_connect(&client->scheduler, &peer, error);
    if (fd == -EAGAIN)
        client->backlog_retry_at = clock_now(CLOCK_MONOTONIC) + BACKLOG_DELAY;
    return fd < 0 ? fd : start_bus(client, fd, peer, error);
}

static int not_running(const cgsched_client *client, Error *error) {
    const Location *location = &client->scheduler.location;
    if (location->kind == LOCATION_SYSTEM)
        return error_set(error, ERROR_UNREACHABLE,
                         "the shared scheduler is not running\n"
                         "start it with 'systemctl start cgsched', or use your own with --private");
    return error_set(error, ERROR_UNREACHABLE, "no scheduler is running in %s", location->state);
}

/* Begins to start a daemon if any call may start one, and returns -EAGAIN. Returns -ESRCH if none
 * may. */
static int start_daemon(cgsched_client *client, Error *error) {
    bool wanted = false, if_needed = true;
    LIST_FOREACH (call, &client->calls, Call, link)
        if (!call->done && !call->awaits_restart) {
            wanted = true;
            if_needed &= (call->flags & CALL_IF_NEEDED) != 0;
        }
    if (!wanted || !client->autostart || client->scheduler.location.kind == LOCATION_SYSTEM)
        return -ESRCH;

    int r = starter_begin(&client->starter, &client->scheduler, if_needed, error);
    return r < 0 ? r : -EAGAIN;
}

/* Connects to the daemon that was being started. Returns -EAGAIN while that goes on. */
static int finish_start(cgsched_client *client, Error *error) {
    _cleanup_buffer_ Buffer output = {0};
    int r = starter_check(&client->starter, &client->scheduler, &output, error);
    if (r == -EAGAIN)
        return r;
    stop_polling(client, client->starter.pidfd);
    starter_clear(&client->starter);
    if (client->connections == 0 && scheduler_choose_again(&client->scheduler))
        return -EAGAIN;
    if (r < 0)
        return r;
    if (output.size > 0)
        client_notify(client, output.data);
    if (r > 0)
        return try_connect(client, error);

    LIST_FOREACH (call, &client->calls, Call, link)
        if (!call->done && (call->flags & CALL_IF_NEEDED))
            call_finish(call, &(Dict){0}, NULL);
    return -ESRCH;
}

/* Handles the calls when no daemon runs and none is being started. If a daemon was seen earlier,
 * waits stay until it returns, and other calls to the shared service are retried unless it has
 * failed. The rest fail. */
static void on_absent(cgsched_client *client, Error *error) {
    const Location *location = &client->scheduler.location;
    bool shared = location->kind == LOCATION_SYSTEM;
    bool may_return = client->connections > 0 && (shared || access(location->state, F_OK) == 0);
    bool is_down = shared && location_service_is_down(error);
    if (!is_down)
        not_running(client, error);

    LIST_FOREACH (call, &client->calls, Call, link) {
        bool starts = client->autostart && !shared && !call->awaits_restart;
        if (call->done || starts)
            continue;
        if (may_return && (call->flags & CALL_WAITS))
            await_restart(call);
        else if (!may_return || !client->autostart || is_down)
            call_finish(call, NULL, error);
    }
}

static void connect_now(cgsched_client *client) {
    Error error;
    int r = client_locate(client, &error);
    if (r >= 0 && client->starter.pid > 0)
        r = finish_start(client, &error);
    else if (r >= 0 && (r = try_connect(client, &error)) == -ESRCH)
        r = start_daemon(client, &error);
    if (r >= 0 || r == -EAGAIN)
        return;

    if (r == -ESRCH)
        on_absent(client, &error);
    else if (client->connections == 0)
        fail_calls(client, &error);
    back_off(client, &error);
}

static void expire_calls(cgsched_client *client) {
    usec_t now = clock_now(CLOCK_MONOTONIC);
    Error error;
    LIST_FOREACH (call, &client->calls, Call, link)
        if (!call->done && now >= (call->awaits_restart ? call->deadline : call->give_up_at)) {
            if (call->awaits_restart)
                error_format(&error, ERROR_TIMEOUT, 0, "timed out while no scheduler was running");
            else
                stall_timeout_error(client, &error);
            call_finish(call, NULL, &error);
        }
}

/* When to try to connect next. */
static usec_t connect_due(const cgsched_client *client) {
    if (client->starter.pid > 0)
        return client->starter.pidfd >= 0 ? USEC_INFINITY
                                          : clock_now(CLOCK_MONOTONIC) + BACKLOG_DELAY;

    usec_t due = USEC_INFINITY;
    LIST_FOREACH (call, &client->calls, Call, link) {
        if (!call->done && !call->awaits_restart && call->failures == 0)
            return client->backlog_retry_at;
        if (needs_connection(call))
            due = MAX(client->retry_at, client->backlog_retry_at);
    }
    return due;
}

usec_t connection_due(const cgsched_client *client) {
    usec_t due = USEC_INFINITY;
    if (!client->bus)
        due = connect_due(client);
    else if (sd_bus_get_timeout(client->bus, &due) < 0)
        return 0;

    LIST_FOREACH (call, &client->calls, Call, link)
        if (!call->done)
            due = MIN(due, call->awaits_restart ? call->deadline
                                                : MIN(call->give_up_at, client->stall_check_at));
    return due;
}

static void send_calls(cgsched_client *client) {
    LIST_FOREACH (call, &client->calls, Call, link)
        if (!call->sent && (!call->done || (call->flags & CALL_EACH_CONNECTION)))
            call_send(call);
}

/* Returns false once the connection is of no more use. */
static bool process_bus(cgsched_client *client) {
    for (;;) {
        /* Send only after the handshake, or sd-bus would block on a call that has descriptors. */
        bool was_accepted = client->accepted;
        if (was_accepted && sd_bus_is_open(client->bus) > 0)
            send_calls(client);
        int r = sd_bus_process(client->bus, NULL);
        client->accepted |= sd_bus_is_ready(client->bus) > 0;
        if (r < 0 || sd_bus_is_open(client->bus) <= 0)
            return false;
        if (r == 0 && was_accepted == client->accepted)
            return !client->stopping;
    }
}

void connection_work(cgsched_client *client) {
    if (!client->bus &&
        (client->starter.pid > 0 || connect_due(client) <= clock_now(CLOCK_MONOTONIC)))
        connect_now(client);
    if (client->bus && !process_bus(client))
        on_lost(client);
    expire_calls(client);
    stall_check(client);
}

void connection_advance(cgsched_client *client) {
    connection_work(client);
    client_arm(client);
}

bool connection_is_flushed(const cgsched_client *client) {
    uint64_t queued = 0;
    return client->bus && client->accepted &&
           sd_bus_get_n_queued_write(client->bus, &queued) >= 0 && queued == 0;
}
