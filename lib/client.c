/* Opens and closes a client, keeps its last error, and gives a descriptor for the caller's event
 * loop. */
#include "lib/client.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>

const char *cgsched_version(void) {
    return CGSCHED_VERSION;
}

int cgsched_open(const char *folder, unsigned flags, cgsched_client **ret) {
    bool one_choice = folder ? !(flags & ~(unsigned)CGSCHED_PRIVATE) : flags <= CGSCHED_SHARED;
    if (!one_choice)
        return -EINVAL;

    _cleanup_(cgsched_closep) cgsched_client *client = malloc(sizeof(*client));
    if (!client)
        return -ENOMEM;
    *client = (cgsched_client){
        .flags = flags,
        .autostart = true,
        .starter = STARTER_NONE,
        .poll_fd = -1,
        .timer_fd = -1,
    };
    list_init(&client->calls);
    list_init(&client->futures);
    if (folder && !(client->folder = strdup(folder)))
        return -ENOMEM;

    /* Locate the scheduler now, as the environment and the current folder may change. If that
     * fails, the first call tries again, and can report why. */
    client_locate(client, NULL);
    *ret = TAKE_PTR(client);
    return 0;
}

void cgsched_close(cgsched_client *client) {
    if (!client)
        return;
    futures_free_all(client);
    connection_close(client);
    starter_clear(&client->starter);
    safe_close(client->poll_fd);
    safe_close(client->timer_fd);
    location_clear(&client->scheduler.location);
    free(client->folder);
    free(client);
}

int client_locate(cgsched_client *client, Error *error) {
    if (client->scheduler.location.socket)
        return 0;
    int r = scheduler_find(&client->scheduler, client->folder, client->flags, error);
    if (r < 0)
        location_clear(&client->scheduler.location);
    return r;
}

int client_clone(cgsched_client *client, cgsched_client **ret) {
    _cleanup_(cgsched_closep) cgsched_client *clone = NULL;
    const Location *location = &client->scheduler.location;
    int r = client_locate(client, &client->error);
    if (r < 0)
        return r;
    if (cgsched_open("/", 0, &clone) < 0)
        return client_no_memory(client);

    location_clear(&clone->scheduler.location);
    r = location_init(&clone->scheduler.location, location->kind, location->state, &client->error);
    if (r < 0)
        return r;
    clone->scheduler.named = client->scheduler.named;
    clone->autostart = client->autostart;
    clone->checked_revision = TAKE(client->checked_revision, true);
    cgsched_set_notice_handler(clone, client->notice, client->notice_userdata);
    *ret = TAKE_PTR(clone);
    return 0;
}

const char *cgsched_error_name(const cgsched_client *client) {
    return client->error.kind == ERROR_NONE ? "" : error_kind_name(client->error.kind);
}

const char *cgsched_error_message(const cgsched_client *client) {
    return client->error.message;
}

void cgsched_set_autostart(cgsched_client *client, bool autostart) {
    client->autostart = autostart;
}

void cgsched_set_timeout(cgsched_client *client, unsigned timeout_ms) {
    client->timeout = timeout_ms * USEC_PER_MSEC;
}

void cgsched_set_notice_handler(cgsched_client *client, cgsched_notice_handler *handler,
                                void *userdata) {
    client->notice = handler;
    client->notice_userdata = userdata;
}

void client_notify(const cgsched_client *client, const char *message) {
    if (client->notice)
        client->notice(message, client->notice_userdata);
}

/* What to poll: the socket, or else the child that is starting a daemon. */
static struct pollfd socket_interest(const cgsched_client *client) {
    if (!client->bus)
        return (struct pollfd){.fd = client->starter.pidfd, .events = POLLIN};
    int events = sd_bus_get_events(client->bus);
    return (struct pollfd){.fd = sd_bus_get_fd(client->bus), .events = (short)MAX(events, 0)};
}

void client_sleep(cgsched_client *client, usec_t until) {
    struct pollfd interest = socket_interest(client);
    usec_t due = MIN(until, connection_due(client));
    struct timespec left = usec_to_timespec(saturating_sub(due, clock_now(CLOCK_MONOTONIC)));
    ppoll(&interest, 1, due == USEC_INFINITY ? NULL : &left, NULL);
}

void client_arm(cgsched_client *client) {
    if (client->poll_fd < 0)
        return;

    struct pollfd interest = socket_interest(client);
    struct epoll_event event = {.events = (uint16_t)interest.events};
    if (interest.fd >= 0 && epoll_ctl(client->poll_fd, EPOLL_CTL_MOD, interest.fd, &event) < 0)
        epoll_ctl(client->poll_fd, EPOLL_CTL_ADD, interest.fd, &event);

    usec_t due = client->wake_caller ? 0 : connection_due(client);
    struct itimerspec timer = {.it_value =
                                   usec_to_timespec(due == USEC_INFINITY ? 0 : MAX(due, 1))};
    timerfd_settime(client->timer_fd, TFD_TIMER_ABSTIME, &timer, NULL);
}

/* Gives an epoll descriptor over the socket and a timer, as the socket itself changes with each
 * reconnection. */
int cgsched_fd(cgsched_client *client) {
    if (client->poll_fd >= 0)
        return client->poll_fd;

    _cleanup_close_ int poll_fd = epoll_create1(EPOLL_CLOEXEC);
    _cleanup_close_ int timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (poll_fd < 0 || timer_fd < 0 ||
        epoll_ctl(poll_fd, EPOLL_CTL_ADD, timer_fd, &(struct epoll_event){.events = EPOLLIN}) < 0)
        return error_set_errno(&client->error, errno, "cannot make a descriptor to poll");

    client->poll_fd = TAKE_FD(poll_fd);
    client->timer_fd = TAKE_FD(timer_fd);
    client_arm(client);
    return client->poll_fd;
}
