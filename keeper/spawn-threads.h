/* The keeper's threads. All run the same loop, and hold one lock except while they wait.
 *
 * They exist for vfork, which spares copying the keeper's memory for each task. A thread that
 * vforks is blocked until its child's exec, so another must serve meanwhile. Threads never end:
 * a task that has asked for a signal at its parent's death would get it. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <sys/epoll.h>

typedef struct SpawnThreads {
    pthread_mutex_t lock;
    void (*turn)(void *userdata); /* called again and again, with the lock */
    void *userdata;
    unsigned n_threads, n_away;
    bool stopping;
} SpawnThreads;

/* Works until SIGTERM or spawn_threads_stop(). It returns with the lock, so no thread does
 * anything more before the process ends; `threads` must last until then. */
int spawn_threads_run(SpawnThreads *threads, void (*turn)(void *userdata), void *userdata);
void spawn_threads_stop(SpawnThreads *threads);

/* epoll_wait(), without the lock. */
int spawn_threads_poll(SpawnThreads *threads, int epoll_fd, struct epoll_event *events,
                       int n_events, int timeout_msec);

/* Gives up the lock for a call that may block for any time. Returns false, with the lock still
 * held, if no other thread would be left to serve. */
bool spawn_threads_leave(SpawnThreads *threads);
void spawn_threads_return(SpawnThreads *threads);
