/* Removes the files that nothing needs. If a crash loses the list, the next garbage scan finds
 * them.
 *
 * Empty logs take no room, so their removal waits until no task has ended for a moment. Until then
 * they are spares: a task that starts renames them to its own logs, so a burst of tasks without
 * output neither creates nor removes a file. */

#include <fcntl.h>
#include <sys/stat.h>

#include "base/crash.h"
#include "daemon/core/output.h"
#include "daemon/files/data-private.h"

#define IDLE_DELAY (50 * USEC_PER_MSEC)
#define LONGEST_WAIT (10 * USEC_PER_SEC)
#define SPARES_SEARCHED 1024 /* where users take turns, all the others' lie on top of one's own */
#define LOGS (1U << FILE_STDOUT | 1U << FILE_STDERR)

typedef struct RemovalPass {
    Data *data;
    Removals removals;
} RemovalPass;

static bool is_empty(const UserFolder *user_folder, const char *path) {
    struct stat status;
    if (!user_folder->shared)
        return lstat(path, &status) == 0 && status.st_size == 0;
    _cleanup_close_ int fd = user_folder_open(user_folder, path, O_PATH);
    return fd >= 0 && fstat(fd, &status) == 0 && status.st_size == 0;
}

static void remove_files(const Data *data, const Removal *removal) {
    const UserFolder user_folder = data_user_folder_of_user(data, removal->uid);
    USER_FOLDER_ENTER(&user_folder);
    for (FileKind kind = 0; kind < FILE_EMPTY; kind++) {
        if (!((removal->kinds | removal->if_empty) >> kind & 1))
            continue;
        _cleanup_free_ char *path = user_folder_path(&user_folder, kind, removal->key);
        if (removal->kinds >> kind & 1 || is_empty(&user_folder, path))
            (void)user_folder_remove(&user_folder, path);
        else if (data->config.settings->log_size > 0)
            trim_log(&user_folder, path, data->config.settings->log_size);
    }
}

static void on_thread(void *userdata) {
    const RemovalPass *pass = userdata;
    for (size_t i = 0; i < pass->removals.n; i++)
        remove_files(pass->data, &pass->removals.items[i]);
}

static void on_loop(void *userdata) {
    RemovalPass *pass = userdata;
    Data *data = pass->data;
    for (size_t i = 0; data->disk_quotas && i < pass->removals.n; i++) {
        uid_t uid = pass->removals.items[i].uid;
        if (i == 0 || uid != pass->removals.items[i - 1].uid)
            data_count_disk(data, core_owner(data->core, uid));
    }
    free(pass->removals.items);
    free(pass);
}

void removals_flush(Data *data) {
    timer_stop(&data->removal_timer);
    if (data->removals.n == 0)
        return;
    RemovalPass *pass = xnew(RemovalPass);
    *pass = (RemovalPass){data, TAKE(data->removals, (Removals){0})};
    workers_run(data->sweeper, on_thread, on_loop, pass);
}

static void on_due(void *userdata) {
    removals_flush(userdata);
}

bool data_take_spare(Data *data, uid_t uid, FileKey *ret) {
    Removals *removals = &data->removals;
    /* With a cap on logs, those that are not empty have yet to be trimmed. */
    size_t searched = data->config.settings->log_size > 0 ? 0 : MIN(removals->n, SPARES_SEARCHED);
    for (size_t i = 1; i <= searched; i++) {
        Removal *removal = &removals->items[removals->n - i];
        if (removal->uid == uid && removal->kinds == 0) {
            *ret = removal->key;
            *removal = removals->items[--removals->n];
            return true;
        }
    }
    return false;
}

void data_tidy(Data *data, uid_t uid, FileKey key, unsigned leftovers) {
    if (leftovers == 0)
        return;
    unsigned kinds = (leftovers & LEFT_DRAFT ? 1U << FILE_DRAFT : 0) |
                     (leftovers & LEFT_INPUTS ? 1U << FILE_INPUTS : 0) |
                     (leftovers & LEFT_TMP ? 1U << FILE_TMP : 0) |
                     (leftovers & LEFT_SCRIPT ? 1U << FILE_SCRIPT : 0);
    VECTOR_PUSH(&data->removals,
                (Removal){uid, key, (uint8_t)kinds, leftovers & LEFT_LOGS ? LOGS : 0});

    usec_t now = data->core->now.monotonic;
    bool frees_room = (leftovers & (LEFT_DRAFT | LEFT_TMP)) || data->config.settings->log_size > 0;
    if (data->removals.n == 1)
        data->removals_due = now + LONGEST_WAIT;
    if (frees_room)
        data->removals_due = MIN(data->removals_due, now + IDLE_DELAY);
    timer_start(&data->removal_timer, data->config.loop, MIN(data->removals_due, now + IDLE_DELAY),
                on_due, data);
}

void remove_garbage(Data *data) {
    _cleanup_free_ Garbage *all = NULL;
    size_t n = core_take_garbage(data->core, &all);
    if (n == 0 && data->scanned.n == 0)
        return;
    crash_point("runner-before-removal");
    for (size_t i = 0; i < data->scanned.n; i++)
        VECTOR_PUSH(&data->removals, data->scanned.items[i]);
    VECTOR_CLEAR(&data->scanned);
    for (size_t i = 0; i < n; i++) {
        const Garbage *garbage = &all[i];
        for (uint32_t attempt = 1; attempt <= garbage->n_logs; attempt++)
            VECTOR_PUSH(
                &data->removals,
                (Removal){garbage->uid, {garbage->id, attempt}, LOGS | 1U << FILE_REJECTED, 0});
        if (garbage->result > 0)
            VECTOR_PUSH(
                &data->removals,
                (Removal){garbage->uid, {garbage->id, garbage->result}, 1U << FILE_RESULT, 0});
    }
    removals_flush(data);
}
