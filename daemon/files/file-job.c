#include "daemon/files/file-job.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/log.h"
#include "daemon/core/output.h"
#include "daemon/files/file-job-private.h"
#include "daemon/loop/fd-reserve.h"

#define FIRST_RETRY (10 * USEC_PER_MSEC)
#define LONGEST_RETRY USEC_PER_SEC

/* ENOSPC does not say whether blocks or inodes ran out, so ask the file system. */
static DiskFault find_fault(const FileJob *job) {
    if (job->r != -ENOSPC)
        return disk_fault_of(job->r);
    _cleanup_close_ int fd = open(job->user_folder.root, O_PATH | O_CLOEXEC);
    return disk_count_room(fd, job->user_folder.uid, DISK_MARGIN) ?: DISK_FULL;
}

static void on_thread(void *userdata) {
    FileJob *job = userdata;
    user_folder_obey_quotas(&job->user_folder);
    job->error.kind = ERROR_NONE;
    job->fault = DISK_FINE;
    job->r = atomic_load(&job->interrupted)
                 ? error_set_errno(&job->error, ECANCELED, "cannot finish with its files")
                 : job->work(job);
    if (job->fault == DISK_FINE)
        job->fault = find_fault(job);
}

static void on_loop(void *userdata);
static int take_draft(FileJob *job);

/* Logs one line when the first job begins to wait for the disk, and one when the last stops. */
static void set_stalled(FileJob *job, bool stalled) {
    Data *data = job->data;
    if (stalled)
        snprintf(data->obstacle, sizeof(data->obstacle), "the disk of %s %s: %s", data->root,
                 disk_fault_text(job->fault), disk_fault_remedy(job->fault));
    if (TAKE(job->stalled, stalled) == stalled)
        return;
    if (stalled && data->n_stalled++ == 0)
        log_warning("tasks wait, as %s", data->obstacle);
    else if (!stalled && --data->n_stalled == 0)
        log_info("no task waits for the disk of %s any more", data->root);
}

static void try_again(void *userdata) {
    FileJob *job = userdata;
    timer_stop(&job->retry);
    list_remove(&job->link);
    workers_run_for(job->workers, work_user(&job->user_folder), on_thread, on_loop, job);
}

/* Returns whether the job will be tried again. */
static bool arrange_retry(FileJob *job) {
    Data *data = job->data;
    bool wanted = !atomic_load(&job->interrupted) && !atomic_load(&data->closing);
    bool stalled = wanted && job->waits_for_room && job->fault != DISK_FINE;
    set_stalled(job, stalled);
    if (!stalled && !(wanted && is_passing_shortage(job->r)))
        return false;

    job->retry_delay = MIN(MAX(2 * job->retry_delay, FIRST_RETRY), LONGEST_RETRY);
    list_append(&data->retrying, &job->link);
    timer_start(&job->retry, data->config.loop, clock_now(CLOCK_MONOTONIC) + job->retry_delay,
                try_again, job);
    return true;
}

void file_jobs_cancel_retries(Data *data) {
    LIST_DRAIN (job, &data->retrying, FileJob, link) {
        atomic_store(&job->interrupted, true);
        try_again(job);
    }
}

static void on_loop(void *userdata) {
    FileJob *job = userdata;
    if (arrange_retry(job))
        return;

    Data *data = job->data;
    const Sealed *sealed = &job->sealed;
    uid_t uid = job->user_folder.uid;
    if (job->r > 0 && job->work != take_draft)
        disk_quota_note_copy(data, job->owner, sealed->size);
    debit_clear(&job->reserved);
    if (job->finish)
        job->finish(job);

    const Result result = {
        .size = sealed->size, .checksum = sealed->checksum, .stamp = sealed->stamp};
    if (job->done)
        job->done(job->userdata, MIN(job->r, 0), job->r > 0 ? &result : NULL, &job->error);
    if (job->discard && job->r > 0)
        core_add_unused_result(data->core, sealed->key.id, uid, sealed->key.attempt);

    safe_close(job->fd);
    buffer_clear(&job->bytes);
    free(job);
}

FileJob *file_job_new(Data *data, const Attempt *attempt, FileJobDone done, void *userdata) {
    FileJob *job = xnew(FileJob);
    job->data = data;
    job->owner = task_batch(attempt->task)->owner;
    job->user_folder = data_user_folder(data, task_batch(attempt->task));
    job->sealed.key = (FileKey){attempt->id, attempt->number};
    job->sealed.no_sync = attempt->task->spec->no_sync;
    job->done = done;
    job->userdata = userdata;
    job->fd = -1;
    job->check.margin = data->margin;
    return job;
}

FileJob *file_job_run(FileJob *job, Workers *workers, int (*work)(FileJob *job)) {
    job->workers = workers;
    job->work = work;
    workers_run_for(workers, work_user(&job->user_folder), on_thread, on_loop, job);
    return job;
}

void file_job_interrupt(FileJob *job) {
    if (!job)
        return;
    atomic_store(&job->interrupted, true);
    if (timer_is_started(&job->retry))
        try_again(job);
}

void file_job_forget(FileJob *job, bool discard) {
    if (!job)
        return;
    file_job_interrupt(job);
    job->done = NULL;
    job->discard = discard;
}

static int take_draft(FileJob *job) {
    int r = output_seal(&job->user_folder, &job->sealed, &job->check, job->resume_since,
                        &job->interrupted, &job->error);
    if (r >= 0 || is_passing_shortage(r) || disk_fault_of(r) != DISK_FINE ||
        atomic_load(&job->interrupted))
        return r;

    _cleanup_free_ char *aside = draft_set_aside(&job->user_folder, job->sealed.key);
    const Error cause = job->error;
    if (aside)
        error_format(&job->error, cause.kind, 0, "%s; it is now at %s", cause.message, aside);
    return r;
}

FileJob *file_job_seal_draft(Data *data, const Attempt *attempt, bool resume, FileJobDone done,
                             void *userdata) {
    const Batch *batch = task_batch(attempt->task);
    const UserFolder user_folder = data_user_folder(data, batch);
    bool has_one_clock =
        data->is_local && attempt->executor_kind == EXECUTOR_LOCAL && attempt->running;
    const OutputCheck check = {
        .started_at = has_one_clock ? attempt->started.realtime : 0,
        .has_moved = resume && attempt->started.realtime < data->moved_at,
        .margin = data->margin,
    };
    if (data->is_local && !resume &&
        output_is_plainly_fine(&user_folder, (FileKey){attempt->id, attempt->number}, &check))
        return NULL;

    FileJob *job = file_job_new(data, attempt, done, userdata);
    job->check = check;
    job->sealed.most_copied = ledger_room(&job->owner->ledger, QUOTA_DISK);
    job->resume_since = resume ? batch->submitted_at : 0;
    job->waits_for_room = true;
    return file_job_run(job, data->bulk, take_draft);
}

int data_check_copy(const Owner *owner, int fd, uint64_t *ret_size, Error *error) {
    struct statx status;
    int flags = fcntl(fd, F_GETFL);
    if (flags < 0 ||
        statx(fd, "", AT_EMPTY_PATH | AT_STATX_DONT_SYNC, STATX_TYPE | STATX_SIZE, &status) < 0)
        return error_set_errno(error, errno, "cannot read the file");
    if (!S_ISREG(status.stx_mode))
        return error_set(
            error, ERROR_INVALID,
            "only a regular file can be put\nwrite the data to a file or a memfd first");
    if ((flags & O_PATH) || (flags & O_ACCMODE) == O_WRONLY)
        return error_set(error, ERROR_INVALID, "the file to put is not open for reading");
    *ret_size = status.stx_size;
    return ledger_check(&owner->ledger, QUOTA_DISK, status.stx_size, error);
}

static int refuse_copy(FileJob *job) {
    job->error = job->refusal;
    return -job->refusal.kind;
}

static int take_copy(FileJob *job) {
    int r = seal_copy(&job->user_folder, &job->sealed, job->fd, &job->interrupted, &job->error);
    if (!is_passing_shortage(r))
        closep(&job->fd); /* on a network file system even this may block */
    return r < 0 ? r : 1;
}

FileJob *file_job_seal_copy(Data *data, const Attempt *attempt, int fd, FileJobDone done,
                            void *userdata) {
    FileJob *job = file_job_new(data, attempt, done, userdata);
    job->fd = fd;
    job->sealed.may_move = attempt->task->spec->move;
    if (data_check_copy(job->owner, fd, &job->sealed.size, &job->refusal) < 0)
        return file_job_run(job, data->bulk, refuse_copy);
    job->sealed.most_copied = job->sealed.size;
    debit_set(&job->reserved, &job->owner->ledger, QUOTA_DISK, job->sealed.size);
    return file_job_run(job, data->bulk, take_copy);
}

static int take_bytes(FileJob *job) {
    int r = seal_bytes(&job->user_folder, &job->sealed, &job->bytes, &job->error);
    return r < 0 ? r : 1;
}

FileJob *file_job_seal_bytes(Data *data, const Attempt *attempt, Buffer *bytes, FileJobDone done,
                             void *userdata) {
    FileJob *job = file_job_new(data, attempt, done, userdata);
    job->bytes = TAKE(*bytes, (Buffer){0});
    return file_job_run(job, data->bulk, take_bytes);
}
