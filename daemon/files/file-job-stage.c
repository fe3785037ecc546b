/* Staging: before an attempt starts, makes its folders, checks that there is room for its logs, and
 * provides its inputs. */

#include <fcntl.h>

#include "base/file.h"
#include "daemon/core/graph.h"
#include "daemon/core/result.h"
#include "daemon/files/file-job-private.h"

#define FOLDER_TRUSTED_FOR USEC_PER_SEC
#define IDS_AHEAD 300
#define LIST_PIECE 65536

static KnownFolder *known_folder(Data *data, uid_t uid, TaskId id) {
    return &data->known[(uid * 7 + user_folder_bucket(id)) % ELEMENTSOF(data->known)];
}

void data_doubt_folders(Data *data) {
    memset(data->known, 0, sizeof(data->known));
}

void data_check_folders(Data *data, const Attempt *attempt) {
    disk_quota_note_start(data, task_batch(attempt->task)->owner);
    if (!data->is_local)
        return;
    const UserFolder user_folder = data_user_folder(data, task_batch(attempt->task));
    _cleanup_free_ char *log =
        user_folder_path(&user_folder, FILE_STDOUT, (FileKey){attempt->id, attempt->number});
    USER_FOLDER_ENTER(&user_folder);
    _cleanup_close_ int fd = user_folder_open_folder(&user_folder, log, O_PATH);
    if (fd == -ENOENT)
        *known_folder(data, attempt->uid, attempt->id) = (KnownFolder){0};
}

char *data_input_path(const UserFolder *user_folder, const Task *input) {
    return user_folder_path(user_folder, task_result(input) ? FILE_RESULT : FILE_EMPTY,
                            (FileKey){task_id(input), input->n_attempts});
}

static int provide(FileJob *job, Input *input, const char *path) {
    const UserFolder *user_folder = &job->user_folder;
    if (input->kind == INPUT_FILE) {
        _cleanup_close_ int fd = sealed_open(user_folder, &input->sealed, &job->interrupted);
        if (fd == -ENODATA)
            input->kind = INPUT_GONE;
        return MIN(fd, 0);
    }
    int r = sealed_write_out(user_folder, path, &input->bytes);
    if (r == -ENOENT &&
        (r = user_folder_make_folders(user_folder, FILE_RESULT, input->sealed.key.id)) >= 0)
        r = sealed_write_out(user_folder, path, &input->bytes);
    return r;
}

static int create_list(const FileJob *job) {
    _cleanup_free_ char *path = user_folder_path(&job->user_folder, FILE_INPUTS, job->sealed.key);
    USER_FOLDER_ENTER(&job->user_folder);
    (void)user_folder_remove(&job->user_folder, path);
    return user_folder_open(&job->user_folder, path, O_WRONLY | O_CREAT | O_EXCL);
}

/* Continues past an input that is gone, so that all missing inputs are rebuilt in parallel. */
static int provide_inputs(FileJob *job) {
    _cleanup_close_ int fd = create_list(job);
    _cleanup_buffer_ Buffer list = {0};
    bool complete = true, has_empty = false;
    int r = MIN(fd, 0);

    for (size_t i = 0; i < job->inputs.n && r >= 0; i++) {
        Input *input = &job->inputs.items[i];
        bool empty = input->kind == INPUT_EMPTY;
        _cleanup_free_ char *path = user_folder_path(
            &job->user_folder, empty ? FILE_EMPTY : FILE_RESULT, input->sealed.key);
        if (atomic_load(&job->interrupted))
            return -ECANCELED;
        r = empty && TAKE(has_empty, true) ? 0 : provide(job, input, path);
        complete &= r != -ENODATA;
        if (r < 0 && r != -ENODATA)
            return error_set_errno(&job->error, r, "cannot give it its input %s", path);

        buffer_printf(&list, "%s\n", path);
        r = buffer_status(&list);
        if (r >= 0 && (list.size >= LIST_PIECE || i + 1 == job->inputs.n)) {
            r = fd_write_all(fd, list.data, list.size);
            buffer_truncate(&list, 0);
        }
    }
    if (r < 0)
        return error_set_errno(&job->error, r, "cannot list its inputs in %s",
                               job->user_folder.root);
    return complete ? 0 : -ENODATA;
}

/* Fails if the disk is full, as a task that started now would lose what it prints. */
static int check_room(FileJob *job) {
    const UserFolder *user_folder = &job->user_folder;
    _cleanup_free_ char *draft = user_folder_path(user_folder, FILE_DRAFT, job->sealed.key);
    USER_FOLDER_ENTER(user_folder);
    _cleanup_close_ int fd = user_folder_open_folder(user_folder, draft, O_PATH);
    job->fault = fd < 0 ? DISK_FINE : disk_probe(fd, user_folder->uid, job->check.margin);
    if (job->fault == DISK_FINE)
        return 0;
    return error_set(&job->error, ERROR_NO_SPACE, "the disk of %s %s", user_folder->root,
                     disk_fault_text(job->fault));
}

static int make_tmp(FileJob *job) {
    _cleanup_free_ char *path = user_folder_path(&job->user_folder, FILE_TMP, job->sealed.key);
    int r = user_folder_make_empty(&job->user_folder, path);
    return r < 0 ? error_set_errno(&job->error, r, "cannot make its TMPDIR %s", path) : 0;
}

static int stage(FileJob *job) {
    const UserFolder *user_folder = &job->user_folder;
    int r = user_folder_make_folders(user_folder, FILE_STDOUT, job->sealed.key.id);
    if (r < 0 || (r = user_folder_make_folders(user_folder, FILE_DRAFT, job->sealed.key.id)) < 0)
        return error_set_errno(&job->error, r, "cannot make its folders in %s", user_folder->root);
    if (job->needs_room && (r = check_room(job)) < 0)
        return r;
    if (job->needs_tmp && (r = make_tmp(job)) < 0)
        return r;
    return job->inputs.n > 0 ? provide_inputs(job) : 0;
}

static int refuse(_unused_ FileJob *job) {
    return -ENODATA;
}

/* Returns false if the input has been evicted or retried since the attempt began. */
static bool add_input(FileJob *job, Task *task) {
    const Result *result = task_result(task);
    if (task->state != STATE_DONE || task->forgotten || (result && result->gone))
        return false;

    Input input = {.kind = !result ? INPUT_EMPTY : result->embedded ? INPUT_EMBEDDED : INPUT_FILE};
    if (result)
        input.sealed = sealed_of(task);
    if (input.kind == INPUT_EMBEDDED) {
        buffer_append(&input.bytes, result->bytes.data, result->bytes.size);
        core_result_used(job->data->core, task);
    }
    must(buffer_status(&input.bytes));
    VECTOR_PUSH(&job->inputs, input);
    return true;
}

static bool trusts_folders(Data *data, uid_t uid, TaskId id, usec_t for_time) {
    const KnownFolder *known = known_folder(data, uid, id);
    return known->uid == uid && known->bucket == user_folder_bucket(id) &&
           known->until > data->core->now.monotonic + for_time;
}

static void finish_staging(FileJob *job) {
    for (size_t i = 0; i < job->inputs.n; i++) {
        Input *input = &job->inputs.items[i];
        if (input->kind >= INPUT_FILE && job->done)
            data_note_check(job->data, &input->sealed, input->kind == INPUT_FILE);
        buffer_clear(&input->bytes);
    }
    VECTOR_CLEAR(&job->inputs);

    uid_t uid = job->user_folder.uid;
    TaskId id = job->sealed.key.id;
    if (job->r >= 0)
        *known_folder(job->data, uid, id) = (KnownFolder){
            uid, user_folder_bucket(id), job->data->core->now.monotonic + FOLDER_TRUSTED_FOR};
}

void data_remove_unused_tmp(Data *data, uid_t uid, FileKey key) {
    if (!data->is_local)
        return;
    const UserFolder user_folder = data_user_folder_of_user(data, uid);
    _cleanup_free_ char *path = user_folder_path(&user_folder, FILE_TMP, key);
    USER_FOLDER_ENTER(&user_folder);
    _cleanup_close_ int fd = user_folder_open_folder(&user_folder, path, O_PATH);
    if (fd >= 0)
        (void)unlinkat(fd, basename(path), AT_REMOVEDIR);
}

static FileJob *staging_new(Data *data, const Attempt *attempt, FileJobDone done, void *userdata) {
    FileJob *job = file_job_new(data, attempt, done, userdata);
    job->finish = finish_staging;
    job->needs_room = !task_batch(attempt->task)->foreground && !attempt->task->spec->output;
    return job;
}

static void on_folders_prepared(void *userdata, _unused_ int r, _unused_ const Result *result,
                                _unused_ const Error *error) {
    ((Data *)userdata)->prepares_folders = false;
}

bool data_keep_folders_ready(Data *data, const Attempt *attempt) {
    const TaskId ids[] = {attempt->id,
                          MIN(attempt->id + IDS_AHEAD, batch_last(task_batch(attempt->task)))};
    for (size_t i = 0; i < ELEMENTSOF(ids) && !data->prepares_folders; i++)
        if (!trusts_folders(data, attempt->uid, ids[i], FOLDER_TRUSTED_FOR / 2)) {
            FileJob *job = staging_new(data, attempt, on_folders_prepared, data);
            job->sealed.key.id = ids[i];
            file_job_run(job, data->quick, stage);
            data->prepares_folders = true;
        }
    return trusts_folders(data, attempt->uid, attempt->id, 0);
}

FileJob *file_job_stage(Data *data, const Attempt *attempt, FileJobDone done, void *userdata) {
    _cleanup_ids_ Ids inputs = {0};
    graph_prerequisites(attempt->task, EDGES_INPUT, &inputs);
    bool needs_tmp = attempt->task->spec->tmp;
    if (inputs.n == 0 && !needs_tmp && trusts_folders(data, attempt->uid, attempt->id, 0))
        return NULL;

    FileJob *job = staging_new(data, attempt, done, userdata);
    job->waits_for_room = true;
    job->needs_tmp = needs_tmp;
    bool complete = true;
    TASK_FOREACH (task, data->core, &inputs)
        complete &= add_input(job, task);
    return file_job_run(job, inputs.n > 0 ? data->bulk : data->quick, complete ? stage : refuse);
}
