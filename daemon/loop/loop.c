/* Each watch is a one-shot poll that is armed again after its callback, which makes it
 * level-triggered. Arming costs no system call: it is submitted with the next wait.
 *
 * A completion names a slot and that slot's generation, never a watch, so one that arrives after
 * its watch was stopped is dropped. */

#include "daemon/loop/loop.h"

#include <liburing.h>

#define RING_ENTRIES 256
#define IGNORED_COMPLETION UINT64_MAX

typedef struct Slot {
    Watch *watch;
    uint32_t generation;
} Slot;

struct Loop {
    struct io_uring ring;
    VECTOR(Slot) slots;
    VECTOR(uint32_t) free_slots;
    Heap timers;
};

static bool timer_before(const HeapNode *a, const HeapNode *b) {
    return container_of(a, Timer, node)->deadline < container_of(b, Timer, node)->deadline;
}

int loop_new(Loop **ret, Error *error) {
    _cleanup_free_ Loop *loop = xnew(Loop);
    loop->timers.before = timer_before;

    /* Linux 6.1 can leave all completion work to the moment of waiting. */
    int r = io_uring_queue_init(RING_ENTRIES, &loop->ring,
                                IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN);
    if (r == -EINVAL)
        r = io_uring_queue_init(RING_ENTRIES, &loop->ring, 0);
    if (r == -EPERM || r == -ENOSYS)
        return error_set(error, ERROR_FAILED,
                         "io_uring is not allowed here: set the sysctl kernel.io_uring_disabled to "
                         "0, or in a container allow it in the seccomp profile");
    if (r < 0)
        return error_set_errno(error, r, "cannot set up io_uring");

    *ret = TAKE_PTR(loop);
    return 0;
}

void loop_free(Loop *loop) {
    if (!loop)
        return;
    io_uring_queue_exit(&loop->ring);
    free(loop->slots.items);
    free(loop->free_slots.items);
    heap_clear(&loop->timers);
    free(loop);
}

static struct io_uring_sqe *next_submission(Loop *loop) {
    struct io_uring_sqe *sqe;
    while (!(sqe = io_uring_get_sqe(&loop->ring))) {
        int r = io_uring_submit(&loop->ring);
        assert(r >= 0 || r == -EINTR || r == -EAGAIN);
    }
    return sqe;
}

static uint64_t watch_tag(const Watch *watch) {
    return (uint64_t)watch->loop->slots.items[watch->slot].generation << 32 | watch->slot;
}

static void arm(Watch *watch) {
    if (watch->armed || watch->events == 0)
        return;
    struct io_uring_sqe *sqe = next_submission(watch->loop);
    io_uring_prep_poll_add(sqe, watch->fd, watch->events);
    io_uring_sqe_set_data64(sqe, watch_tag(watch));
    watch->armed = true;
}

static void disarm(Watch *watch) {
    if (TAKE(watch->armed, false)) {
        struct io_uring_sqe *sqe = next_submission(watch->loop);
        io_uring_prep_poll_remove(sqe, watch_tag(watch));
        io_uring_sqe_set_data64(sqe, IGNORED_COMPLETION);
    }
    watch->loop->slots.items[watch->slot].generation++;
}

void watch_start(Watch *watch, Loop *loop, int fd, unsigned events,
                 void (*ready)(void *userdata, unsigned revents), void *userdata) {
    assert(!watch_is_started(watch));
    if (loop->free_slots.n == 0) {
        VECTOR_PUSH(&loop->free_slots, (uint32_t)loop->slots.n);
        VECTOR_PUSH(&loop->slots, (Slot){0});
    }

    *watch = (Watch){.loop = loop, .fd = fd, .events = events, .ready = ready};
    watch->userdata = userdata;
    watch->slot = loop->free_slots.items[--loop->free_slots.n];
    loop->slots.items[watch->slot].watch = watch;
    arm(watch);
}

void watch_set_events(Watch *watch, unsigned events) {
    if (events == watch->events)
        return;
    disarm(watch);
    watch->events = events;
    arm(watch);
}

void watch_stop(Watch *watch) {
    Loop *loop = watch->loop;
    if (!loop)
        return;
    disarm(watch);
    loop->slots.items[watch->slot].watch = NULL;
    VECTOR_PUSH(&loop->free_slots, watch->slot);
    watch->loop = NULL;
}

void watch_close(Watch *watch) {
    if (!watch_is_started(watch))
        return;
    watch_stop(watch);
    watch->fd = safe_close(watch->fd);
}

void timer_start(Timer *timer, Loop *loop, usec_t deadline, void (*due)(void *userdata),
                 void *userdata) {
    if (deadline == USEC_INFINITY) {
        timer_stop(timer);
        return;
    }
    timer->loop = loop;
    timer->deadline = deadline;
    timer->due = due;
    timer->userdata = userdata;
    heap_put(&loop->timers, &timer->node);
}

void timer_stop(Timer *timer) {
    if (timer->loop)
        heap_remove(&TAKE_PTR(timer->loop)->timers, &timer->node);
}

static Timer *first_timer(const Loop *loop) {
    HeapNode *node = heap_top(&loop->timers);
    return node ? container_of(node, Timer, node) : NULL;
}

static int submit_and_wait(Loop *loop, bool may_sleep) {
    const Timer *timer = first_timer(loop);
    if (!may_sleep)
        return io_uring_submit_and_get_events(&loop->ring);
    if (!timer)
        return io_uring_submit_and_wait(&loop->ring, 1);

    usec_t left = saturating_sub(timer->deadline, clock_now(CLOCK_MONOTONIC));
    struct __kernel_timespec timeout = {.tv_sec = (int64_t)(left / USEC_PER_SEC),
                                        .tv_nsec = (long long)(left % USEC_PER_SEC * 1000)};
    struct io_uring_cqe *cqe;
    return io_uring_submit_and_wait_timeout(&loop->ring, &cqe, 1, &timeout, NULL);
}

static Watch *watch_by_tag(const Loop *loop, uint64_t tag) {
    if (tag == IGNORED_COMPLETION)
        return NULL;
    const Slot *slot = &loop->slots.items[(uint32_t)tag];
    return slot->generation == tag >> 32 ? slot->watch : NULL;
}

static void complete(Loop *loop, uint64_t tag, int result) {
    Watch *watch = watch_by_tag(loop, tag);
    if (!watch)
        return;
    watch->armed = false;
    watch->ready(watch->userdata, result < 0 ? POLLERR : (unsigned)result);
    if ((watch = watch_by_tag(loop, tag)))
        arm(watch);
}

int loop_wait(Loop *loop, bool may_sleep) {
    int r = submit_and_wait(loop, may_sleep);
    return r < 0 && r != -ETIME && r != -EINTR && r != -EBUSY && r != -EAGAIN ? r : 0;
}

void loop_dispatch(Loop *loop) {
    struct io_uring_cqe *cqe;
    for (unsigned n = io_uring_cq_ready(&loop->ring);
         n > 0 && io_uring_peek_cqe(&loop->ring, &cqe) == 0; n--) {
        uint64_t tag = io_uring_cqe_get_data64(cqe);
        int result = cqe->res;
        io_uring_cqe_seen(&loop->ring, cqe);
        complete(loop, tag, result);
    }

    /* Bounded, so that a timer which restarts itself at once cannot hold the loop. */
    usec_t now = clock_now(CLOCK_MONOTONIC);
    Timer *timer;
    for (size_t n = loop->timers.nodes.n;
         n > 0 && (timer = first_timer(loop)) && timer->deadline <= now; n--) {
        timer_stop(timer);
        timer->due(timer->userdata);
    }
}

int loop_turn(Loop *loop, bool may_sleep) {
    int r = loop_wait(loop, may_sleep);
    if (r >= 0)
        loop_dispatch(loop);
    return r;
}
