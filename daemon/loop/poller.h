/* How the loop waits for descriptors: through io_uring, or through epoll where that is refused.
 *
 * A poll is known by a tag, which the loop chooses and never uses for another. */
#pragma once

#include "base/clock.h"

typedef struct Poller Poller;

typedef struct Poll {
    int fd;
    unsigned events; /* as for poll() */
    uint64_t tag;
} Poll;

typedef struct PollerOps {
    const char *name;
    /* A poll is reported only once, and must then be added again. Otherwise it is reported in each
     * turn while its descriptor is ready. */
    bool is_one_shot;
    void (*add)(Poller *poller, Poll poll);
    /* A poll that was ready at the last wait may still be reported. */
    void (*remove)(Poller *poller, Poll poll);
    /* Waits for at most `timeout`, which may be 0 or USEC_INFINITY. Returns how many polls are
     * ready, or a negative errno. */
    int (*wait)(Poller *poller, usec_t timeout);
    /* Takes one of those; false if there was none after all. Its `events` are those that
     * happened, and its `fd` is not set. */
    bool (*next)(Poller *poller, Poll *ret);
    void (*free)(Poller *poller);
} PollerOps;

struct Poller {
    const PollerOps *ops;
};

int poller_new_io_uring(Poller **ret);
int poller_new_epoll(Poller **ret);
