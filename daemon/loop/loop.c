/* A poll's tag names a slot and that slot's generation, never a watch, so an event that arrives
 * after its watch was stopped is dropped. */

#include "daemon/loop/loop.h"

typedef struct Slot {
    Watch *watch;
    uint32_t generation;
} Slot;

struct Loop {
    Poller *poller;
    int n_ready; /* at the last wait */
    VECTOR(Slot) slots;
    VECTOR(uint32_t) free_slots;
    Heap timers;
};

static bool timer_before(const HeapNode *a, const HeapNode *b) {
    return container_of(a, Timer, node)->deadline < container_of(b, Timer, node)->deadline;
}

Loop *loop_new_with(Poller *poller) {
    Loop *loop = xnew(Loop);
    loop->poller = poller;
    loop->timers.before = timer_before;
    return loop;
}

int loop_new(Loop **ret, Error *error) {
    Poller *poller;
    int r = poller_new_io_uring(&poller);
    if (r < 0 && (r = poller_new_epoll(&poller)) < 0)
        return error_set_errno(error, r, "cannot set up io_uring or epoll");
    *ret = loop_new_with(poller);
    return 0;
}

const char *loop_poller_name(const Loop *loop) {
    return loop->poller->ops->name;
}

void loop_free(Loop *loop) {
    if (!loop)
        return;
    loop->poller->ops->free(loop->poller);
    free(loop->slots.items);
    free(loop->free_slots.items);
    heap_clear(&loop->timers);
    free(loop);
}

static Poll poll_of(const Watch *watch) {
    uint64_t generation = watch->loop->slots.items[watch->slot].generation;
    return (Poll){watch->fd, watch->events, generation << 32 | watch->slot};
}

static void arm(Watch *watch) {
    Poller *poller = watch->loop->poller;
    if (watch->events != 0 && !TAKE(watch->armed, true))
        poller->ops->add(poller, poll_of(watch));
}

static void disarm(Watch *watch) {
    Poller *poller = watch->loop->poller;
    if (TAKE(watch->armed, false))
        poller->ops->remove(poller, poll_of(watch));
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

static Watch *watch_by_tag(const Loop *loop, uint64_t tag) {
    const Slot *slot = &loop->slots.items[(uint32_t)tag];
    return slot->generation == tag >> 32 ? slot->watch : NULL;
}

/* A one-shot poll is armed again after its callback, which makes it level-triggered. */
static void complete(Loop *loop, Poll poll) {
    Watch *watch = watch_by_tag(loop, poll.tag);
    if (!watch)
        return;
    watch->armed = !loop->poller->ops->is_one_shot;
    watch->ready(watch->userdata, poll.events);
    if ((watch = watch_by_tag(loop, poll.tag)))
        arm(watch);
}

int loop_wait(Loop *loop, bool may_sleep) {
    const Timer *timer = first_timer(loop);
    usec_t timeout = may_sleep ? USEC_INFINITY : 0;
    if (may_sleep && timer)
        timeout = saturating_sub(timer->deadline, clock_now(CLOCK_MONOTONIC));
    loop->n_ready = loop->poller->ops->wait(loop->poller, timeout);
    return MIN(loop->n_ready, 0);
}

void loop_dispatch(Loop *loop) {
    for (Poll poll; loop->n_ready > 0; loop->n_ready--)
        if (loop->poller->ops->next(loop->poller, &poll))
            complete(loop, poll);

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
