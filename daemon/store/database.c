#include "daemon/store/database.h"

#include <endian.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/crash.h"

/* The lock is exclusive before the first read, so that the log needs no shared memory. With
 * synchronous = NORMAL, SQLite syncs only in a checkpoint and in the first write after one. */
#define PRAGMAS                                                                                    \
    "PRAGMA locking_mode = EXCLUSIVE; PRAGMA synchronous = NORMAL; PRAGMA cache_size = -512;"      \
    "PRAGMA temp_store = MEMORY; PRAGMA secure_delete = FAST; PRAGMA trusted_schema = OFF;"        \
    "PRAGMA cell_size_check = ON; PRAGMA journal_size_limit = 20000000"

/* The kernel drops a killed daemon's locks one by one, so the next can win the scheduler's lock a
 * moment before the store's is free. */
#define LOCK_TIMEOUT_MSEC 2000

int database_fail(Database *db, int r, const char *format, ...) {
    va_list args;
    va_start(args, format);
    vsnprintf(db->cause, sizeof(db->cause), format, args);
    va_end(args);
    return r;
}

static int check(Database *db, int code) {
    int cause;
    switch (code & 0xff) {
    case SQLITE_OK:
    case SQLITE_ROW:
    case SQLITE_DONE:
        return 0;
    case SQLITE_NOMEM:
        out_of_memory();
    case SQLITE_CORRUPT:
    case SQLITE_NOTADB:
    case SQLITE_ERROR: /* our statements are fixed, so it is the schema that is wrong */
        return database_fail(db, -EBADMSG, "%s", sqlite3_errmsg(db->sql));
    case SQLITE_BUSY:
        return database_fail(db, -EBUSY, "another program has it open");
    case SQLITE_FULL:
        cause = ENOSPC;
        break;
    case SQLITE_READONLY:
        return database_fail(db, -EIO, "it is read-only, or its file system is");
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        cause = sqlite3_system_errno(db->sql) ?: errno ?: EIO;
        break;
    default:
        return database_fail(db, -EIO, "%s", sqlite3_errmsg(db->sql));
    }
    bool full = cause == ENOSPC || cause == EDQUOT || cause == EFBIG;
    return database_fail(db, full ? -ENOSPC : -EIO, "%s", strerrordesc_np(cause));
}

static int execute(Database *db, const char *text) {
    return check(db, sqlite3_exec(db->sql, text, NULL, NULL, NULL));
}

static int prepare(Database *db, const char *text, sqlite3_stmt **ret) {
    return check(db, sqlite3_prepare_v3(db->sql, text, -1, SQLITE_PREPARE_PERSISTENT, ret, NULL));
}

DEFINE_CLEANUP(sqlite3_stmt *, sqlite3_finalize)

static int prepare_table(Database *db, Table table) {
    const Schema *schema = &schemas[table];
    _cleanup_buffer_ Buffer put = {0};
    buffer_printf(&put, "REPLACE INTO %s VALUES (?, ?", schema->name);
    for (const char *p = schema->columns; (p = strchr(p, ',')); p++)
        buffer_puts(&put, ", ?");
    buffer_putc(&put, ')');
    must(buffer_status(&put));

    _cleanup_free_ char *delete =
        xasprintf("DELETE FROM %s WHERE %s BETWEEN ? AND ?", schema->name, schema->key);
    return prepare(db, put.data, &db->put[table]) ?: prepare(db, delete, &db->delete[table]);
}

static int prepare_all(Database *db) {
    int r = prepare(db, "BEGIN", &db->begin) ?: prepare(db, "COMMIT", &db->commit);
    for (Table table = 0; r >= 0 && table < TABLE_COUNT; table++)
        r = prepare_table(db, table);
    if (r < 0)
        return r;
    return prepare(db, "DELETE FROM spans WHERE first BETWEEN ?1 AND ?2 AND last <= ?2",
                   &db->delete_spans);
}

static int connect_to(Database *db, const char *path) {
    *db = (Database){0};
    return check(
        db, sqlite3_open_v2(path, &db->sql, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, NULL));
}

int database_create(Database *db, const char *path) {
    _cleanup_buffer_ Buffer text = {0};
    buffer_printf(&text,
                  "PRAGMA locking_mode = EXCLUSIVE; PRAGMA page_size = 4096;"
                  "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF;"
                  "BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d;",
                  STORE_APPLICATION_ID, STORE_VERSION);
    for (const Schema *schema = schemas; schema < schemas + TABLE_COUNT; schema++) {
        buffer_printf(&text, "CREATE TABLE %s (%s, sum INTEGER, PRIMARY KEY (%s", schema->name,
                      schema->columns, schema->key);
        if (schema->key2)
            buffer_printf(&text, ", %s)) WITHOUT ROWID;", schema->key2);
        else
            buffer_puts(&text, "));");
    }
    buffer_puts(&text, "COMMIT; PRAGMA journal_mode = WAL");
    must(buffer_status(&text));

    int r = connect_to(db, path ?: ":memory:") ?: execute(db, text.data);
    if (r >= 0 && !path)
        return prepare_all(db);
    database_close(db);
    return r;
}

/* Leaves the statement at its first row. */
static int query(Database *db, const char *text, sqlite3_stmt **ret) {
    return prepare(db, text, ret) ?: check(db, sqlite3_step(*ret));
}

static int check_version(Database *db) {
    _cleanup_(sqlite3_finalizep) sqlite3_stmt *id = NULL, *version = NULL;
    int r = query(db, "PRAGMA application_id", &id) ?: query(db, "PRAGMA user_version", &version);
    if (r < 0)
        return r;

    int found = sqlite3_column_int(version, 0);
    if (sqlite3_column_int(id, 0) != STORE_APPLICATION_ID || found < 1)
        return database_fail(db, -EBADMSG, "it is not a store of cgsched");
    if (found > STORE_VERSION)
        return database_fail(db, -EPROTONOSUPPORT, "its version is %d, and this cgsched knows %d",
                             found, STORE_VERSION);
    return 0;
}

/* Loading reads every row, but not the list of free pages, which later writes rely on. */
static int check_pages(Database *db) {
    _cleanup_(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
    int r = query(db, "PRAGMA quick_check(1)", &statement);
    if (r < 0)
        return r;

    const char *answer = (const char *)sqlite3_column_text(statement, 0) ?: "";
    const char *last_line = strrchr(answer, '\n');
    if (!streq(answer, "ok"))
        return database_fail(db, -EBADMSG, "%s", last_line ? last_line + 1 : answer);
    return 0;
}

/* Replaces SQLite's own WAL hook, which would run checkpoints on the event loop's thread. */
static int note_frames(void *userdata, _unused_ sqlite3 *sql, _unused_ const char *name, int n) {
    ((Database *)userdata)->n_frames = (unsigned)n;
    return SQLITE_OK;
}

static int load_generation(void *userdata, const Value *row) {
    ((Database *)userdata)->generation = row[1].number;
    return 0;
}

int database_open(Database *db, const char *path) {
    int r = connect_to(db, path);
    if (r < 0)
        return r;
    sqlite3_db_config(db->sql, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_wal_hook(db->sql, note_frames, db);
    sqlite3_busy_timeout(db->sql, LOCK_TIMEOUT_MSEC);

    /* The version comes before all that reads the schema, which a newer one may have changed. */
    r = execute(db, "PRAGMA locking_mode = EXCLUSIVE") ?: check_version(db);
    r = r ?: execute(db, PRAGMAS);
    r = r ?: check_pages(db);
    r = r ?: prepare_all(db);
    return r ?: database_scan(db, TABLE_JOURNAL, load_generation, db);
}

int database_peek_generation(const char *path, uint64_t *ret) {
    _cleanup_buffer_ Buffer uri = {0};
    buffer_puts(&uri, "file:");
    for (const char *p = path; *p; p++)
        buffer_printf(&uri, "%%%02x", (unsigned char)*p);
    buffer_puts(&uri, "?immutable=1");
    must(buffer_status(&uri));

    Database db = {0};
    sqlite3_stmt *statement = NULL;
    int r = check(&db,
                  sqlite3_open_v2(uri.data, &db.sql, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI, NULL));
    r = r ?: query(&db, "SELECT max(generation) FROM journal", &statement);
    if (r >= 0)
        *ret = (uint64_t)sqlite3_column_int64(statement, 0);
    database_close(&db);
    return r;
}

void database_close(Database *db) {
    for (sqlite3_stmt *statement; db->sql && (statement = sqlite3_next_stmt(db->sql, NULL));)
        sqlite3_finalize(statement);
    sqlite3_close(TAKE_PTR(db->sql));
    extras_clear(&db->extras);
}

static void run(Database *db, sqlite3_stmt *statement) {
    if (db->status >= 0)
        db->status = check(db, sqlite3_step(statement));
    sqlite3_reset(statement);
}

void database_begin(Database *db) {
    db->status = 0;
    run(db, db->begin);
}

int database_commit(Database *db) {
    run(db, db->commit);
    if (!sqlite3_get_autocommit(db->sql))
        sqlite3_exec(db->sql, "ROLLBACK", NULL, NULL, NULL);
    return db->status;
}

/* SQLite checks the structure of its pages but not what they hold. */
static uint32_t checksum(const Value *row, size_t n_columns) {
    uint64_t words[MAX_COLUMNS];
    for (size_t i = 0; i < n_columns; i++)
        words[i] = htole64(row[i].data ? XXH3_64bits(row[i].data, row[i].size) : row[i].number);
    return (uint32_t)XXH3_64bits(words, n_columns * sizeof(words[0]));
}

void database_put(Database *db, Table table, const Value *row, size_t n_columns) {
    sqlite3_stmt *statement = db->put[table];
    assert(n_columns + 1 == (size_t)sqlite3_bind_parameter_count(statement));

    for (int i = 0; db->status >= 0 && i < (int)n_columns; i++)
        db->status =
            check(db, row[i].data ? sqlite3_bind_blob64(statement, i + 1, row[i].data, row[i].size,
                                                        SQLITE_STATIC)
                                  : sqlite3_bind_int64(statement, i + 1, (int64_t)row[i].number));
    sqlite3_bind_int(statement, (int)n_columns + 1, (int32_t)checksum(row, n_columns));
    run(db, statement);
}

static void run_on_range(Database *db, sqlite3_stmt *statement, uint64_t first, uint64_t last) {
    sqlite3_bind_int64(statement, 1, (int64_t)first);
    sqlite3_bind_int64(statement, 2, (int64_t)last);
    run(db, statement);
}

void database_delete(Database *db, Table table, uint64_t first, uint64_t last) {
    run_on_range(db, db->delete[table], first, last);
}

void database_delete_spans(Database *db, IdRange range) {
    run_on_range(db, db->delete_spans, range.first, range.last);
}

static bool read_row(sqlite3_stmt *statement, int n_columns, Value *row) {
    for (int i = 0; i < n_columns; i++) {
        sqlite3_value *value = sqlite3_column_value(statement, i);
        if (sqlite3_value_type(value) == SQLITE_BLOB)
            row[i] = value_of_bytes(sqlite3_value_blob(value), (size_t)sqlite3_value_bytes(value));
        else
            row[i] = NUMBER(sqlite3_value_int64(value));
    }
    return checksum(row, (size_t)n_columns) == (uint32_t)sqlite3_column_int(statement, n_columns);
}

int database_scan(Database *db, Table table, int (*visit)(void *userdata, const Value *row),
                  void *userdata) {
    const Schema *schema = &schemas[table];
    _cleanup_free_ char *text =
        xasprintf("SELECT * FROM %s ORDER BY %s", schema->name, schema->order);
    _cleanup_(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
    int r = prepare(db, text, &statement);
    if (r < 0)
        return r;

    int n_columns = sqlite3_bind_parameter_count(db->put[table]) - 1;
    Value row[MAX_COLUMNS] = {0};
    while ((r = sqlite3_step(statement)) == SQLITE_ROW) {
        bool whole = read_row(statement, n_columns, row);
        if (!whole || visit(userdata, row) < 0)
            return database_fail(db, -EBADMSG, "row %" PRIu64 " of its %s %s", row[0].number,
                                 schema->name,
                                 whole ? "does not agree with the rest" : "fails its checksum");
    }
    return check(db, r);
}

int database_checkpoint(Database *db) {
    sqlite3_db_config(db->sql, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    crash_point("store-before-checkpoint");
    /* A store that was copied or restored from a dump may have been left in another mode. */
    int r = execute(db, "PRAGMA journal_mode = WAL")
                ?: check(db, sqlite3_wal_checkpoint(db->sql, NULL));
    if (r < 0)
        return r;
    crash_point("store-after-checkpoint");

    /* The first write to a new log syncs its header, so it is made here and not on the loop. */
    database_begin(db);
    DATABASE_PUT(db, TABLE_JOURNAL, NUMBER(0), NUMBER(db->generation + 1));
    r = database_commit(db);
    db->generation += r >= 0;
    return r;
}
