/* Looks through the whole data folder for files that should be gone: those that a crash left, once
 * at the start, and logs that are past `keep-logs`, from time to time. */

#include <fcntl.h>

#include "daemon/files/data-private.h"
#include "daemon/history/scan.h"

#define SCANS_PER_LIFE 8 /* so a log stays an eighth too long at most */
#define LONGEST_PAUSE (3600 * USEC_PER_SEC)

typedef struct GarbageScan {
    Data *data;
    bool with_results;
    Removals found; /* sorted by id */

    /* While they are compared with their tasks. */
    Ids ids, with_result;
    usec_t expired_by; /* the logs of a task that ended by then are past `keep-logs`; or 0 */
    size_t n_judged;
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

/* Removes a file from the work folder unless its attempt is live. This covers names that a task
 * derives from ours, such as "$CGSCHED_RESULT.tmp". */
static void sweep_work(GarbageScan *scan, const UserFolder *user_folder, const char *folder,
                       const char *name) {
    FileKey key = file_key_of_name(name);
    const Task *task = core_find(scan->data->core, key.id);
    _cleanup_free_ char *path = xasprintf("%s%s", folder, name);
    if (task && task->attempt && task->n_attempts == key.attempt)
        return;
    /* A TMPDIR can be huge, so a thread removes it, if its name cannot come into use meanwhile. */
    _cleanup_free_ char *tmp = user_folder_path(user_folder, FILE_TMP, key);
    if (streq(path, tmp) &&
        (task ? key.attempt <= task->n_attempts : key.id < scan->data->core->next_id))
        VECTOR_PUSH(&scan->data->scanned, (Removal){user_folder->uid, key, 1U << FILE_TMP, 0});
    else
        (void)user_folder_remove(user_folder, path);
}

static void note_file(GarbageScan *scan, const UserFolder *user_folder, const char *folder,
                      const char *name) {
    FileKey key = file_key_of_name(name);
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

static int compare_ids(const void *a, const void *b) {
    return CMP(((const Removal *)a)->key.id, ((const Removal *)b)->key.id);
}

static void on_thread(void *userdata) {
    GarbageScan *scan = userdata;
    visit_each_user(scan, "logs", note_bucket);
    if (scan->with_results)
        visit_each_user(scan, "results", note_bucket);
    if (scan->found.n > 1)
        qsort(scan->found.items, scan->found.n, sizeof(Removal), compare_ids);
    for (size_t i = 0; i < scan->found.n; i++) {
        const Removal *file = &scan->found.items[i];
        if (file->key.id == 0 || file->key.id > TASK_ID_MAX)
            continue;
        if (!ids_contains(&scan->ids, file->key.id))
            ids_add(&scan->ids, file->key.id);
        if (file->kinds == 1U << FILE_RESULT && !ids_contains(&scan->with_result, file->key.id))
            ids_add(&scan->with_result, file->key.id);
    }
    if (scan->ids.failed || scan->with_result.failed)
        out_of_memory();
}

/* Never true for a file of a future attempt, whose name could come into use before the removal. */
static bool is_obsolete(const GarbageScan *scan, const Removal *file, const Task *task) {
    if (task->forgotten)
        return true;
    if (file->key.attempt > task->n_attempts)
        return false;
    const Result *result = task_result(task);
    if (file->kinds == 1U << FILE_RESULT)
        return file->key.attempt < task->n_attempts ||
               (!task->attempt && (!result || result->gone));
    return task_has_ended(task) && scan->expired_by > 0 &&
           task->outcome.ended_at <= scan->expired_by;
}

/* Most archived tasks need not be read: their logs stay. */
static Depth depth_to_judge(const void *userdata, const Span *span) {
    const GarbageScan *scan = userdata;
    const Batch *batch = span->batch;
    return !batch->is_copy || batch->n_forgotten > 0 ||
                   ids_overlap(&scan->with_result, span->range) ||
                   batch->summary.first_ended_at <= scan->expired_by
               ? DEPTH_TASKS
               : DEPTH_SUMMARY;
}

/* Judges the files up to an id. Those that the span, which may be NULL, does not cover have no
 * task. */
static void judge_up_to(GarbageScan *scan, TaskId last, const Span *span) {
    for (; scan->n_judged < scan->found.n; scan->n_judged++) {
        const Removal *file = &scan->found.items[scan->n_judged];
        TaskId id = file->key.id;
        if (id > last)
            return;
        if (!span || id < span->range.first ||
            (span->batch->tasks && is_obsolete(scan, file, batch_task(span->batch, id))))
            VECTOR_PUSH(&scan->data->scanned, *file);
    }
}

static bool judge_span(void *scan, const Span *span) {
    judge_up_to(scan, span->range.last, span);
    return true;
}

static void begin(Data *data, bool with_results);

static void on_due(void *userdata) {
    begin(userdata, false);
}

static void on_judged(void *userdata, int r) {
    _cleanup_free_ GarbageScan *scan = userdata;
    Data *data = scan->data;
    if (r >= 0 && scan->ids.n > 0)
        judge_up_to(scan, scan->ids.ranges[scan->ids.n - 1].last, NULL);
    free(scan->found.items);
    ids_clear(&scan->ids);
    ids_clear(&scan->with_result);

    usec_t life = data->config.settings->keep_logs;
    usec_t pause = MAX(MIN(life / SCANS_PER_LIFE, LONGEST_PAUSE), USEC_PER_SEC);
    if (life > 0 && r != -ERROR_STOPPED)
        timer_start(&data->garbage_scan_timer, data->config.loop,
                    clock_now(CLOCK_MONOTONIC) + pause, on_due, data);
}

/* The files of ids that no task has had yet are left, as their names could come into use. */
static void on_loop(void *userdata) {
    GarbageScan *scan = userdata;
    Data *data = scan->data;
    _cleanup_ids_ Ids found = TAKE(scan->ids, (Ids){0});
    ids_add_within(&scan->ids, &found, (IdRange){1, data->core->next_id - 1});
    usec_t life = data->config.settings->keep_logs;
    scan->expired_by = life > 0 ? saturating_sub(data->core->now.realtime, life) : 0;

    int r =
        atomic_load(&data->closing)
            ? -ERROR_STOPPED
            : history_scan(data->history,
                           &(Scan){.ids = &scan->ids, .depth = depth_to_judge, .visit = judge_span},
                           (Completion){.done = on_judged, .userdata = scan});
    if (r != HISTORY_PENDING)
        on_judged(scan, r);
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

void data_settings_changed(Data *data) {
    if (data->config.settings->keep_logs > 0)
        timer_start(&data->garbage_scan_timer, data->config.loop, 0, on_due, data);
}
