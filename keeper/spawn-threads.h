/* The keeper's threads. All run the same loop, and hold one lock except while they wait.
 *
 * A thread that vforks is away until its child's exec, so another must be there meanwhile. Threads
 * never end: a task that has asked for a signal at its parent's death would get it. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

typedef struct SpawnThreads {
    pthread_mutex_t lock;
    void (*turn)(void *userdata); /* called again and again, with the lock */
    void *userdata;
    unsigned n_threads, n_away;
    bool dismissed;
} SpawnThreads;

/* Works until SIGTERM or spawn_threads_dismiss(). It returns with the lock, so no thread does
 * anything more before the process ends; `threads` must last until then. */
int spawn_threads_run(SpawnThreads *threads, void (*turn)(void *userdata), void *userdata);
void spawn_threads_dismiss(SpawnThreads *threads);

/* Gives up the lock for what may take any time. False, with the lock still held, if no thread would
 * be left. */
bool spawn_threads_leave(SpawnThreads *threads);
void spawn_threads_return(SpawnThreads *threads);
