/* Enforces `log-size` by keeping only the end of each log.
 *
 * A task writes straight to its log, so the beginning is dropped by punching a hole. That cannot
 * race with a write, and the offsets of readers stay valid. */

#include <fcntl.h>
#include <sys/stat.h>

#include "daemon/files/data-private.h"

#define SHORTEST_PAUSE (100 * USEC_PER_MSEC)
#define PAUSE_PER_PASS 50 /* so that thousands of running tasks cost a fiftieth of a core */
/* The sticky bit marks a log in which we punched the hole. It means nothing else on a regular
 * file. */
#define TRIMMED S_ISVTX

typedef struct TrimPass {
    Data *data;
    Removals logs;
    usec_t took;
} TrimPass;

void trim_log(const UserFolder *user_folder, const char *path, uint64_t most) {
    _cleanup_close_ int fd = user_folder_open(user_folder, path, O_WRONLY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) < 0 || !S_ISREG(status.st_mode))
        return;
    off_t hole = (off_t)saturating_sub((uint64_t)status.st_size, most);
    hole -= hole % status.st_blksize;
    if (hole == 0 || ((status.st_mode & TRIMMED) && lseek(fd, 0, SEEK_DATA) >= hole))
        return;

    (void)fchmod(fd, (status.st_mode & ALLPERMS) | TRIMMED);
    /* On a file system without holes, the log is emptied instead. */
    if (fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, hole) < 0 &&
        errno == EOPNOTSUPP)
        (void)!ftruncate(fd, 0);
}

void trim_seek(int fd, const struct stat *status) {
    if (status->st_mode & TRIMMED)
        (void)lseek(fd, 0, SEEK_DATA);
}

static void on_thread(void *userdata) {
    TrimPass *pass = userdata;
    usec_t began = clock_now(CLOCK_THREAD_CPUTIME_ID);
    for (size_t i = 0; i < pass->logs.n; i++) {
        const UserFolder user_folder =
            data_user_folder_of_user(pass->data, pass->logs.items[i].uid);
        USER_FOLDER_ENTER(&user_folder);
        for (FileKind kind = FILE_STDOUT; kind <= FILE_STDERR; kind++) {
            _cleanup_free_ char *path =
                user_folder_path(&user_folder, kind, pass->logs.items[i].key);
            trim_log(&user_folder, path, pass->data->config.settings->log_size);
        }
    }
    pass->took = clock_now(CLOCK_THREAD_CPUTIME_ID) - began;
}

static void on_loop(void *userdata) {
    _cleanup_free_ TrimPass *pass = userdata;
    pass->data->trim_busy = false;
    pass->data->trim_pause = pass->took * PAUSE_PER_PASS;
    free(pass->logs.items);
}

static void on_due(void *userdata) {
    Data *data = userdata;
    TrimPass *pass = xnew(TrimPass);
    pass->data = data;
    LIST_FOREACH (attempt, &data->core->attempts, Attempt, link)
        if (attempt->running && spec_has_files(attempt->task->spec))
            VECTOR_PUSH(&pass->logs, (Removal){attempt->uid, {attempt->id, attempt->number}, 0, 0});
    data->trim_busy = true;
    workers_run(data->quick, on_thread, on_loop, pass);
}

void trim_watch(Data *data) {
    if (data->config.settings->log_size > 0 && !data->trim_busy &&
        !timer_is_started(&data->trim_timer) && !list_is_empty(&data->core->attempts))
        timer_start(&data->trim_timer, data->config.loop,
                    data->core->now.monotonic + MAX(data->trim_pause, SHORTEST_PAUSE), on_due,
                    data);
}
