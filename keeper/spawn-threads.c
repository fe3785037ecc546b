#include "keeper/spawn-threads.h"

#include <malloc.h>
#include <signal.h>

#include "base/macro.h"

#define MOST_THREADS 16
#define STACK_SIZE ((size_t)256 * 1024)

static void *work(void *userdata) {
    SpawnThreads *threads = userdata;
    pthread_mutex_lock(&threads->lock);
    while (!threads->stopping)
        threads->turn(threads->userdata);
    pthread_mutex_unlock(&threads->lock);
    for (;;)
        pause();
    return NULL;
}

static int add_thread(SpawnThreads *threads) {
    if (threads->n_threads == MOST_THREADS)
        return -EAGAIN;
    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    int r = -pthread_create(&thread, &attributes, work, threads);
    pthread_attr_destroy(&attributes);
    threads->n_threads += r == 0;
    return r;
}

int spawn_threads_run(SpawnThreads *threads, void (*turn)(void *userdata), void *userdata) {
    *threads =
        (SpawnThreads){.lock = PTHREAD_MUTEX_INITIALIZER, .turn = turn, .userdata = userdata};
    mallopt(M_ARENA_MAX, 1); /* each would add to what a fork copies */

    sigset_t set;
    sigemptyset(&set);
    sigaddset(&set, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &set, NULL);

    pthread_mutex_lock(&threads->lock);
    int r = add_thread(threads);
    if (r < 0)
        return r;
    pthread_mutex_unlock(&threads->lock);
    TEMP_FAILURE_RETRY(sigwaitinfo(&set, NULL));
    pthread_mutex_lock(&threads->lock);
    return 0;
}

void spawn_threads_stop(SpawnThreads *threads) {
    threads->stopping = true;
    kill(getpid(), SIGTERM);
}

int spawn_threads_poll(SpawnThreads *threads, int epoll_fd, struct epoll_event *events,
                       int n_events, int timeout_msec) {
    pthread_mutex_unlock(&threads->lock);
    int n = epoll_wait(epoll_fd, events, n_events, timeout_msec);
    pthread_mutex_lock(&threads->lock);
    return n;
}

bool spawn_threads_leave(SpawnThreads *threads) {
    if (threads->n_away + 1 == threads->n_threads && add_thread(threads) < 0)
        return false;
    threads->n_away++;
    pthread_mutex_unlock(&threads->lock);
    return true;
}

void spawn_threads_return(SpawnThreads *threads) {
    pthread_mutex_lock(&threads->lock);
    threads->n_away--;
}
