/* Opens logs and results for clients, on a thread. */

#include <fcntl.h>
#include <sys/file.h>

#include "daemon/core/output.h"
#include "daemon/core/result.h"
#include "daemon/files/data-private.h"

#define LOCK_TRIES 20

typedef struct Opening {
    Data *data;
    UserFolder user_folder;
    FileKind kind;
    Sealed sealed;
    int fd;
    DataOpened done;
    void *userdata;
    Link link;
} Opening;

void data_note_check(Data *data, const Sealed *sealed, bool whole) {
    Task *task = core_find(data->core, sealed->key.id);
    const Result *result =
        task && task->n_attempts == sealed->key.attempt ? task_result(task) : NULL;
    if (!result || result->gone)
        return;
    if (!whole) {
        core_result_gone(data->core, task);
        return;
    }
    core_result_used(data->core, task);
    core_set_result_stamp(data->core, task, sealed->stamp);
}

bool data_is_opening(const Data *data, TaskId id) {
    LIST_FOREACH (opening, &data->openings, Opening, link)
        if (opening->sealed.key.id == id)
            return true;
    return false;
}

static void open_log(void *userdata) {
    Opening *opening = userdata;
    _cleanup_free_ char *path =
        user_folder_path(&opening->user_folder, opening->kind, opening->sealed.key);
    USER_FOLDER_ENTER(&opening->user_folder);
    _cleanup_close_ int fd = user_folder_open(&opening->user_folder, path, O_RDONLY);
    /* An empty log may be in the middle of being reused for another task (see removal.c). It then
     * has a lease on it, or has been renamed since the first open. */
    _cleanup_close_ int named = user_folder_open(&opening->user_folder, path, O_PATH);
    struct stat status;
    if (fd < 0 || named == -ENOENT || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)) {
        opening->fd = fd < 0 && fd != -EWOULDBLOCK ? fd : -ENOENT;
        return;
    }
    trim_seek(fd, &status);
    opening->fd = TAKE_FD(fd);
}

/* Takes a shared lock, which keeps the result from being evicted. evict.c holds the exclusive lock
 * for an instant, so retry briefly. A longer holder's lock prevents eviction just as well. */
static void open_result(void *userdata) {
    Opening *opening = userdata;
    opening->fd = sealed_open(&opening->user_folder, &opening->sealed, &opening->data->closing);
    for (unsigned i = 0; opening->fd >= 0 && i < LOCK_TRIES; i++) {
        if (flock(opening->fd, LOCK_SH | LOCK_NB) == 0 || errno != EWOULDBLOCK)
            return;
        usleep(USEC_PER_MSEC);
    }
}

static void on_opened(void *userdata) {
    _cleanup_free_ Opening *opening = userdata;
    list_remove(&opening->link);
    if (opening->kind == FILE_RESULT && (opening->fd >= 0 || opening->fd == -ENODATA))
        data_note_check(opening->data, &opening->sealed, opening->fd >= 0);
    opening->done(opening->userdata, opening->fd);
}

static Opening *opening_new(Data *data, const Task *task, DataOpened done, void *userdata) {
    Opening *opening = xnew(Opening);
    *opening = (Opening){
        .data = data,
        .user_folder = data_user_folder(data, task_batch(task)),
        .done = done,
        .userdata = userdata,
    };
    return opening;
}

void data_open_log(Data *data, const Task *task, uint32_t attempt, int stream, DataOpened done,
                   void *userdata) {
    Opening *opening = opening_new(data, task, done, userdata);
    opening->kind = stream == STDERR_FILENO ? FILE_STDERR : FILE_STDOUT;
    opening->sealed.key = (FileKey){task_id(task), attempt};
    workers_run_for(data->quick, work_user(&opening->user_folder), open_log, on_opened, opening);
}

void data_open_result(Data *data, Task *task, DataOpened done, void *userdata) {
    Opening *opening = opening_new(data, task, done, userdata);
    opening->kind = FILE_RESULT;
    opening->sealed = sealed_of(task);
    list_append(&data->openings, &opening->link);
    workers_run_for(data->bulk, work_user(&opening->user_folder), open_result, on_opened, opening);
}
