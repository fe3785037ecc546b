/* Adding or removing a poll costs no system call: it is submitted with the next wait. */

#include <liburing.h>
#include <poll.h>

#include "base/alloc.h"
#include "daemon/loop/poller.h"

#define RING_ENTRIES 256
#define IGNORED_COMPLETION UINT64_MAX

typedef struct UringPoller {
    Poller poller;
    struct io_uring ring;
} UringPoller;

static struct io_uring *ring_of(Poller *poller) {
    return &container_of(poller, UringPoller, poller)->ring;
}

#ifdef IORING_SETUP_DEFER_TASKRUN

/* Linux 6.1 can leave all completion work to the moment of waiting. */
#define PREFERRED_FLAGS (IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN)

static int submit_and_wait_for(struct io_uring *ring, struct __kernel_timespec *timeout) {
    struct io_uring_cqe *cqe;
    return timeout ? io_uring_submit_and_wait_timeout(ring, &cqe, 1, timeout, NULL)
                   : io_uring_submit_and_get_events(ring);
}

#else /* before liburing 2.3 */

#define PREFERRED_FLAGS 0

static int submit_and_wait_for(struct io_uring *ring, struct __kernel_timespec *timeout) {
    struct io_uring_cqe *cqe;
    int r = io_uring_submit(ring);
    if (r < 0 && r != -EBUSY)
        return r;
    return timeout ? io_uring_wait_cqe_timeout(ring, &cqe, timeout) : io_uring_peek_cqe(ring, &cqe);
}

#endif

static struct io_uring_sqe *next_submission(struct io_uring *ring) {
    struct io_uring_sqe *sqe;
    while (!(sqe = io_uring_get_sqe(ring))) {
        int r = io_uring_submit(ring);
        assert(r >= 0 || r == -EINTR || r == -EAGAIN);
    }
    return sqe;
}

static void add_poll(Poller *poller, Poll poll) {
    struct io_uring_sqe *sqe = next_submission(ring_of(poller));
    io_uring_prep_poll_add(sqe, poll.fd, poll.events);
    sqe->user_data = poll.tag;
}

/* The tag is set by hand, as its type in liburing's call has changed between releases. */
static void remove_poll(Poller *poller, Poll poll) {
    struct io_uring_sqe *sqe = next_submission(ring_of(poller));
    io_uring_prep_poll_remove(sqe, 0);
    sqe->addr = poll.tag;
    sqe->user_data = IGNORED_COMPLETION;
}

static int wait_for_polls(Poller *poller, usec_t timeout) {
    struct io_uring *ring = ring_of(poller);
    struct __kernel_timespec left = {.tv_sec = (int64_t)(timeout / USEC_PER_SEC),
                                     .tv_nsec = (long long)(timeout % USEC_PER_SEC * 1000)};
    int r = timeout == USEC_INFINITY ? io_uring_submit_and_wait(ring, 1)
                                     : submit_and_wait_for(ring, timeout > 0 ? &left : NULL);
    if (r < 0 && r != -ETIME && r != -EINTR && r != -EBUSY && r != -EAGAIN)
        return r;
    return (int)io_uring_cq_ready(ring);
}

static bool next_poll(Poller *poller, Poll *ret) {
    struct io_uring_cqe *cqe;
    if (io_uring_peek_cqe(ring_of(poller), &cqe) != 0)
        return false;
    *ret = (Poll){.events = cqe->res < 0 ? POLLERR : (unsigned)cqe->res, .tag = cqe->user_data};
    io_uring_cqe_seen(ring_of(poller), cqe);
    return ret->tag != IGNORED_COMPLETION;
}

static void free_poller(Poller *poller) {
    io_uring_queue_exit(ring_of(poller));
    free(container_of(poller, UringPoller, poller));
}

static const PollerOps ops = {
    .name = "io_uring",
    .is_one_shot = true,
    .add = add_poll,
    .remove = remove_poll,
    .wait = wait_for_polls,
    .next = next_poll,
    .free = free_poller,
};

int poller_new_io_uring(Poller **ret) {
    _cleanup_free_ UringPoller *uring = xnew(UringPoller);
    uring->poller.ops = &ops;
    int r = io_uring_queue_init(RING_ENTRIES, &uring->ring, PREFERRED_FLAGS);
    if (r == -EINVAL)
        r = io_uring_queue_init(RING_ENTRIES, &uring->ring, 0);
    if (r < 0)
        return r;
    /* Before Linux 5.11 a wait cannot have a timeout of its own. */
    if (!(uring->ring.features & IORING_FEAT_EXT_ARG)) {
        io_uring_queue_exit(&uring->ring);
        return -EOPNOTSUPP;
    }
    *ret = &TAKE_PTR(uring)->poller;
    return 0;
}
