/* Looks through the whole data folder for files that should be gone: those that a crash left, once
 * at the start, and logs that are past `keep-logs`, from time to time. */

#include <fcntl.h>

#include "daemon/files/data-private.h"

#define SCANS_PER_LIFE 8 /* so a log stays an eighth too long at most */
#define LONGEST_PAUSE (3600 * USEC_PER_SEC)

typedef struct GarbageScan {
    Data *data;
    bool with_results;
    Removals found;
} GarbageScan;

typedef void (*Visit)(GarbageScan *scan, const UserFolder *user_folder, const char *folder,
                      const char *name);

/* Visits the entries that begin with a digit, as all of ours do. `folder` ends in a slash. */
static void visit_folder(GarbageScan *scan, const UserFolder *user_folder, const char *folder,
                         Visit visit) {
    int fd = user_folder_open_folder(user_folder, folder, O_RDONLY);
    _cleanup_(closedirp) DIR *entries = fd < 0 ? NULL : fdopendir(fd);
    if (!entries)
        safe_close(fd);
    for (const struct dirent *entry;
         entries && !atomic_load(&scan->data->closing) && (entry = readdir(entries));)
        if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
            visit(scan, user_folder, folder, entry->d_name);
}

static void visit_each_user(GarbageScan *scan, const char *subfolder, Visit visit) {
    const Data *data = scan->data;
    _cleanup_(closedirp) DIR *root = opendir(data->root);
    for (UserFolder user_folder; data_next_user_folder(data, root, &user_folder);) {
        _cleanup_free_ char *folder =
            xasprintf("%s/%u/%s/", user_folder.root, user_folder.uid, subfolder);
        USER_FOLDER_ENTER(&user_folder);
        visit_folder(scan, &user_folder, folder, visit);
    }
}

static FileKey key_of(const char *name) {
    char *rest;
    TaskId id = strtoull(name, &rest, 10);
    return (FileKey){id, *rest == '.' ? (uint32_t)strtoul(rest + 1, NULL, 10) : 0};
}

/* Removes a file from the work folder unless its attempt is live. This covers names that a task
 * derives from ours, such as "$CGSCHED_RESULT.tmp". */
static void sweep_work(GarbageScan *scan, const UserFolder *user_folder, const char *folder,
                       const char *name) {
    FileKey key = key_of(name);
    const Task *task = core_find(scan->data->core, key.id);
    _cleanup_free_ char *path = xasprintf("%s%s", folder, name);
    if (!task || !task->attempt || task->n_attempts != key.attempt)
        (void)user_folder_remove(user_folder, path);
}

static void note_file(GarbageScan *scan, const UserFolder *user_folder, const char *folder,
                      const char *name) {
    FileKey key = key_of(name);
    _cleanup_free_ char *path = xasprintf("%s%s", folder, name);
    for (FileKind kind = 0; kind <= FILE_RESULT; kind++) {
        _cleanup_free_ char *expected = user_folder_path(user_folder, kind, key);
        if (streq(path, expected)) {
            VECTOR_PUSH(&scan->found, (Removal){user_folder->uid, key, (uint8_t)(1U << kind), 0});
            return;
        }
    }
}

static void note_bucket(GarbageScan *scan, const UserFolder *user_folder, const char *folder,
                        const char *name) {
    _cleanup_free_ char *bucket = xasprintf("%s%s/", folder, name);
    visit_folder(scan, user_folder, bucket, note_file);
}

static void on_thread(void *userdata) {
    GarbageScan *scan = userdata;
    visit_each_user(scan, "logs", note_bucket);
    if (scan->with_results)
        visit_each_user(scan, "results", note_bucket);
}

/* Never true for a file of a future task or attempt, whose name could come into use before the
 * removal. */
static bool is_obsolete(const Data *data, const Removal *file) {
    const Core *core = data->core;
    const Task *task = core_find(core, file->key.id);
    if (!task || task->forgotten)
        return file->key.id < core->next_id;
    if (file->key.attempt > task->n_attempts)
        return false;

    const Result *result = task_result(task);
    if (file->kinds == 1U << FILE_RESULT)
        return file->key.attempt < task->n_attempts ||
               (!task->attempt && (!result || result->gone));
    usec_t life = data->config.settings->keep_logs;
    return life > 0 && task_has_ended(task) &&
           saturating_add(task->outcome.ended_at, life) <= core->now.realtime;
}

static void begin(Data *data, bool with_results);

static void on_due(void *userdata) {
    begin(userdata, false);
}

static void on_loop(void *userdata) {
    _cleanup_free_ GarbageScan *scan = userdata;
    Data *data = scan->data;
    bool closing = atomic_load(&data->closing);
    for (size_t i = 0; i < scan->found.n && !closing; i++)
        if (is_obsolete(data, &scan->found.items[i]))
            VECTOR_PUSH(&data->scanned, scan->found.items[i]);
    free(scan->found.items);

    usec_t life = data->config.settings->keep_logs;
    usec_t pause = MAX(MIN(life / SCANS_PER_LIFE, LONGEST_PAUSE), USEC_PER_SEC);
    if (life > 0 && !closing)
        timer_start(&data->garbage_scan_timer, data->config.loop,
                    clock_now(CLOCK_MONOTONIC) + pause, on_due, data);
}

static void begin(Data *data, bool with_results) {
    GarbageScan *scan = xnew(GarbageScan);
    *scan = (GarbageScan){.data = data, .with_results = with_results};
    workers_run(data->sweeper, on_thread, on_loop, scan);
}

void data_sweep(Data *data) {
    visit_each_user(&(GarbageScan){.data = data}, "work", sweep_work);
    begin(data, true);
}
