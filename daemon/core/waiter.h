/* A wait for tasks. Whoever waits embeds a Waiter, gets it from core_take_woken() once the wait is
 * over, and ends it with core_wait_end() in any case. The tasks that it names stay in the core
 * until then, even if they are cleaned. It passes over those that are archived. */
#pragma once

#include "daemon/core/hold.h"

typedef enum WaitFor {
    WAIT_END,    /* they have ended */
    WAIT_ANSWER, /* they have ended, or were cancelled softly */
    WAIT_GONE,   /* a cancel has had its effect, or has given up */
    WAIT_STOP,   /* they have been asked to stop */
    WAIT_START,  /* they run, or have ended */
    WAIT_CPUS,   /* the caller holds `cpus` */
} WaitFor;

typedef struct Waiter {
    WaitFor what;
    Ids ids; /* its owner's to clear */
    bool any;
    Attempt *caller; /* that is blocked until it wakes; or NULL */
    uint64_t cpus;

    bool started, awake;
    Hold hold;
    TaskId cursor; /* the first task that it is not done with */
    Link link, caller_link;
} Waiter;

static inline bool waiter_is_done_with(const Waiter *waiter, const Task *task) {
    const Attempt *attempt = task->attempt;
    switch (waiter->what) {
    case WAIT_ANSWER:
        return task->told != DEPENDENCY_PENDING;
    case WAIT_GONE:
        return !attempt || attempt->stop <= STOP_SOFT || attempt->stuck;
    case WAIT_STOP:
        return !attempt || attempt->stop != STOP_NONE;
    case WAIT_START:
        return attempt ? attempt->running : task_has_ended(task);
    default:
        return task_has_ended(task);
    }
}

/* Normalizes the ids. Refuses a wait by a task that could never end. */
int core_wait(Core *core, Waiter *waiter, Error *error);
/* Accepts one that was never started. */
void core_wait_end(Core *core, Waiter *waiter);

void waiter_wake(Core *core, Waiter *waiter);
/* The task has changed. */
void waiters_review(Core *core, Task *task);
/* The attempt has ended, so it is blocked no more. */
void waiters_abandon(Core *core, Attempt *attempt);
