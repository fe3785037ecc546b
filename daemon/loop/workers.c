#include "daemon/loop/workers.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "base/list.h"

#define STACK_SIZE ((size_t)512 * 1024)
#define RETRY_AFTER (100 * USEC_PER_MSEC)

typedef struct WorkItem {
    void (*work)(void *userdata);
    void (*done)(void *userdata);
    void *userdata;
    Link link;
} WorkItem;

struct Workers {
    Watch watch; /* an eventfd: jobs have finished */
    Timer retry; /* runs when no thread could be created */
    VECTOR(pthread_t) threads;
    unsigned max_threads;
    size_t n_jobs; /* jobs whose `done` has not been called yet */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t wake;
    Link queued, finished;
    bool closing;
};

static void *thread_main(void *userdata) {
    Workers *workers = userdata;
    pthread_mutex_lock(&workers->lock);
    while (!workers->closing || !list_is_empty(&workers->queued)) {
        WorkItem *job = LIST_POP(&workers->queued, WorkItem, link);
        if (!job) {
            pthread_cond_wait(&workers->wake, &workers->lock);
            continue;
        }
        pthread_mutex_unlock(&workers->lock);
        job->work(job->userdata);
        pthread_mutex_lock(&workers->lock);
        list_append(&workers->finished, &job->link);
        pthread_mutex_unlock(&workers->lock);

        eventfd_write(workers->watch.fd, 1);
        pthread_mutex_lock(&workers->lock);
    }
    pthread_mutex_unlock(&workers->lock);
    return NULL;
}

static void collect(void *userdata, _unused_ unsigned revents) {
    Workers *workers = userdata;
    eventfd_t count;
    eventfd_read(workers->watch.fd, &count);

    for (;;) {
        pthread_mutex_lock(&workers->lock);
        _cleanup_free_ WorkItem *job = LIST_POP(&workers->finished, WorkItem, link);
        pthread_mutex_unlock(&workers->lock);
        if (!job)
            return;
        workers->n_jobs--;
        job->done(job->userdata);
    }
}

int workers_new(Loop *loop, unsigned max_threads, Workers **ret, Error *error) {
    int fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (fd < 0)
        return error_set_errno(error, errno, "cannot make an eventfd");

    Workers *workers = xnew(Workers);
    workers->max_threads = max_threads;
    pthread_mutex_init(&workers->lock, NULL);
    pthread_cond_init(&workers->wake, NULL);
    list_init(&workers->queued);
    list_init(&workers->finished);
    watch_start(&workers->watch, loop, fd, POLLIN, collect, workers);
    *ret = workers;
    return 0;
}

static void add_thread(void *userdata) {
    Workers *workers = userdata;
    if (workers->threads.n >= MIN(workers->n_jobs, workers->max_threads))
        return;

    pthread_t thread;
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    if (pthread_create(&thread, &attributes, thread_main, workers) == 0)
        VECTOR_PUSH(&workers->threads, thread);
    else if (workers->threads.n == 0)
        timer_start(&workers->retry, workers->watch.loop, clock_now(CLOCK_MONOTONIC) + RETRY_AFTER,
                    add_thread, workers);
    pthread_attr_destroy(&attributes);
}

bool workers_are_idle(const Workers *workers) {
    return workers->n_jobs == 0;
}

void workers_run(Workers *workers, void (*work)(void *userdata), void (*done)(void *userdata),
                 void *userdata) {
    WorkItem *job = xnew(WorkItem);
    *job = (WorkItem){.work = work, .done = done, .userdata = userdata};
    workers->n_jobs++;

    pthread_mutex_lock(&workers->lock);
    list_append(&workers->queued, &job->link);
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_signal(&workers->wake);
    if (!workers->closing)
        add_thread(workers);
}

void workers_free(Workers *workers) {
    if (!workers)
        return;

    pthread_mutex_lock(&workers->lock);
    workers->closing = true;
    pthread_mutex_unlock(&workers->lock);
    pthread_cond_broadcast(&workers->wake);
    for (size_t i = 0; i < workers->threads.n; i++)
        pthread_join(workers->threads.items[i], NULL);

    /* A `done` may add work, which now runs here. */
    while (workers->n_jobs > 0) {
        thread_main(workers);
        collect(workers, 0);
    }

    timer_stop(&workers->retry);
    watch_close(&workers->watch);
    free(workers->threads.items);
    free(workers);
}
