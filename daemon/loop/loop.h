/* The event loop: one thread and one poller. Nothing that it calls may block.
 *
 * Watches and timers are embedded in their users' objects. A zeroed one is stopped, and a stopped
 * one may be freed at once, even from its own callback. */
#pragma once

#include <poll.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/heap.h"
#include "daemon/loop/poller.h"

typedef struct Loop Loop;

typedef struct Watch {
    Loop *loop;
    int fd;
    unsigned events;
    void (*ready)(void *userdata, unsigned revents);
    void *userdata;
    uint32_t slot;
    bool armed;
} Watch;

typedef struct Timer {
    Loop *loop;
    usec_t deadline;
    void (*due)(void *userdata);
    void *userdata;
    HeapNode node;
} Timer;

/* It uses io_uring, or epoll if that cannot be had. */
int loop_new(Loop **ret, Error *error);
/* Takes the poller. */
Loop *loop_new_with(Poller *poller);
const char *loop_poller_name(const Loop *loop);
void loop_free(Loop *loop);
DEFINE_CLEANUP(Loop *, loop_free)

/* Waits, if `may_sleep`, for the next event or timer, then calls back all that are ready. */
int loop_turn(Loop *loop, bool may_sleep);
/* The two halves of loop_turn(). */
int loop_wait(Loop *loop, bool may_sleep);
void loop_dispatch(Loop *loop);

/* Level-triggered poll events. The descriptor stays the caller's: stop the watch, then close it. */
void watch_start(Watch *watch, Loop *loop, int fd, unsigned events,
                 void (*ready)(void *userdata, unsigned revents), void *userdata);
/* With no events, nothing is reported, not even a hang-up. */
void watch_set_events(Watch *watch, unsigned events);
void watch_stop(Watch *watch);
/* Stops the watch, if it is started, and closes its descriptor. */
void watch_close(Watch *watch);

static inline bool watch_is_started(const Watch *watch) {
    return watch->loop != NULL;
}

/* Fires once at a CLOCK_MONOTONIC time. Starting it again moves it; USEC_INFINITY stops it. */
void timer_start(Timer *timer, Loop *loop, usec_t deadline, void (*due)(void *userdata),
                 void *userdata);
void timer_stop(Timer *timer);

static inline bool timer_is_started(const Timer *timer) {
    return timer->loop != NULL;
}
