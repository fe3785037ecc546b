#include "daemon/files/file-job.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/log.h"
#include "daemon/core/output.h"
#include "daemon/files/file-job-private.h"
#include "daemon/loop/fd-reserve.h"

#define FIRST_RETRY (10 * USEC_PER_MSEC)
#define LONGEST_RETRY USEC_PER_SEC

/* ENOSPC does not tell blocks from inodes. */
static DiskFault find_fault(const FileJob *file_job) {
    if (file_job->r != -ENOSPC)
        return disk_fault_of(file_job->r);
    _cleanup_close_ int fd = open(file_job->user_folder.root, O_PATH | O_CLOEXEC);
    return disk_count_room(fd, file_job->user_folder.uid, DISK_MARGIN) ?: DISK_FULL;
}

static void on_thread(void *userdata) {
    FileJob *file_job = userdata;
    file_job->error.kind = ERROR_NONE;
    file_job->fault = DISK_FINE;
    file_job->r = atomic_load(&file_job->interrupted)
                      ? error_set_errno(&file_job->error, ECANCELED, "cannot finish with its files")
                      : file_job->work(file_job);
    if (file_job->fault == DISK_FINE)
        file_job->fault = find_fault(file_job);
}

static void on_loop(void *userdata);

/* The log gets one line when tasks begin to wait for the disk, and one when the last has stopped.
 */
static void set_stalled(FileJob *file_job, bool stalled) {
    Data *data = file_job->data;
    if (stalled)
        snprintf(data->obstacle, sizeof(data->obstacle), "the disk of %s %s: %s", data->root,
                 disk_fault_text(file_job->fault), disk_fault_remedy(file_job->fault));
    if (TAKE(file_job->stalled, stalled) == stalled)
        return;
    if (stalled && data->n_stalled++ == 0)
        log_warning("tasks wait, as %s", data->obstacle);
    else if (!stalled && --data->n_stalled == 0)
        log_info("no task waits for the disk of %s any more", data->root);
}

static void try_again(void *userdata) {
    FileJob *file_job = userdata;
    timer_stop(&file_job->retry);
    list_remove(&file_job->link);
    workers_run(file_job->workers, on_thread, on_loop, file_job);
}

/* Returns whether the chore will be tried again. */
static bool arrange_retry(FileJob *file_job) {
    Data *data = file_job->data;
    bool wanted = !atomic_load(&file_job->interrupted) && !atomic_load(&data->closing);
    bool stalled = wanted && file_job->waits_for_room && file_job->fault != DISK_FINE;
    set_stalled(file_job, stalled);
    if (!stalled && !(wanted && is_passing_shortage(file_job->r)))
        return false;

    file_job->retry_delay = MIN(MAX(2 * file_job->retry_delay, FIRST_RETRY), LONGEST_RETRY);
    list_append(&data->retrying, &file_job->link);
    timer_start(&file_job->retry, data->config.loop,
                clock_now(CLOCK_MONOTONIC) + file_job->retry_delay, try_again, file_job);
    return true;
}

void timers_give_up(Data *data) {
    LIST_DRAIN (file_job, &data->retrying, FileJob, link) {
        atomic_store(&file_job->interrupted, true);
        try_again(file_job);
    }
}

static void on_loop(void *userdata) {
    FileJob *file_job = userdata;
    if (arrange_retry(file_job))
        return;

    Data *data = file_job->data;
    const Sealed *sealed = &file_job->sealed;
    uid_t uid = file_job->user_folder.uid;
    if (file_job->finish)
        file_job->finish(file_job);

    const Result result = {
        .size = sealed->size, .checksum = sealed->checksum, .stamp = sealed->stamp};
    if (file_job->done)
        file_job->done(file_job->userdata, MIN(file_job->r, 0), file_job->r > 0 ? &result : NULL,
                       &file_job->error);
    if (file_job->discard && file_job->r > 0)
        core_add_unused_result(data->core, sealed->key.id, uid, sealed->key.attempt);

    safe_close(file_job->fd);
    buffer_clear(&file_job->bytes);
    free(file_job);
}

FileJob *file_job_new(Data *data, const Attempt *attempt, FileJobDone done, void *userdata) {
    FileJob *file_job = xnew(FileJob);
    file_job->data = data;
    file_job->user_folder = data_user_folder(data, task_batch(attempt->task));
    file_job->sealed.key = (FileKey){attempt->id, attempt->number};
    file_job->done = done;
    file_job->userdata = userdata;
    file_job->fd = -1;
    file_job->check.margin = data->margin;
    return file_job;
}

FileJob *file_job_run(FileJob *file_job, Workers *workers, int (*work)(FileJob *file_job)) {
    file_job->workers = workers;
    file_job->work = work;
    workers_run(workers, on_thread, on_loop, file_job);
    return file_job;
}

void file_job_interrupt(FileJob *file_job) {
    if (!file_job)
        return;
    atomic_store(&file_job->interrupted, true);
    if (timer_is_started(&file_job->retry))
        try_again(file_job);
}

void file_job_forget(FileJob *file_job, bool discard) {
    if (!file_job)
        return;
    file_job_interrupt(file_job);
    file_job->done = NULL;
    file_job->discard = discard;
}

static int take_draft(FileJob *file_job) {
    int r = output_seal(&file_job->user_folder, &file_job->sealed, &file_job->check,
                        file_job->resume_since, &file_job->interrupted, &file_job->error);
    if (r >= 0 || is_passing_shortage(r) || disk_fault_of(r) != DISK_FINE ||
        atomic_load(&file_job->interrupted))
        return r;

    _cleanup_free_ char *aside = draft_set_aside(&file_job->user_folder, file_job->sealed.key);
    const Error cause = file_job->error;
    if (aside)
        error_format(&file_job->error, cause.kind, 0, "%s; it is now at %s", cause.message, aside);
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

    FileJob *file_job = file_job_new(data, attempt, done, userdata);
    file_job->check = check;
    file_job->resume_since = resume ? batch->submitted_at : 0;
    file_job->waits_for_room = true;
    return file_job_run(file_job, data->bulk, take_draft);
}

static int take_copy(FileJob *file_job) {
    int r = seal_copy(&file_job->user_folder, &file_job->sealed, file_job->fd,
                      &file_job->interrupted, &file_job->error);
    if (!is_passing_shortage(r))
        closep(&file_job->fd); /* on a network file system even this may block */
    return r < 0 ? r : 1;
}

FileJob *file_job_seal_copy(Data *data, const Attempt *attempt, int fd, FileJobDone done,
                            void *userdata) {
    FileJob *file_job = file_job_new(data, attempt, done, userdata);
    file_job->fd = fd;
    return file_job_run(file_job, data->bulk, take_copy);
}

static int take_bytes(FileJob *file_job) {
    int r =
        seal_bytes(&file_job->user_folder, &file_job->sealed, &file_job->bytes, &file_job->error);
    return r < 0 ? r : 1;
}

FileJob *file_job_seal_bytes(Data *data, const Attempt *attempt, Buffer *bytes, FileJobDone done,
                             void *userdata) {
    FileJob *file_job = file_job_new(data, attempt, done, userdata);
    file_job->bytes = TAKE(*bytes, (Buffer){0});
    return file_job_run(file_job, data->bulk, take_bytes);
}
