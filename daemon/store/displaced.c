#include "daemon/store/displaced.h"

#include <stdio.h>

#include "base/file-identity.h"

/* Whether another program has overwritten the database file. After a checkpoint, the file's
 * generation is one less than the log's. A backup with that same generation has the same contents,
 * so it does no harm. */
static bool is_overwritten(const StoreFiles *files) {
    uint64_t generation = 0;
    int r = database_peek_generation(files->path, &generation);
    return r == -EBADMSG || (r >= 0 && generation + 1 != files->db.generation);
}

bool store_files_are_in_place(StoreFiles *files, bool in_checkpoint) {
    struct stat found;
    if (!path_leads_to(files->path, &files->file, &found))
        return false;
    if (in_checkpoint || !files->is_whole || file_looks_unchanged(&files->file, &found))
        return true;

    files->file = found; /* it may only have been touched */
    files->overwritten = is_overwritten(files);
    return !files->overwritten;
}

bool store_files_have_log(const StoreFiles *files) {
    struct stat log;
    return fstat(files->log_fd, &log) < 0 || path_leads_to(files->log_path, &log, NULL);
}

/* The write-ahead log must not stay at its path, as SQLite would apply it to any database that is
 * put there. It is checkpointed into our database if that is intact, and otherwise renamed to
 * *.old. */
void store_files_disown(StoreFiles *files) {
    database_close(&files->reader);
    bool is_merged = store_files_have_log(files) && !files->overwritten &&
                     database_checkpoint(&files->db, false) >= 0;
    if (store_files_have_log(files)) {
        _cleanup_free_ char *aside = xasprintf("%s.old", files->log_path);
        if ((is_merged ? unlink(files->log_path) : rename(files->log_path, aside)) == 0)
            unlink(files->mark_path);
    }
    sqlite3_db_config(files->db.sql, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    files->disowned = true;
}
