#include "daemon/data/chore.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "base/log.h"
#include "daemon/core/graph.h"
#include "daemon/core/result.h"
#include "daemon/data/data-private.h"
#include "daemon/data/output-check.h"
#include "daemon/loop/fd-reserve.h"

#define FOLDER_TRUSTED_FOR USEC_PER_SEC
#define IDS_AHEAD 300
#define LIST_PIECE 65536
#define FIRST_RETRY (10 * USEC_PER_MSEC)
#define LONGEST_RETRY USEC_PER_SEC

typedef enum InputKind {
    INPUT_EMPTY,
    INPUT_EMBEDDED,
    INPUT_FILE,
    INPUT_GONE, /* a file that the thread found missing or damaged */
} InputKind;

typedef struct Input {
    InputKind kind;
    Sealed sealed;
    Buffer bytes;
} Input;

struct Chore {
    Data *data;
    Area area;
    Workers *workers;
    int (*work)(Chore *chore);
    ChoreDone done; /* or NULL */
    void *userdata;
    atomic_bool interrupted;
    bool discard;

    Sealed sealed;
    VECTOR(Input) inputs;
    bool needs_room; /* for logs */
    OutputCheck check;
    usec_t resume_since;
    int fd;
    Buffer bytes;

    bool waits_for_room; /* a fault of the disk is waited out, and not reported */
    DiskFault fault;     /* that the last try met */
    bool stalled;        /* it is counted in data->n_stalled */
    usec_t retry_delay;
    Timer retry;
    Link link; /* in data->retrying */

    int r; /* 1 if it sealed a result */
    Error error;
};

static KnownFolder *known_folder(Data *data, uid_t uid, TaskId id) {
    return &data->known[(uid * 7 + area_bucket(id)) % ELEMENTSOF(data->known)];
}

void data_doubt_folders(Data *data) {
    memset(data->known, 0, sizeof(data->known));
}

void data_check_folders(Data *data, const Attempt *attempt) {
    if (!data->is_local)
        return;
    const Area area = data_area(data, task_batch(attempt->task));
    _cleanup_free_ char *log =
        area_path(&area, FILE_STDOUT, (FileKey){attempt->id, attempt->number});
    AREA_ENTER(&area);
    _cleanup_close_ int fd = area_open_folder(&area, log, O_PATH);
    if (fd == -ENOENT)
        *known_folder(data, attempt->uid, attempt->id) = (KnownFolder){0};
}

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

static void note_inputs(Chore *chore) {
    for (size_t i = 0; i < chore->inputs.n; i++) {
        Input *input = &chore->inputs.items[i];
        if (input->kind >= INPUT_FILE && chore->done)
            data_note_check(chore->data, &input->sealed, input->kind == INPUT_FILE);
        buffer_clear(&input->bytes);
    }
}

static int stage(Chore *chore);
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
    note_inputs(chore);
    if (chore->work == stage && chore->r >= 0)
        *known_folder(data, uid, sealed->key.id) = (KnownFolder){
            uid, area_bucket(sealed->key.id), data->core->now.monotonic + FOLDER_TRUSTED_FOR};

    const Result result = {
        .size = sealed->size, .checksum = sealed->checksum, .stamp = sealed->stamp};
    if (chore->done)
        chore->done(chore->userdata, MIN(chore->r, 0), chore->r > 0 ? &result : NULL,
                    &chore->error);
    if (chore->discard && chore->r > 0)
        VECTOR_PUSH(&data->core->garbage, (Garbage){sealed->key.id, uid, 0, sealed->key.attempt});

    free(chore->inputs.items);
    safe_close(chore->fd);
    buffer_clear(&chore->bytes);
    free(chore);
}

static Chore *chore_new(Data *data, const Attempt *attempt, ChoreDone done, void *userdata) {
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

static Chore *chore_run(Chore *chore, Workers *workers, int (*work)(Chore *chore)) {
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

char *data_input_path(const Area *area, const Task *input) {
    return area_path(area, task_result(input) ? FILE_RESULT : FILE_EMPTY,
                     (FileKey){task_id(input), input->n_attempts});
}

static int provide(Chore *chore, Input *input, const char *path) {
    const Area *area = &chore->area;
    if (input->kind == INPUT_FILE) {
        _cleanup_close_ int fd = sealed_open(area, &input->sealed, &chore->interrupted);
        if (fd == -ENODATA)
            input->kind = INPUT_GONE;
        return MIN(fd, 0);
    }
    int r = sealed_write_out(area, path, &input->bytes);
    if (r == -ENOENT && (r = area_make_folders(area, FILE_RESULT, input->sealed.key.id)) >= 0)
        r = sealed_write_out(area, path, &input->bytes);
    return r;
}

static int create_list(const Chore *chore) {
    _cleanup_free_ char *path = area_path(&chore->area, FILE_INPUTS, chore->sealed.key);
    AREA_ENTER(&chore->area);
    (void)area_remove(&chore->area, path);
    return area_open(&chore->area, path, O_WRONLY | O_CREAT | O_EXCL);
}

/* It goes on past one that is gone, so that all such are rebuilt side by side. */
static int provide_inputs(Chore *chore) {
    _cleanup_close_ int fd = create_list(chore);
    _cleanup_buffer_ Buffer list = {0};
    bool complete = true, has_empty = false;
    int r = MIN(fd, 0);

    for (size_t i = 0; i < chore->inputs.n && r >= 0; i++) {
        Input *input = &chore->inputs.items[i];
        bool empty = input->kind == INPUT_EMPTY;
        _cleanup_free_ char *path =
            area_path(&chore->area, empty ? FILE_EMPTY : FILE_RESULT, input->sealed.key);
        if (atomic_load(&chore->interrupted))
            return -ECANCELED;
        r = empty && TAKE(has_empty, true) ? 0 : provide(chore, input, path);
        complete &= r != -ENODATA;
        if (r < 0 && r != -ENODATA)
            return error_set_errno(&chore->error, r, "cannot give it its input %s", path);

        buffer_printf(&list, "%s\n", path);
        r = buffer_status(&list);
        if (r >= 0 && (list.size >= LIST_PIECE || i + 1 == chore->inputs.n)) {
            r = fd_write_all(fd, list.data, list.size);
            buffer_truncate(&list, 0);
        }
    }
    if (r < 0)
        return error_set_errno(&chore->error, r, "cannot list its inputs in %s", chore->area.root);
    return complete ? 0 : -ENODATA;
}

/* A task that started now would lose what it prints. */
static int check_room(Chore *chore) {
    const Area *area = &chore->area;
    _cleanup_free_ char *draft = area_path(area, FILE_DRAFT, chore->sealed.key);
    AREA_ENTER(area);
    _cleanup_close_ int fd = area_open_folder(area, draft, O_PATH);
    chore->fault = fd < 0 ? DISK_FINE : disk_probe(fd, area->uid, chore->check.margin);
    if (chore->fault == DISK_FINE)
        return 0;
    return error_set(&chore->error, ERROR_NO_SPACE, "the disk of %s %s", area->root,
                     disk_fault_text(chore->fault));
}

static int stage(Chore *chore) {
    const Area *area = &chore->area;
    int r = area_make_folders(area, FILE_STDOUT, chore->sealed.key.id);
    if (r < 0 || (r = area_make_folders(area, FILE_DRAFT, chore->sealed.key.id)) < 0)
        return error_set_errno(&chore->error, r, "cannot make its folders in %s", area->root);
    if (chore->needs_room && (r = check_room(chore)) < 0)
        return r;
    return chore->inputs.n > 0 ? provide_inputs(chore) : 0;
}

static int refuse(_unused_ Chore *chore) {
    return -ENODATA;
}

/* False if it has been evicted or retried since the attempt began. */
static bool add_input(Chore *chore, Task *task) {
    const Result *result = task_result(task);
    if (task->state != STATE_DONE || task->forgotten || (result && result->gone))
        return false;

    Input input = {.kind = !result ? INPUT_EMPTY : result->embedded ? INPUT_EMBEDDED : INPUT_FILE};
    if (result)
        input.sealed = sealed_of(task);
    if (input.kind == INPUT_EMBEDDED) {
        buffer_append(&input.bytes, result->bytes.data, result->bytes.size);
        core_result_used(chore->data->core, task);
    }
    must(buffer_status(&input.bytes));
    VECTOR_PUSH(&chore->inputs, input);
    return true;
}

static bool trusts_folders(Data *data, uid_t uid, TaskId id, usec_t for_time) {
    const KnownFolder *known = known_folder(data, uid, id);
    return known->uid == uid && known->bucket == area_bucket(id) &&
           known->until > data->core->now.monotonic + for_time;
}

static bool has_logs(const Attempt *attempt) {
    return !task_batch(attempt->task)->foreground &&
           !dict_has(&attempt->task->spec->options, "output");
}

static void on_looked_ahead(void *userdata, _unused_ int r, _unused_ const Result *result,
                            _unused_ const Error *error) {
    ((Data *)userdata)->looks_ahead = false;
}

bool data_keep_folders_ready(Data *data, const Attempt *attempt) {
    const TaskId ids[] = {attempt->id,
                          MIN(attempt->id + IDS_AHEAD, batch_last(task_batch(attempt->task)))};
    for (size_t i = 0; i < ELEMENTSOF(ids) && !data->looks_ahead; i++)
        if (!trusts_folders(data, attempt->uid, ids[i], FOLDER_TRUSTED_FOR / 2)) {
            Chore *chore = chore_new(data, attempt, on_looked_ahead, data);
            chore->sealed.key.id = ids[i];
            chore->needs_room = has_logs(attempt);
            chore_run(chore, data->quick, stage);
            data->looks_ahead = true;
        }
    return trusts_folders(data, attempt->uid, attempt->id, 0);
}

Chore *chore_stage(Data *data, const Attempt *attempt, ChoreDone done, void *userdata) {
    _cleanup_ids_ Ids inputs = {0};
    graph_prerequisites(attempt->task, EDGES_INPUT, &inputs);
    if (inputs.n == 0 && trusts_folders(data, attempt->uid, attempt->id, 0))
        return NULL;

    Chore *chore = chore_new(data, attempt, done, userdata);
    chore->needs_room = has_logs(attempt);
    chore->waits_for_room = true;
    bool complete = true;
    TASK_FOREACH (task, data->core, &inputs)
        complete &= add_input(chore, task);
    return chore_run(chore, inputs.n > 0 ? data->bulk : data->quick, complete ? stage : refuse);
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
