/* The keeper's threads. All run the same loop, and hold one lock except while they wait.
 *
 * A thread that vforks is away until its child's exec, so another must be there meanwhile. Threads
 * never end: a task that has asked for a signal at its parent's death would get it. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

typedef struct Crew {
    pthread_mutex_t lock;
    void (*turn)(void *userdata); /* called again and again, with the lock */
    void *userdata;
    unsigned n_threads, n_away;
    bool dismissed;
} Crew;

/* Works until SIGTERM or crew_dismiss(). It returns with the lock, so no thread does anything more
 * before the process ends; `crew` must last until then. */
int crew_run(Crew *crew, void (*turn)(void *userdata), void *userdata);
void crew_dismiss(Crew *crew);

/* Gives up the lock for what may take any time. False, with the lock still held, if no thread would
 * be left. */
bool crew_leave(Crew *crew);
void crew_return(Crew *crew);
