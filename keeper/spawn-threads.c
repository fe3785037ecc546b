#include "keeper/spawn-threads.h"

#include <malloc.h>
#include <signal.h>

#include "base/macro.h"

#define MOST_THREADS 16
#define STACK_SIZE ((size_t)256 * 1024)

static void *work(void *userdata) {
    Crew *crew = userdata;
    pthread_mutex_lock(&crew->lock);
    while (!crew->dismissed)
        crew->turn(crew->userdata);
    pthread_mutex_unlock(&crew->lock);
    for (;;)
        pause();
    return NULL;
}

static int hire(Crew *crew) {
    if (crew->n_threads == MOST_THREADS)
        return -EAGAIN;
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int r = -pthread_create(&thread, &attributes, work, crew);
    pthread_attr_destroy(&attributes);
    crew->n_threads += r == 0;
    return r;
}

int crew_run(Crew *crew, void (*turn)(void *userdata), void *userdata) {
    *crew = (Crew){.lock = PTHREAD_MUTEX_INITIALIZER, .turn = turn, .userdata = userdata};
    mallopt(M_ARENA_MAX, 1); /* each would add to what a fork copies */

    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &set, NULL);

    pthread_mutex_lock(&crew->lock);
    int r = hire(crew);
    if (r < 0)
        return r;
    pthread_mutex_unlock(&crew->lock);
    TEMP_FAILURE_RETRY(sigwaitinfo(&set, NULL));
    pthread_mutex_lock(&crew->lock);
    return 0;
}

void crew_dismiss(Crew *crew) {
    crew->dismissed = true;
    kill(getpid(), SIGTERM);
}

bool crew_leave(Crew *crew) {
    if (crew->n_away + 1 == crew->n_threads && hire(crew) < 0)
        return false;
    crew->n_away++;
    pthread_mutex_unlock(&crew->lock);
    return true;
}

void crew_return(Crew *crew) {
    pthread_mutex_lock(&crew->lock);
    crew->n_away--;
}
