#include "daemon/data/chore.h"

#include <fcntl.h>

#include "base/file.h"
#include "daemon/core/graph.h"
#include "daemon/core/result.h"
#include "daemon/data/data-private.h"

#define FOLDER_TRUSTED_FOR USEC_PER_SEC
#define IDS_AHEAD 300
#define LIST_PIECE 65536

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
    int (*work)(Chore *chore);
    ChoreDone done; /* or NULL */
    void *userdata;
    atomic_bool interrupted;
    bool discard;

    Sealed sealed;
    VECTOR(Input) inputs;
    bool resume;
    int fd;
    Buffer bytes;

    int r; /* 1 if it sealed a result */
    Error error;
};

static KnownFolder *known_folder(Data *data, uid_t uid, TaskId id) {
    return &data->known[(uid * 7 + area_bucket(id)) % ELEMENTSOF(data->known)];
}

void data_doubt_folders(Data *data) {
    memset(data->known, 0, sizeof(data->known));
}

static void on_thread(void *userdata) {
    Chore *chore = userdata;
    chore->r = atomic_load(&chore->interrupted) ? -ECANCELED : chore->work(chore);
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

static void on_loop(void *userdata) {
    Chore *chore = userdata;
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
    return chore;
}

static Chore *chore_run(Chore *chore, Workers *workers, int (*work)(Chore *chore)) {
    chore->work = work;
    workers_run(workers, on_thread, on_loop, chore);
    return chore;
}

void chore_interrupt(Chore *chore) {
    if (chore)
        atomic_store(&chore->interrupted, true);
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

static int stage(Chore *chore) {
    const Area *area = &chore->area;
    int r = area_make_folders(area, FILE_STDOUT, chore->sealed.key.id);
    if (r < 0 || (r = area_make_folders(area, FILE_DRAFT, chore->sealed.key.id)) < 0)
        return error_set_errno(&chore->error, r, "cannot make its folders in %s", area->root);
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
    bool complete = true;
    TASK_FOREACH (task, data->core, &inputs)
        complete &= add_input(chore, task);
    return chore_run(chore, inputs.n > 0 ? data->bulk : data->quick, complete ? stage : refuse);
}

static int take_draft(Chore *chore) {
    return seal_draft(&chore->area, &chore->sealed, chore->resume, &chore->interrupted,
                      &chore->error);
}

Chore *chore_seal_draft(Data *data, const Attempt *attempt, bool resume, ChoreDone done,
                        void *userdata) {
    if (data->is_local && !resume) {
        const Area area = data_area(data, task_batch(attempt->task));
        _cleanup_free_ char *path =
            area_path(&area, FILE_DRAFT, (FileKey){attempt->id, attempt->number});
        _cleanup_close_ int fd = area_find(&area, path);
        if (fd == -ENOENT)
            return NULL;
    }
    Chore *chore = chore_new(data, attempt, done, userdata);
    chore->resume = resume;
    return chore_run(chore, data->bulk, take_draft);
}

static int take_copy(Chore *chore) {
    int r = seal_copy(&chore->area, &chore->sealed, chore->fd, &chore->interrupted, &chore->error);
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
