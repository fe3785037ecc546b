#include "daemon/store/sizes.h"

#include <search.h>

#include "daemon/core/batch-quota.h"

#define ROWS_PER_READ 20000
#define ROWS_PER_BATCH 8 /* what its seeks cost, in rows of tasks */

/* SQLite knows the length of a blob without reading it. */
static const char query[] =
    "SELECT first + tasks, uid, environment,"
    " (SELECT length(list) FROM environments WHERE id = b.environment),"
    " (SELECT count(*) FROM tasks WHERE id BETWEEN b.first AND b.first + b.tasks - 1),"
    " length(options) + length(record) + ?2"
    " + (SELECT total(length(options)) FROM specs WHERE batch = b.first)"
    " + (SELECT total(length(more) + ?3) FROM tasks"
    "    WHERE id BETWEEN b.first AND b.first + b.tasks - 1)"
    " + (SELECT total(length(more) + ?3) FROM spans"
    "    WHERE first BETWEEN b.first AND b.first + b.tasks - 1)"
    " FROM batches AS b WHERE first >= ?1 ORDER BY first";

enum {
    COLUMN_END,
    COLUMN_UID,
    COLUMN_ENVIRONMENT,
    COLUMN_ENVIRONMENT_BYTES,
    COLUMN_ROWS,
    COLUMN_BYTES
};

DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_finalize)

static int compare_ids(const void *a, const void *b) {
    return CMP(*(const uint64_t *)a, *(const uint64_t *)b);
}

static bool is_new_environment(StoreSizes *sizes, uint64_t id) {
    if (tfind(&id, &sizes->environments, compare_ids))
        return false;
    uint64_t *key = xnew(uint64_t);
    *key = id;
    if (!tsearch(key, &sizes->environments, compare_ids))
        out_of_memory();
    return true;
}

static void add_bytes(StoreSizes *sizes, uid_t uid, uint64_t bytes) {
    for (size_t i = 0; i < sizes->users.n; i++)
        if (sizes->users.items[i].uid == uid) {
            sizes->users.items[i].bytes += bytes;
            return;
        }
    VECTOR_PUSH(&sizes->users, (UserSize){uid, bytes});
}

static uint64_t column(sqlite3_stmt *statement, int index) {
    return (uint64_t)sqlite3_column_int64(statement, index);
}

int store_sizes_read(StoreSizes *sizes, Database *db) {
    _cleanup_(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v2(db->sql, query, sizeof(query), &statement, NULL) != SQLITE_OK)
        return database_fail(db, -EIO, "%s", sqlite3_errmsg(db->sql));
    sqlite3_bind_int64(statement, 1, (int64_t)sizes->from);
    sqlite3_bind_int64(statement, 2, STORED_BYTES_PER_BATCH);
    sqlite3_bind_int64(statement, 3, STORED_BYTES_PER_TASK);

    for (uint64_t cost = 0; cost < ROWS_PER_READ;) {
        int r = sqlite3_step(statement);
        sizes->is_complete = r == SQLITE_DONE;
        if (r != SQLITE_ROW)
            return sizes->is_complete ? 0 : database_fail(db, -EIO, "%s", sqlite3_errmsg(db->sql));
        uint64_t bytes = column(statement, COLUMN_BYTES);
        if (is_new_environment(sizes, column(statement, COLUMN_ENVIRONMENT)))
            bytes += column(statement, COLUMN_ENVIRONMENT_BYTES);
        add_bytes(sizes, (uid_t)column(statement, COLUMN_UID), bytes);
        sizes->from = column(statement, COLUMN_END);
        cost += ROWS_PER_BATCH + column(statement, COLUMN_ROWS);
    }
    return 0;
}

uint64_t store_sizes_of(const StoreSizes *sizes, uid_t uid) {
    for (size_t i = 0; i < sizes->users.n; i++)
        if (sizes->users.items[i].uid == uid)
            return sizes->users.items[i].bytes;
    return 0;
}

void store_sizes_clear(StoreSizes *sizes) {
    tdestroy(sizes->environments, free);
    free(sizes->users.items);
    *sizes = (StoreSizes){0};
}
