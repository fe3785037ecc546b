#include "daemon/files/data.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"
#include "daemon/core/output.h"
#include "daemon/core/result.h"
#include "daemon/files/data-private.h"

#define BULK_THREADS 16 /* they mostly wait for syncs, which the file system merges */
#define QUICK_THREADS 4
#define FDS_PER_BULK_THREAD 32 /* of the limit; so a low one is not used up by sealing */
#define NOBODY 65534
#define ZFS_SUPER_MAGIC 0x2fc12fc1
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

static bool is_local(const char *folder) {
    static const uint32_t types[] = {EXT4_SUPER_MAGIC, XFS_SUPER_MAGIC,       BTRFS_SUPER_MAGIC,
                                     F2FS_SUPER_MAGIC, OVERLAYFS_SUPER_MAGIC, TMPFS_MAGIC,
                                     ZFS_SUPER_MAGIC};
    struct statfs status = {0};
    (void)statfs(folder, &status);
    for (size_t i = 0; i < ELEMENTSOF(types); i++)
        if ((uint32_t)status.f_type == types[i])
            return true;
    return false;
}

static unsigned bulk_threads(void) {
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    return (unsigned)MIN(MAX(limit.rlim_max / FDS_PER_BULK_THREAD, 1), BULK_THREADS);
}

static int set_up(Data *data, Error *error) {
    const DataConfig *config = &data->config;
    int r = make_folders(config->folder, config->shared ? 0711 : 0700);
    if (r < 0)
        return error_set_errno(error, r, "cannot make the data folder %s", config->folder);

    /* The administrator's own links are followed here, once. */
    data->root = config->shared ? realpath(config->folder, NULL) : xstrdup(config->folder);
    struct stat status;
    if (!data->root || stat(data->root, &status) < 0)
        return error_set_errno(error, errno, "cannot use the data folder %s", config->folder);
    if (config->shared && (status.st_uid != 0 || (status.st_mode & (S_IWGRP | S_IWOTH))))
        return error_set(error, ERROR_INVALID,
                         "others than root can write to the data folder %s\n"
                         "give it to root, with mode 0711",
                         data->root);
    if (config->shared && chmod(data->root, (status.st_mode & ALLPERMS) | 0111) < 0)
        return error_set_errno(error, errno, "cannot let users into %s", data->root);
    data->is_local = is_local(data->root);

    if ((r = workers_new(config->loop, bulk_threads(), &data->bulk, error)) < 0 ||
        (r = workers_new(config->loop, QUICK_THREADS, &data->quick, error)) < 0)
        return r;
    return workers_new(config->loop, 1, &data->sweeper, error);
}

int data_new(const DataConfig *config, Data **ret, Error *error) {
    Data *data = xnew(Data);
    data->config = *config;
    data->margin = DISK_MARGIN;
    list_init(&data->openings);
    list_init(&data->retrying);
    int r = set_up(data, error);
    if (r < 0) {
        data_free(data);
        return r;
    }
    *ret = data;
    return 0;
}

void data_free(Data *data) {
    if (!data)
        return;
    atomic_store(&data->closing, true);
    timers_give_up(data);
    workers_free(data->bulk);
    workers_free(data->quick);
    tidy_flush(data);
    workers_free(data->sweeper);
    timer_stop(&data->quota_timer);
    timer_stop(&data->garbage_scan_timer);
    timer_stop(&data->trim_timer);
    free(data->scanned.items);
    free(data->root);
    free(data);
}

const char *data_folder(const Data *data) {
    return data->root;
}

void data_disown(Data *data) {
    atomic_store(&data->disowned, true);
}

void data_discount_room(Data *data, uint64_t size) {
    data->margin = DISK_MARGIN + size;
}

const char *data_obstacle(const Data *data) {
    return data->n_stalled > 0 ? data->obstacle : NULL;
}

void data_set_core(Data *data, Core *core) {
    data->core = core;
}

void data_collect(Data *data) {
    tidy_garbage(data);
    evict_over_quota(data);
    trim_watch(data);
}

UserFolder data_user_folder(const Data *data, const Batch *batch) {
    UserFolder user_folder = data_user_folder_of_user(data, batch->owner->uid);
    user_folder.gid = batch->credentials.gid;
    return user_folder;
}

/* Its group will do for all but making files. */
UserFolder data_user_folder_of_user(const Data *data, uid_t uid) {
    return (UserFolder){data->root, data->config.shared, uid, NOBODY, data->tag, &data->disowned};
}

bool data_next_user_folder(const Data *data, DIR *root, UserFolder *ret) {
    for (const struct dirent *entry; root && (entry = readdir(root));) {
        int64_t uid;
        if (parse_integer(entry->d_name, &uid, NULL) < 0 || uid < 0 || uid >= UINT32_MAX)
            continue;
        *ret = data_user_folder_of_user(data, (uid_t)uid);
        return true;
    }
    return false;
}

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
    /* An empty log may be going to another task: it is leased, or has lost its name meanwhile. */
    _cleanup_close_ int named = user_folder_open(&opening->user_folder, path, O_PATH);
    struct stat status;
    if (fd < 0 || named == -ENOENT || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode)) {
        opening->fd = fd < 0 && fd != -EWOULDBLOCK ? fd : -ENOENT;
        return;
    }
    trim_seek(fd, &status);
    opening->fd = TAKE_FD(fd);
}

/* An eviction's test holds the lock for an instant. Whoever holds it longer guards it as well. */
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
    workers_run(data->quick, open_log, on_opened, opening);
}

void data_open_result(Data *data, Task *task, DataOpened done, void *userdata) {
    Opening *opening = opening_new(data, task, done, userdata);
    opening->kind = FILE_RESULT;
    opening->sealed = sealed_of(task);
    list_append(&data->openings, &opening->link);
    workers_run(data->bulk, open_result, on_opened, opening);
}
