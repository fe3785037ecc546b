#include "daemon/loop/workers.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "base/list.h"

#define STACK_SIZE ((size_t)512 * 1024)
#define RETRY_AFTER (100 * USEC_PER_MSEC)

/* The work of one user, or the daemon's own. It exists while some of that is queued or runs. */
typedef struct UserWork {
    uid_t uid;
    Link queued;
    unsigned n_running;
    Link link;
} UserWork;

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
    Link users; /* of UserWork, the next to be served first */
    Link finished;
    unsigned n_running;
    bool closing;
};

/* A user takes another thread only while they have fewer than are free. So one gets half of the
 * threads at most, the next half of the rest, and whoever has none gets any that is free. */
static UserWork *next_user(const Workers *workers) {
    unsigned n_free = workers->max_threads - workers->n_running;
    LIST_FOREACH (user, &workers->users, UserWork, link)
        if (!list_is_empty(&user->queued) &&
            (user->uid == WORK_OF_NOBODY || user->n_running < n_free || workers->closing))
            return user;
    return NULL;
}

static UserWork *user_work(Workers *workers, uid_t uid) {
    LIST_FOREACH (user, &workers->users, UserWork, link)
        if (user->uid == uid)
            return user;
    UserWork *user = xnew(UserWork);
    user->uid = uid;
    list_init(&user->queued);
    list_append(&workers->users, &user->link);
    return user;
}

/* Call with the lock held, which it gives up meanwhile. */
static void run_next(Workers *workers, UserWork *user) {
    WorkItem *job = LIST_POP(&user->queued, WorkItem, link);
    user->n_running++;
    workers->n_running++;
    list_remove(&user->link);
    list_append(&workers->users, &user->link);
    if (next_user(workers))
        pthread_cond_signal(&workers->wake);

    pthread_mutex_unlock(&workers->lock);
    job->work(job->userdata);
    pthread_mutex_lock(&workers->lock);

    list_append(&workers->finished, &job->link);
    workers->n_running--;
    user->n_running--;
    list_remove(&user->link);
    if (user->n_running > 0 || !list_is_empty(&user->queued))
        list_append(&workers->users, &user->link);
    else
        free(user);
}

static void *thread_main(void *userdata) {
    Workers *workers = userdata;
    pthread_mutex_lock(&workers->lock);
    for (UserWork *user; (user = next_user(workers)) || !workers->closing;) {
        if (!user) {
            pthread_cond_wait(&workers->wake, &workers->lock);
            continue;
        }
        run_next(workers, user);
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
    list_init(&workers->users);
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
    workers_run_for(workers, WORK_OF_NOBODY, work, done, userdata);
}

void workers_run_for(Workers *workers, uid_t uid, void (*work)(void *userdata),
                     void (*done)(void *userdata), void *userdata) {
    WorkItem *job = xnew(WorkItem);
    *job = (WorkItem){.work = work, .done = done, .userdata = userdata};
    workers->n_jobs++;

    pthread_mutex_lock(&workers->lock);
    list_append(&user_work(workers, uid)->queued, &job->link);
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
