#include "daemon/store/store.h"

#include <semaphore.h>

#include "base/crash.h"
#include "daemon/loop/workers.h"
#include "daemon/store/archive.h"
#include "daemon/store/displaced.h"
#include "daemon/store/journal.h"
#include "daemon/store/save.h"

/* Half of the 100 ms within which a write is promised to be synced. The rest is for the disk. */
#define SYNC_DELAY (50 * USEC_PER_MSEC)
#define RETRY_DELAY (250 * USEC_PER_MSEC)
/* Nothing can be written during a checkpoint, so they are kept rare, unless the disk is too full
 * for the log to grow. */
#define CHECKPOINT_FRAMES 4096
#define CHECKPOINT_FRAMES_WHEN_FULL 64
/* The files shrink only in a checkpoint. So once deletions pause, there is one if it frees enough.
 */
#define SHRINK_DELAY (50 * USEC_PER_MSEC)
#define LEAST_SHRINKAGE (256 << 10)

/* Only the sync thread may touch this between start_job() and job_done(). */
typedef struct SyncJob {
    bool checkpoint; /* also run a checkpoint, for which the thread uses the database */
    bool truncate;
    uint64_t written;
    Mark mark;
    int sync_result, checkpoint_result;
} SyncJob;

struct Store {
    Loop *loop;
    Workers *thread;
    StoreFiles files;
    uint64_t written, synced, awaited;
    Timer sync_timer, retry_timer;
    Error failure;  /* of the last write, if it failed */
    int sync_error; /* permanent, as the kernel may have dropped the unsynced pages */

    SyncJob job;
    bool busy;
    bool lent; /* the thread has the database, for a checkpoint */
    sem_t returned;
    bool wants_checkpoint, wants_truncation;
    Timer shrink_timer;
    bool is_being_read;     /* a checkpoint must wait, as it could not start the log afresh */
    Extras extras;          /* changes to extras, in order, for the next write */
    unsigned n_frames_kept; /* in the log after the last checkpoint, which may have failed */
};

static void start_job(Store *store);

static void job_work(void *userdata) {
    Store *store = userdata;
    SyncJob *job = &store->job;
    crash_point("store-before-sync");
    job->sync_result = journal_sync(store->files.log_fd, store->files.mark_fd, job->mark);
    crash_point("store-after-sync");
    if (!job->checkpoint)
        return;
    if (job->sync_result >= 0)
        job->checkpoint_result = database_checkpoint(&store->files.db, job->truncate);
    sem_post(&store->returned);
}

void store_settle(Store *store) {
    if (!store->lent)
        return;
    while (sem_wait(&store->returned) < 0) {
    }
    store->lent = false;
    store->n_frames_kept = store->files.db.n_frames;
    store_files_note_checkpoint(&store->files, store->job.checkpoint_result);
    if (store->job.checkpoint_result == -ENOSPC)
        store->wants_checkpoint = reserved_space_release(&store->files.reserved_space);
    else
        reserved_space_has_room(&store->files.reserved_space, 0);
}

static void job_done(void *userdata) {
    Store *store = userdata;
    store_settle(store);
    store->busy = false;
    if (store->job.sync_result < 0)
        store->sync_error = store->job.sync_result;
    else
        store->synced = store->job.written;
    start_job(store);
}

static void start_job(Store *store) {
    bool checkpoint = store->wants_checkpoint && !store->is_being_read;
    if (store->busy || !store->thread || store->files.overwritten || store->sync_error < 0 ||
        (store->awaited <= store->synced && !checkpoint))
        return;

    const Database *db = &store->files.db;
    store->job = (SyncJob){.checkpoint = checkpoint,
                           .truncate = checkpoint && TAKE(store->wants_truncation, false),
                           .written = store->written,
                           .mark = {db->generation, db->n_frames}};
    store->lent = checkpoint;
    store->wants_checkpoint &= !checkpoint;
    store->busy = true;
    timer_stop(&store->sync_timer);
    workers_run(store->thread, job_work, job_done, store);
}

void store_sync(Store *store) {
    store->awaited = store->written;
    start_job(store);
}

static void sync_due(void *userdata) {
    store_sync(userdata);
}

/* On a full disk the log keeps its room, so that exits can still be written. */
static void shrink_due(void *userdata) {
    Store *store = userdata;
    uint64_t taken =
        (uint64_t)store->files.file.st_size + (uint64_t)store->files.db.n_frames * 4096;
    if (!store->lent && database_size(&store->files.db) + LEAST_SHRINKAGE > taken)
        return;
    store->wants_checkpoint = true;
    store->wants_truncation = store->files.reserved_space.held;
    start_job(store);
}

/* This timer only wakes the loop, so that store_write() is called again. */
static void retry_due(_unused_ void *userdata) {
}

int store_open(Loop *loop, const char *folder, Core *core, Store **ret, Error *error) {
    Store *store = xnew(Store);
    store->loop = loop;
    sem_init(&store->returned, 0, 0);
    int r = store_files_open(&store->files, folder, core, error);
    if (r >= 0)
        r = workers_new(loop, 1, &store->thread, error);
    if (r < 0) {
        store_free(store);
        return r;
    }
    *ret = store;
    return 0;
}

void store_free(Store *store) {
    if (!store)
        return;
    workers_free(TAKE_PTR(store->thread));
    /* Closing makes a checkpoint, but that fails on a full disk. */
    if (store->synced < store->written)
        fdatasync(store->files.log_fd);
    timer_stop(&store->sync_timer);
    timer_stop(&store->retry_timer);
    timer_stop(&store->shrink_timer);
    store_files_close(&store->files);
    extras_clear(&store->extras);
    sem_destroy(&store->returned);
    free(store);
}

bool store_is_in_place(Store *store) {
    return store_files_are_in_place(&store->files, store->lent);
}

bool store_is_deleted(const Store *store) {
    struct stat status;
    return fstat(store->files.path_fd, &status) == 0 && status.st_nlink == 0;
}

bool store_has_log(const Store *store) {
    return store_files_have_log(&store->files);
}

void store_disown(Store *store) {
    workers_free(TAKE_PTR(store->thread));
    store_files_disown(&store->files);
}

static void note_written(Store *store) {
    store->written++;
    store->failure.kind = ERROR_NONE;
    timer_stop(&store->retry_timer);
    if (!timer_is_started(&store->sync_timer))
        timer_start(&store->sync_timer, store->loop, clock_now(CLOCK_MONOTONIC) + SYNC_DELAY,
                    sync_due, store);

    unsigned most =
        store->files.reserved_space.held ? CHECKPOINT_FRAMES : CHECKPOINT_FRAMES_WHEN_FULL;
    store->wants_checkpoint |= store->files.db.n_frames >= store->n_frames_kept + most;
}

static void note_failure(Store *store, int r) {
    error_format(&store->failure, r == -ENOSPC ? ERROR_NO_SPACE : ERROR_FAILED, 0,
                 "cannot write to the store %s: %s%s", store->files.path, store->files.db.cause,
                 r == -ENOSPC ? "\nmake room on its disk; the scheduler then goes on by itself"
                              : "");
    if (timer_is_started(&store->retry_timer))
        return;
    timer_start(&store->retry_timer, store->loop, clock_now(CLOCK_MONOTONIC) + RETRY_DELAY,
                retry_due, store);
    /* After a checkpoint the log is written from its start, over room that it already has. */
    store->wants_checkpoint |= r == -ENOSPC && store->files.db.n_frames > 1;
}

static int report_failure(const Store *store, Error *error) {
    return error_set(error, store->failure.kind, "%s", store->failure.message);
}

int store_write(Store *store, Core *core, Error *error) {
    if (store->sync_error < 0) {
        error_format(error, ERROR_FAILED, -store->sync_error, "cannot sync the store's log %s",
                     store->files.log_path);
        return -ENOTRECOVERABLE;
    }
    if (!core_is_dirty(core) && store->extras.n == 0)
        return 0;
    if (store->lent)
        return -EAGAIN;

    if (core->dirty.dropped_batches.n > 0)
        timer_start(&store->shrink_timer, store->loop, clock_now(CLOCK_MONOTONIC) + SHRINK_DELAY,
                    shrink_due, store);
    crash_point("store-before-write");
    int r = database_save_with(&store->files.db, core, &store->extras);
    if (r == -ENOSPC && reserved_space_release(&store->files.reserved_space))
        r = database_save_with(&store->files.db, core, &store->extras);
    crash_point("store-after-write");

    if (r < 0)
        note_failure(store, r);
    else
        note_written(store);
    start_job(store);
    return r < 0 ? report_failure(store, error) : 0;
}

bool store_can_archive(const Store *store, const Core *core) {
    return !store->lent && !store->is_being_read && !store_is_failing(store) &&
           store->sync_error == 0 && !core_is_dirty(core);
}

bool store_archive(Store *store, Core *core) {
    assert(store_can_archive(store, core));
    /* Nothing is lost by a failure, so it is left to the next real write to report one. */
    if (database_archive(&store->files.db, core) <= 0)
        return false;
    note_written(store);
    start_job(store);
    return true;
}

bool store_can_read(const Store *store) {
    return !store->lent && !store->wants_checkpoint;
}

Database *store_begin_read(Store *store) {
    if (!store_can_read(store))
        return NULL;
    store->is_being_read = true;
    return &store->files.reader;
}

void store_end_read(Store *store) {
    store->is_being_read = false;
    start_job(store);
}

int store_read_error(const Store *store, int r, Error *error) {
    const StoreFiles *files = &store->files;
    if (r != -EBADMSG)
        return error_set(error, ERROR_FAILED, "cannot read ended tasks from the store %s: %s",
                         files->path, files->reader.cause);
    return error_set(
        error, ERROR_FAILED,
        "the store %s is damaged where it keeps ended tasks: %s\n"
        "other tasks are not affected; stop the scheduler and restore it from a backup",
        files->path, files->reader.cause);
}

bool store_has_extras_to_write(const Store *store) {
    return store->extras.n > 0;
}

bool store_is_failing(const Store *store) {
    return store->failure.kind != ERROR_NONE;
}

Extras store_take_extras(Store *store) {
    return TAKE(store->files.db.extras, (Extras){0});
}

void store_put_extra(Store *store, uint64_t number, const Dict *dict) {
    extras_add(&store->extras, number, dict);
}

uint64_t store_reserve_spent(const Store *store) {
    return store->files.reserved_space.held ? 0 : RESERVED_SPACE_SIZE;
}

uint64_t store_written(const Store *store) {
    return store->written;
}

uint64_t store_synced(const Store *store) {
    return store->synced;
}

int store_check_room(Store *store, size_t size, Error *error) {
    if (store_is_failing(store))
        return report_failure(store, error);
    /* The data is written twice: to the log, and from there to the database file. */
    if (reserved_space_has_room(&store->files.reserved_space, saturating_add(size, size)))
        return 0;
    return error_set(error, ERROR_NO_SPACE,
                     "no new task is taken, as the disk of the store %s is full\n"
                     "make room there, for example with: cgsched clean",
                     store->files.path);
}
