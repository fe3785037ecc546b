/* epoll refuses some polls: of a regular file, or a second one of the same descriptor. Those are
 * handed to ppoll(), beside the epoll descriptor itself. ppoll() also keeps the time, as
 * epoll_wait() counts only whole milliseconds. */

#include <poll.h>
#include <sys/epoll.h>

#include "base/alloc.h"
#include "daemon/loop/poller.h"

#define EVENTS_AT_ONCE 256

typedef struct EpollPoller {
    Poller poller;
    int fd;
    /* By descriptor: the tag of the poll that epoll last took for it. sd-bus closes its socket
     * before the poll is removed, and by then the number may be another poll's. */
    VECTOR(uint64_t) tags;
    VECTOR(Poll) refused;
    VECTOR(struct pollfd) pollfds;
    VECTOR(Poll) ready;
    size_t n_taken; /* of `ready` */
} EpollPoller;

static EpollPoller *epoll_of(Poller *poller) {
    return container_of(poller, EpollPoller, poller);
}

static void add_poll(Poller *poller, Poll poll) {
    EpollPoller *epoll = epoll_of(poller);
    struct epoll_event event = {.events = poll.events, .data.u64 = poll.tag};
    if (epoll_ctl(epoll->fd, EPOLL_CTL_ADD, poll.fd, &event) < 0) {
        VECTOR_PUSH(&epoll->refused, poll);
        return;
    }
    while (epoll->tags.n <= (size_t)poll.fd)
        VECTOR_PUSH(&epoll->tags, UINT64_MAX);
    epoll->tags.items[poll.fd] = poll.tag;
}

static void remove_poll(Poller *poller, Poll poll) {
    EpollPoller *epoll = epoll_of(poller);
    if ((size_t)poll.fd < epoll->tags.n && epoll->tags.items[poll.fd] == poll.tag) {
        (void)epoll_ctl(epoll->fd, EPOLL_CTL_DEL, poll.fd, NULL);
        return;
    }
    for (size_t i = 0; i < epoll->refused.n; i++)
        if (epoll->refused.items[i].tag == poll.tag)
            epoll->refused.items[i] = epoll->refused.items[--epoll->refused.n];
}

static void collect_from_epoll(EpollPoller *epoll) {
    struct epoll_event events[EVENTS_AT_ONCE];
    int n = epoll_wait(epoll->fd, events, EVENTS_AT_ONCE, 0);
    for (int i = 0; i < n; i++)
        VECTOR_PUSH(&epoll->ready, (Poll){.events = events[i].events, .tag = events[i].data.u64});
}

static int wait_for_polls(Poller *poller, usec_t timeout) {
    EpollPoller *epoll = epoll_of(poller);
    const Poll *refused = epoll->refused.items;
    epoll->pollfds.n = epoll->ready.n = epoll->n_taken = 0;
    for (size_t i = 0; i < epoll->refused.n; i++)
        VECTOR_PUSH(&epoll->pollfds, (struct pollfd){refused[i].fd, (short)refused[i].events, 0});
    VECTOR_PUSH(&epoll->pollfds, (struct pollfd){epoll->fd, POLLIN, 0});

    struct pollfd *pollfds = epoll->pollfds.items;
    const struct timespec left = usec_to_timespec(timeout);
    if (ppoll(pollfds, epoll->pollfds.n, timeout == USEC_INFINITY ? NULL : &left, NULL) < 0)
        return errno == EINTR ? 0 : -errno;

    if (pollfds[epoll->refused.n].revents != 0)
        collect_from_epoll(epoll);
    for (size_t i = 0; i < epoll->refused.n; i++) {
        unsigned events = pollfds[i].revents & POLLNVAL ? POLLERR : (unsigned)pollfds[i].revents;
        if (events != 0)
            VECTOR_PUSH(&epoll->ready, (Poll){.events = events, .tag = refused[i].tag});
    }
    return (int)epoll->ready.n;
}

static bool next_poll(Poller *poller, Poll *ret) {
    EpollPoller *epoll = epoll_of(poller);
    if (epoll->n_taken == epoll->ready.n)
        return false;
    *ret = epoll->ready.items[epoll->n_taken++];
    return true;
}

static void free_poller(Poller *poller) {
    EpollPoller *epoll = epoll_of(poller);
    safe_close(epoll->fd);
    free(epoll->tags.items);
    free(epoll->refused.items);
    free(epoll->pollfds.items);
    free(epoll->ready.items);
    free(epoll);
}

static const PollerOps ops = {
    .name = "epoll",
    .add = add_poll,
    .remove = remove_poll,
    .wait = wait_for_polls,
    .next = next_poll,
    .free = free_poller,
};

int poller_new_epoll(Poller **ret) {
    int fd = epoll_create1(EPOLL_CLOEXEC);
    if (fd < 0)
        return -errno;
    EpollPoller *epoll = xnew(EpollPoller);
    *epoll = (EpollPoller){.poller = {&ops}, .fd = fd};
    *ret = &epoll->poller;
    return 0;
}
