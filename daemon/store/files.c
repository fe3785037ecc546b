#include "daemon/store/files.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/crash.h"
#include "daemon/store/journal.h"
#include "daemon/store/load.h"
#include "daemon/store/store.h"
#include "daemon/store/upgrade.h"

static int open_private(const char *path, int flags) {
    return open(path, O_RDWR | O_CREAT | O_CLOEXEC | flags, 0600);
}

static int fail_errno(StoreFiles *files) {
    return database_fail(&files->db, negative_errno(errno), "%s", strerror(errno));
}

/* -1 if it is missing. */
static off_t file_size(const char *path) {
    struct stat st;
    return stat(path, &st) < 0 && errno == ENOENT ? -1 : st.st_size;
}

/* Builds the store under another name and then renames it, so that an empty or partial store always
 * means damage. */
static int create(StoreFiles *files) {
    _cleanup_free_ char *draft = xasprintf("%s-new", files->path);
    _cleanup_close_ int fd = open_private(draft, O_TRUNC);
    if (fd < 0)
        return fail_errno(files);
    int r = database_create(&files->db, draft);
    if (r < 0)
        return r;

    crash_point("store-before-rename");
    unlink(files->mark_path);
    return fsync(fd) < 0 || rename(draft, files->path) < 0 ? fail_errno(files) : 0;
}

static int open_database(StoreFiles *files) {
    /* SQLite would delete the log of an empty file. */
    off_t size = file_size(files->path);
    if (size == 0)
        return database_fail(&files->db, -EBADMSG, "it is empty");
    if (size < 0 && file_size(files->log_path) > 0)
        return database_fail(&files->db, -EBADMSG, "it is missing, but its log is there");

    int r = size < 0 ? create(files) : 0;
    return r ?: database_open(&files->db, files->path);
}

static int check_log(StoreFiles *files, Error *error) {
    _cleanup_close_ int mark_fd = open(files->mark_path, O_RDONLY | O_CLOEXEC);
    files->log_fd = open_private(files->log_path, 0);
    if (files->log_fd < 0)
        return error_set_errno(error, errno, "cannot open the store's log %s", files->log_path);
    if (journal_is_whole(files->log_fd, mark_fd, files->db.generation))
        return 0;
    return error_set(error, ERROR_FAILED,
                     "the store's log %s is damaged: changes that were synced are missing\n"
                     "nothing was changed; to go on without them, so that tasks may be lost or run "
                     "again, remove %s",
                     files->log_path, files->mark_path);
}

static int explain(const StoreFiles *files, int r, Error *error) {
    const char *path = files->path, *cause = files->db.cause;
    if (r == -EBADMSG)
        return error_set(
            error, ERROR_FAILED,
            "the store %s is damaged: %s\n"
            "nothing was changed; restore it from a backup, or move %s* to another "
            "folder to start with an empty queue, which kills the tasks that still run",
            path, cause, path);
    if (r == -EPROTONOSUPPORT)
        return error_set(
            error, ERROR_FAILED,
            "the store %s is from a newer cgsched: %s\n"
            "nothing was changed; use the newer release, or move %s* to another "
            "folder to start with an empty queue, which kills the tasks that still run",
            path, cause, path);
    return error_set(error, r == -ENOSPC ? ERROR_NO_SPACE : ERROR_FAILED,
                     "cannot open the store %s: %s%s", path, cause,
                     r == -EBUSY ? "\nclose that program, and try again"
                     : r == -ENOSPC && files->db.version < STORE_VERSION
                         ? "\nit is of an earlier release, and is left so: make room to upgrade it"
                         : "");
}

/* Starts with a checkpoint, which syncs the log. The last daemon may have left it unsynced, and a
 * repeated request is acknowledged from what it holds. */
static int begin_writing(StoreFiles *files, const char *folder) {
    _cleanup_free_ char *reserved_space_path = xasprintf("%s/" RESERVED_SPACE_FILE, folder);
    _cleanup_close_ int folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder_fd < 0 || (files->path_fd = open(files->path, O_PATH | O_CLOEXEC)) < 0 ||
        (files->mark_fd = open_private(files->mark_path, 0)) < 0 ||
        (files->reserved_space.fd = open_private(reserved_space_path, 0)) < 0 ||
        fsync(folder_fd) < 0)
        return fail_errno(files);

    int r = database_checkpoint(&files->db, false);
    if (r == -ENOSPC && reserved_space_release(&files->reserved_space))
        r = database_checkpoint(&files->db, false);
    /* This needs room for a second copy. Without that, it is tried again at the next start. */
    if (r >= 0 && database_make_shrinking(&files->db) != 0)
        r = database_checkpoint(&files->db, true);
    store_files_note_checkpoint(files, r);
    if (r == -ENOSPC) /* what is there can still be listed */
        return fdatasync(files->log_fd) < 0 ? fail_errno(files) : 0;
    reserved_space_has_room(&files->reserved_space, 0);
    return r;
}

int store_files_open(StoreFiles *files, const char *folder, Core *core, Error *error) {
    *files = (StoreFiles){
        .path = xasprintf("%s/" STORE_FILE, folder),
        .log_path = xasprintf("%s/" STORE_FILE "-wal", folder),
        .mark_path = xasprintf("%s/" STORE_FILE "-mark", folder),
        .log_fd = -1,
        .mark_fd = -1,
        .path_fd = -1,
        .reserved_space.fd = -1,
    };
    int r = open_database(files);
    if (r < 0)
        return explain(files, r, error);
    r = check_log(files, error);
    if (r < 0)
        return r;
    r = database_load(&files->db, core) ?: database_upgrade(&files->db, core);
    r = r ?: begin_writing(files, folder);
    if (r >= 0 && (r = database_open_reader(&files->reader, files->path)) < 0)
        database_fail(&files->db, r, "%s", files->reader.cause);
    return r < 0 ? explain(files, r, error) : 0;
}

void store_files_note_checkpoint(StoreFiles *files, int result) {
    files->is_whole = result >= 0;
    (void)fstat(files->path_fd, &files->file);
}

void store_files_close(StoreFiles *files) {
    database_close(&files->reader);
    database_close(&files->db);
    /* Without a log the file is whole by itself, and a backup may be put in its place. */
    if (files->mark_fd >= 0 && !files->disowned && file_size(files->log_path) < 0)
        unlink(files->mark_path);
    safe_close(files->log_fd);
    safe_close(files->mark_fd);
    safe_close(files->path_fd);
    safe_close(files->reserved_space.fd);
    free(files->path);
    free(files->log_path);
    free(files->mark_path);
}
