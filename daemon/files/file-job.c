#include "daemon/files/file-job.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/log.h"
#include "daemon/files/file-job-private.h"
#include "daemon/loop/fd-reserve.h"

#define FIRST_RETRY (10 * USEC_PER_MSEC)
#define LONGEST_RETRY USEC_PER_SEC

/* ENOSPC does not tell blocks from inodes. */
static DiskFault find_fault(const Chore *chore) {
    if (chore->r != -ENOSPC)
        return disk_fault_of(chore->r);
    _cleanup_close_ int fd = open(chore->area.root, O_PATH | O_CLOEXEC);
    return disk_count_room(fd, chore->area.uid, DISK_MARGIN) ?: DISK_FULL;
}

static void on_thread(void *userdata) {
    Chore *chore = userdata;
    chore->error.kind = ERROR_NONE;
    chore->fault = DISK_FINE;
    chore->r = atomic_load(&chore->interrupted)
                   ? error_set_errno(&chore->error, ECANCELED, "cannot finish with its files")
                   : chore->work(chore);
    if (chore->fault == DISK_FINE)
        chore->fault = find_fault(chore);
}

static void on_loop(void *userdata);

/* The log gets one line when tasks begin to wait for the disk, and one when the last has stopped.
 */
static void set_stalled(Chore *chore, bool stalled) {
    Data *data = chore->data;
    if (stalled)
        snprintf(data->obstacle, sizeof(data->obstacle), "the disk of %s %s: %s", data->root,
                 disk_fault_text(chore->fault), disk_fault_remedy(chore->fault));
    if (TAKE(chore->stalled, stalled) == stalled)
        return;
    if (stalled && data->n_stalled++ == 0)
        log_warning("tasks wait, as %s", data->obstacle);
    else if (!stalled && --data->n_stalled == 0)
        log_info("no task waits for the disk of %s any more", data->root);
}

static void try_again(void *userdata) {
    Chore *chore = userdata;
    timer_stop(&chore->retry);
    list_remove(&chore->link);
    workers_run(chore->workers, on_thread, on_loop, chore);
}

/* Returns whether the chore will be tried again. */
static bool arrange_retry(Chore *chore) {
    Data *data = chore->data;
    bool wanted = !atomic_load(&chore->interrupted) && !atomic_load(&data->closing);
    bool stalled = wanted && chore->waits_for_room && chore->fault != DISK_FINE;
    set_stalled(chore, stalled);
    if (!stalled && !(wanted && is_passing_shortage(chore->r)))
        return false;

    chore->retry_delay = MIN(MAX(2 * chore->retry_delay, FIRST_RETRY), LONGEST_RETRY);
    list_append(&data->retrying, &chore->link);
    timer_start(&chore->retry, data->config.loop, clock_now(CLOCK_MONOTONIC) + chore->retry_delay,
                try_again, chore);
    return true;
}

void chores_give_up(Data *data) {
    LIST_DRAIN (chore, &data->retrying, Chore, link) {
        atomic_store(&chore->interrupted, true);
        try_again(chore);
    }
}

static void on_loop(void *userdata) {
    Chore *chore = userdata;
    if (arrange_retry(chore))
        return;

    Data *data = chore->data;
    const Sealed *sealed = &chore->sealed;
    uid_t uid = chore->area.uid;
    if (chore->finish)
        chore->finish(chore);

    const Result result = {
        .size = sealed->size, .checksum = sealed->checksum, .stamp = sealed->stamp};
    if (chore->done)
        chore->done(chore->userdata, MIN(chore->r, 0), chore->r > 0 ? &result : NULL,
                    &chore->error);
    if (chore->discard && chore->r > 0)
        VECTOR_PUSH(&data->core->garbage, (Garbage){sealed->key.id, uid, 0, sealed->key.attempt});

    safe_close(chore->fd);
    buffer_clear(&chore->bytes);
    free(chore);
}

Chore *chore_new(Data *data, const Attempt *attempt, ChoreDone done, void *userdata) {
    Chore *chore = xnew(Chore);
    chore->data = data;
    chore->area = data_area(data, task_batch(attempt->task));
    chore->sealed.key = (FileKey){attempt->id, attempt->number};
    chore->done = done;
    chore->userdata = userdata;
    chore->fd = -1;
    chore->check.margin = data->margin;
    return chore;
}

Chore *chore_run(Chore *chore, Workers *workers, int (*work)(Chore *chore)) {
    chore->workers = workers;
    chore->work = work;
    workers_run(workers, on_thread, on_loop, chore);
    return chore;
}

void chore_interrupt(Chore *chore) {
    if (!chore)
        return;
    atomic_store(&chore->interrupted, true);
    if (timer_is_started(&chore->retry))
        try_again(chore);
}

void chore_forget(Chore *chore, bool discard) {
    if (!chore)
        return;
    chore_interrupt(chore);
    chore->done = NULL;
    chore->discard = discard;
}

static int take_draft(Chore *chore) {
    int r = output_seal(&chore->area, &chore->sealed, &chore->check, chore->resume_since,
                        &chore->interrupted, &chore->error);
    if (r >= 0 || is_passing_shortage(r) || disk_fault_of(r) != DISK_FINE ||
        atomic_load(&chore->interrupted))
        return r;

    _cleanup_free_ char *aside = draft_set_aside(&chore->area, chore->sealed.key);
    const Error cause = chore->error;
    if (aside)
        error_format(&chore->error, cause.kind, 0, "%s; it is now at %s", cause.message, aside);
    return r;
}

Chore *chore_seal_draft(Data *data, const Attempt *attempt, bool resume, ChoreDone done,
                        void *userdata) {
    const Batch *batch = task_batch(attempt->task);
    const Area area = data_area(data, batch);
    bool has_one_clock = data->is_local && attempt->place == PLACE_LOCAL && attempt->running;
    const OutputCheck check = {
        .started_at = has_one_clock ? attempt->started.realtime : 0,
        .has_moved = resume && attempt->started.realtime < data->moved_at,
        .margin = data->margin,
    };
    if (data->is_local && !resume &&
        output_is_plainly_fine(&area, (FileKey){attempt->id, attempt->number}, &check))
        return NULL;

    Chore *chore = chore_new(data, attempt, done, userdata);
    chore->check = check;
    chore->resume_since = resume ? batch->submitted_at : 0;
    chore->waits_for_room = true;
    return chore_run(chore, data->bulk, take_draft);
}

static int take_copy(Chore *chore) {
    int r = seal_copy(&chore->area, &chore->sealed, chore->fd, &chore->interrupted, &chore->error);
    if (!is_passing_shortage(r))
        closep(&chore->fd); /* on a network file system even this may block */
    return r < 0 ? r : 1;
}

Chore *chore_seal_copy(Data *data, const Attempt *attempt, int fd, ChoreDone done, void *userdata) {
    Chore *chore = chore_new(data, attempt, done, userdata);
    chore->fd = fd;
    return chore_run(chore, data->bulk, take_copy);
}

static int take_bytes(Chore *chore) {
    int r = seal_bytes(&chore->area, &chore->sealed, &chore->bytes, &chore->error);
    return r < 0 ? r : 1;
}

Chore *chore_seal_bytes(Data *data, const Attempt *attempt, Buffer *bytes, ChoreDone done,
                        void *userdata) {
    Chore *chore = chore_new(data, attempt, done, userdata);
    chore->bytes = TAKE(*bytes, (Buffer){0});
    return chore_run(chore, data->bulk, take_bytes);
}
