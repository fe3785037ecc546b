/* One read of the archive runs at a time, in one transaction, and while it runs no batch leaves
 * memory. So when it ends, each task is either in memory or in what was read, and if in both, then
 * memory is right. Archival and checkpoints take their turns between reads. */
#include "daemon/history/history.h"

#include <malloc.h>

#include "daemon/core/output.h"
#include "daemon/history/job.h"
#include "daemon/loop/workers.h"

/* Memory is given back this long after the last archival or read, and in a fiftieth of the loop's
 * time at most. */
#define TRIM_DELAY (100 * USEC_PER_MSEC)
#define PAUSE_PER_TRIM 50

struct History {
    Loop *loop;
    Core *core;
    Store *store;
    Workers *thread;
    bool closed;

    Link yielded, unread; /* of HistoryJob */
    uint64_t n_turns, n_reads;
    uint64_t own_read;   /* like Owner.history_read, for the jobs without a client */
    unsigned n_delaying; /* jobs with `delays_archival` */

    /* The read under way, which the thread has to itself. */
    HistoryJob *reading;
    Database *db;
    Copies copies;
    Ids gone;
    int result;

    Timer wake, trim;
    usec_t next_trim;
    size_t n_batches; /* in memory, after the last turn */
};

int history_new(Loop *loop, Core *core, Store *store, History **ret, Error *error) {
    _cleanup_free_ History *history = xnew(History);
    *history = (History){.loop = loop, .core = core, .store = store};
    list_init(&history->yielded);
    list_init(&history->unread);
    int r = workers_new(loop, 1, &history->thread, error);
    if (r < 0)
        return r;
    history->copies.template = core_new(&core->machine, &(Policy){0}, core->now);
    *ret = TAKE_PTR(history);
    return 0;
}

static int fail_as_closed(const HistoryJob *job) {
    return error_set(job->completion.error, ERROR_STOPPED, "the scheduler was stopped");
}

/* Queues a job that goes on, and returns true; or else frees it. */
static bool queue_or_free(HistoryJob *job, int r) {
    History *history = job->history;
    if (r == JOB_YIELD || r == JOB_READ)
        list_append(r == JOB_READ ? &history->unread : &history->yielded, &job->link);
    if (r > 0)
        return true;
    history->n_delaying -= job->delays_archival;
    if (job->ops->clear)
        job->ops->clear(job);
    free(job);
    return false;
}

int history_job_begin(History *history, HistoryJob *job) {
    job->history = history;
    job->core = history->core;
    history->n_delaying += job->delays_archival;
    int r = history->closed ? fail_as_closed(job) : job->ops->step(job, NULL);
    return queue_or_free(job, r) ? HISTORY_PENDING : r;
}

void history_job_proceed(HistoryJob *job, int r) {
    const Completion completion = job->completion;
    if (!queue_or_free(job, r))
        completion.done(completion.userdata, r);
}

static int finish_now(_unused_ HistoryJob *job, _unused_ Copies *copies) {
    return JOB_DONE;
}

static int finish_next_turn(HistoryJob *job, _unused_ Copies *copies) {
    static const HistoryJobOps ops = {.step = finish_now};
    job->ops = &ops;
    return JOB_YIELD;
}

int history_yield(History *history, Completion completion) {
    static const HistoryJobOps ops = {.step = finish_next_turn};
    HistoryJob *job = xnew(HistoryJob);
    *job = (HistoryJob){.ops = &ops, .completion = completion};
    return history_job_begin(history, job);
}

static void trim(void *userdata) {
    History *history = userdata;
    if (history->reading)
        return;
    usec_t began = clock_now(CLOCK_MONOTONIC);
    copies_drop_spare(&history->copies);
    core_shrink(history->core);
    malloc_trim(0);
    history->next_trim = began + (clock_now(CLOCK_MONOTONIC) - began) * PAUSE_PER_TRIM;
}

static void trim_later(History *history) {
    timer_start(&history->trim, history->loop,
                MAX(history->core->now.monotonic + TRIM_DELAY, history->next_trim), trim, history);
}

static void read_on_thread(void *userdata) {
    History *history = userdata;
    database_begin(history->db);
    int r = history->reading->ops->read(history->reading, &history->copies, history->db);
    history->result = database_commit(history->db) ?: r;
}

static void read_done(void *userdata) {
    History *history = userdata;
    HistoryJob *job = TAKE_PTR(history->reading);
    core_set_archive_is_being_read(history->core, false);
    store_end_read(history->store);

    job->gone = &history->gone;
    int r = history->closed ? fail_as_closed(job)
            : history->result < 0
                ? store_read_error(history->store, history->result, job->completion.error)
                : job->ops->step(job, &history->copies);
    copies_clear(&history->copies);
    ids_clear(&history->gone);
    trim_later(history);
    history_job_proceed(job, r);
}

static uint64_t *last_read(History *history, const HistoryJob *job) {
    return job->completion.client ? &job->completion.client->history_read : &history->own_read;
}

/* The first job of the client whose last read was longest ago. */
static HistoryJob *take_next_reader(History *history) {
    HistoryJob *next = LIST_FIRST(&history->unread, HistoryJob, link);
    LIST_FOREACH (job, &history->unread, HistoryJob, link)
        if (*last_read(history, job) < *last_read(history, next))
            next = job;
    list_remove(&next->link);
    *last_read(history, next) = ++history->n_reads;
    return next;
}

static void begin_read(History *history) {
    if (history->reading || list_is_empty(&history->unread) ||
        !(history->db = store_begin_read(history->store)))
        return;
    HistoryJob *job = history->reading = take_next_reader(history);
    core_set_archive_is_being_read(history->core, true);
    ids_add_all(&history->gone, &history->core->dirty.dropped_batches);
    ids_normalize(&history->gone);
    job->db = history->db;
    if (job->ops->prepare)
        job->ops->prepare(job);
    workers_run(history->thread, read_on_thread, read_done, history);
}

/* This timer only wakes the loop, so that history_run() is called again. */
static void on_wake(_unused_ void *userdata) {
}

static bool archive(History *history) {
    Core *core = history->core;
    if (history->n_delaying > 0 || !store_can_archive(history->store, core))
        return false;
    return core_next_archival(core) <= core->now.monotonic && store_archive(history->store, core);
}

bool history_run(History *history) {
    Core *core = history->core;
    bool busy = archive(history);
    if (TAKE(history->n_batches, core->batches.n) > core->batches.n)
        trim_later(history);

    /* A job that yields again must be left for the next turn. */
    Link jobs;
    list_init(&jobs);
    history->n_turns++;
    LIST_FOREACH (job, &history->yielded, HistoryJob, link) {
        Owner *client = job->completion.client;
        if (client && TAKE(client->history_step, history->n_turns) == history->n_turns)
            continue;
        list_remove(&job->link);
        list_append(&jobs, &job->link);
    }
    busy |= !list_is_empty(&jobs);
    LIST_DRAIN (job, &jobs, HistoryJob, link)
        history_job_proceed(job, job->ops->step(job, NULL));
    begin_read(history);
    return busy;
}

/* Whatever keeps it from reading or archiving brings another turn when it ends. */
void history_arm(History *history) {
    bool can_read = !history->reading && store_can_read(history->store);
    bool has_step =
        !list_is_empty(&history->yielded) || (can_read && !list_is_empty(&history->unread));
    bool can_archive = history->n_delaying == 0 && store_can_archive(history->store, history->core);
    timer_start(&history->wake, history->loop,
                has_step      ? 0
                : can_archive ? core_next_archival(history->core)
                              : USEC_INFINITY,
                on_wake, NULL);
}

void history_close(History *history) {
    if (!history || TAKE(history->closed, true))
        return;
    workers_free(history->thread);
    LIST_DRAIN (job, &history->unread, HistoryJob, link)
        history_job_proceed(job, fail_as_closed(job));
    LIST_DRAIN (job, &history->yielded, HistoryJob, link)
        history_job_proceed(job, fail_as_closed(job));
    timer_stop(&history->wake);
    timer_stop(&history->trim);
}

void history_free(History *history) {
    if (!history)
        return;
    history_close(history);
    copies_drop_spare(&history->copies);
    core_free(history->copies.template);
    free(history);
}
