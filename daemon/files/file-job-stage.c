/* Before an attempt starts: its folders, room for its logs, and its inputs. */

#include <fcntl.h>

#include "base/file.h"
#include "daemon/core/graph.h"
#include "daemon/core/result.h"
#include "daemon/files/file-job-private.h"

#define FOLDER_TRUSTED_FOR USEC_PER_SEC
#define IDS_AHEAD 300
#define LIST_PIECE 65536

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

static void finish_staging(Chore *chore) {
    for (size_t i = 0; i < chore->inputs.n; i++) {
        Input *input = &chore->inputs.items[i];
        if (input->kind >= INPUT_FILE && chore->done)
            data_note_check(chore->data, &input->sealed, input->kind == INPUT_FILE);
        buffer_clear(&input->bytes);
    }
    VECTOR_CLEAR(&chore->inputs);

    uid_t uid = chore->area.uid;
    TaskId id = chore->sealed.key.id;
    if (chore->r >= 0)
        *known_folder(chore->data, uid, id) = (KnownFolder){
            uid, area_bucket(id), chore->data->core->now.monotonic + FOLDER_TRUSTED_FOR};
}

static Chore *staging_new(Data *data, const Attempt *attempt, ChoreDone done, void *userdata) {
    Chore *chore = chore_new(data, attempt, done, userdata);
    chore->finish = finish_staging;
    chore->needs_room = !task_batch(attempt->task)->foreground &&
                        !dict_has(&attempt->task->spec->options, "output");
    return chore;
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
            Chore *chore = staging_new(data, attempt, on_looked_ahead, data);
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

    Chore *chore = staging_new(data, attempt, done, userdata);
    chore->waits_for_room = true;
    bool complete = true;
    TASK_FOREACH (task, data->core, &inputs)
        complete &= add_input(chore, task);
    return chore_run(chore, inputs.n > 0 ? data->bulk : data->quick, complete ? stage : refuse);
}
