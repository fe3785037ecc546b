#include "daemon/store/database.h"

#include <endian.h>
#include <stdio.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "base/crash.h"

/* This VFS locks other processes out for as long as the file is open, and keeps the log's index in
 * ordinary memory, but lets two connections of one process work side by side. */
#define VFS "unix-excl"
#define PAGE_SIZE 4096
/* The largest store whose every page is checked as it is opened. In a larger one that would take
 * too long, and only the rows that are read are checked. */
#define MOST_CHECKED_BYTES (32 << 20)

/* With synchronous = NORMAL, SQLite syncs only in a checkpoint and in the first write after one. */
#define PRAGMAS                                                                                    \
    "PRAGMA synchronous = NORMAL; PRAGMA cache_size = -512;"                                       \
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

/* Without the checksum. */
static int count_columns(Table table) {
    int n = 1;
    for (const char *p = schemas[table].columns; (p = strchr(p, ',')); p++)
        n++;
    return n;
}

static int prepare_table(Database *db, Table table) {
    const Schema *schema = &schemas[table];
    _cleanup_buffer_ Buffer put = {0};
    buffer_printf(&put, "REPLACE INTO %s VALUES (?", schema->name);
    for (int n = count_columns(table); n > 0; n--)
        buffer_puts(&put, ", ?");
    buffer_putc(&put, ')');
    must(buffer_status(&put));

    _cleanup_free_ char *delete =
        xasprintf("DELETE FROM %s WHERE %s BETWEEN ? AND ?", schema->name, schema->key);
    return prepare(db, put.data, &db->put[table]) ?: prepare(db, delete, &db->delete[table]);
}

static int prepare_transactions(Database *db) {
    return prepare(db, "BEGIN", &db->begin) ?: prepare(db, "COMMIT", &db->commit);
}

static int prepare_all(Database *db) {
    int r = prepare_transactions(db);
    for (Table table = 0; r >= 0 && table < TABLE_COUNT; table++)
        r = prepare_table(db, table);
    r = r
            ?: prepare(db, "DELETE FROM spans WHERE first BETWEEN ?1 AND ?2 AND last <= ?2",
                       &db->delete_spans);
    return r
               ?: prepare(db,
                          "DELETE FROM environments WHERE id BETWEEN ? AND ? AND NOT EXISTS "
                          "(SELECT 1 FROM history WHERE environment = environments.id)",
                          &db->delete_environment);
}

static int connect_to(Database *db, const char *path) {
    *db = (Database){.version = STORE_VERSION};
    return check(db,
                 sqlite3_open_v2(path, &db->sql, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, VFS));
}

/* Begins a transaction that makes the tables which were added after `version`; -1 for all. */
static int begin_tables(Database *db, int version) {
    _cleanup_buffer_ Buffer text = {0};
    buffer_printf(&text, "BEGIN; PRAGMA application_id = %d; PRAGMA user_version = %d;",
                  STORE_APPLICATION_ID, STORE_VERSION);
    for (const Schema *schema = schemas; schema < schemas + TABLE_COUNT; schema++) {
        if (schema->since <= version)
            continue;
        buffer_printf(&text, "CREATE TABLE %s (%s, sum INTEGER, PRIMARY KEY (%s", schema->name,
                      schema->columns, schema->key);
        if (schema->key2)
            buffer_printf(&text, ", %s)) WITHOUT ROWID;", schema->key2);
        else
            buffer_puts(&text, "));");
        buffer_puts(&text, schema->indexes ?: "");
    }
    must(buffer_status(&text));
    return execute(db, text.data);
}

int database_create(Database *db, const char *path) {
    int r = connect_to(db, path ?: ":memory:");
    r = r
            ?: execute(db, "PRAGMA page_size = 4096; PRAGMA auto_vacuum = FULL;"
                           "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF");
    r = r ?: begin_tables(db, -1);
    r = r ?: execute(db, "COMMIT; PRAGMA journal_mode = WAL");
    if (r >= 0 && !path)
        return prepare_all(db);
    database_close(db);
    return r;
}

/* Leaves the statement at its first row. */
static int query(Database *db, const char *text, sqlite3_stmt **ret) {
    return prepare(db, text, ret) ?: check(db, sqlite3_step(*ret));
}

/* 0 if it cannot be read. */
static uint64_t query_number(Database *db, const char *text) {
    _cleanup_(sqlite3_finalizep) sqlite3_stmt *statement = NULL;
    return query(db, text, &statement) < 0 ? 0 : (uint64_t)sqlite3_column_int64(statement, 0);
}

uint64_t database_size(Database *db) {
    return query_number(db, "PRAGMA page_count") * PAGE_SIZE;
}

static int check_version(Database *db) {
    _cleanup_(sqlite3_finalizep) sqlite3_stmt *id = NULL, *version = NULL;
    int r = query(db, "PRAGMA application_id", &id) ?: query(db, "PRAGMA user_version", &version);
    if (r < 0)
        return r;

    int found = db->version = sqlite3_column_int(version, 0);
    if (sqlite3_column_int(id, 0) != STORE_APPLICATION_ID || found < 1)
        return database_fail(db, -EBADMSG, "it is not a store of cgsched");
    if (found > STORE_VERSION)
        return database_fail(db, -EPROTONOSUPPORT, "its version is %d, and this cgsched knows %d",
                             found, STORE_VERSION);
    return 0;
}

/* Loading reads only some rows, and not the indexes and free pages that later writes rely on. */
static int check_pages(Database *db) {
    if (db->version == STORE_VERSION && database_size(db) > MOST_CHECKED_BYTES)
        return 0;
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
    r = check_version(db);
    r = r ?: execute(db, PRAGMAS);
    r = r ?: check_pages(db);
    r = r ?: db->version < STORE_VERSION ? begin_tables(db, db->version) : 0;
    r = r ?: prepare_all(db);
    return r ?: DATABASE_SELECT(db, TABLE_JOURNAL, load_generation, db, "", 0);
}

/* It is opened for writing, as the VFS would otherwise give up the process's exclusive lock. */
int database_open_reader(Database *db, const char *path) {
    int r = connect_to(db, path);
    if (r < 0)
        return r;
    sqlite3_db_config(db->sql, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
    sqlite3_busy_timeout(db->sql, LOCK_TIMEOUT_MSEC);
    return execute(db, PRAGMAS "; PRAGMA query_only = ON") ?: prepare_transactions(db);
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
    VECTOR_CLEAR(&db->queries);
    extras_clear(&db->extras);
}

static void run(Database *db, sqlite3_stmt *statement) {
    if (db->status >= 0)
        db->status = check(db, sqlite3_step(statement));
    sqlite3_reset(statement);
}

void database_begin(Database *db) {
    db->status = 0;
    if (sqlite3_get_autocommit(db->sql)) /* or else an upgrade has begun one */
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

void database_delete_environment(Database *db, uint64_t id) {
    run_on_range(db, db->delete_environment, id, id);
}

Value value_of_ids(const Ids *ids, Dict *holder) {
    if (ids->n > 0)
        dict_add_ids(holder, "ids", ids);
    must(dict_status(holder));
    return value_of_dict(holder);
}

int value_read_ids(Value value, Ids *ids) {
    Dict holder;
    int r = value_read_dict(value, &holder);
    if (r >= 0)
        dict_get_ids(&holder, "ids", ids);
    return r;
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

static int find_query(Database *db, Table table, const char *clause, sqlite3_stmt **ret) {
    for (size_t i = 0; i < db->queries.n; i++)
        if (db->queries.items[i].table == table && db->queries.items[i].clause == clause) {
            *ret = db->queries.items[i].statement;
            return 0;
        }
    _cleanup_free_ char *text = xasprintf("SELECT * FROM %s %s", schemas[table].name, clause);
    int r = prepare(db, text, ret);
    if (r < 0)
        return r;
    VECTOR_PUSH(&db->queries, (Query){table, clause, *ret});
    if (sqlite3_column_count(*ret) != count_columns(table) + 1)
        return database_fail(db, -EBADMSG, "its %s has other columns", schemas[table].name);
    return 0;
}

static int visit_rows(Database *db, Table table, sqlite3_stmt *statement, RowVisit *visit,
                      void *userdata) {
    int r, n_columns = MIN(sqlite3_column_count(statement) - 1, MAX_COLUMNS);
    Value row[MAX_COLUMNS] = {0};
    while ((r = sqlite3_step(statement)) == SQLITE_ROW) {
        bool whole = read_row(statement, n_columns, row);
        r = whole ? visit(userdata, row) : -EBADMSG;
        if (db->status < 0 || r > 0)
            return db->status;
        if (r < 0)
            return database_fail(db, -EBADMSG, "row %" PRIu64 " of its %s %s", row[0].number,
                                 schemas[table].name,
                                 whole ? "does not agree with the rest" : "fails its checksum");
    }
    return check(db, r);
}

int database_select(Database *db, Table table, const char *clause, const uint64_t parameters[3],
                    RowVisit *visit, void *userdata) {
    sqlite3_stmt *statement;
    if (db->status < 0 || (db->status = find_query(db, table, clause, &statement)) < 0)
        return db->status;
    for (int i = 0; i < sqlite3_bind_parameter_count(statement); i++)
        sqlite3_bind_int64(statement, i + 1, (int64_t)parameters[i]);
    db->status = visit_rows(db, table, statement, visit, userdata);
    sqlite3_reset(statement);
    return db->status;
}

int row_exists(void *found, _unused_ const Value *row) {
    *(bool *)found = true;
    return 1;
}

/* SQLite takes its snapshot at the first read, not at BEGIN. */
int database_begin_snapshot(Database *db) {
    database_begin(db);
    return DATABASE_SELECT(db, TABLE_JOURNAL, row_exists, &(bool){false}, "", 0);
}

int database_make_shrinking(Database *db) {
    if (query_number(db, "PRAGMA auto_vacuum") != 0)
        return 0;
    crash_point("store-before-vacuum");
    return execute(db, "PRAGMA auto_vacuum = FULL; VACUUM") ?: 1;
}

int database_checkpoint(Database *db, bool truncate) {
    sqlite3_db_config(db->sql, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    crash_point("store-before-checkpoint");
    /* A store that was copied or restored from a dump may have been left in another mode. */
    int r = execute(db, "PRAGMA journal_mode = WAL")
                ?: check(db, sqlite3_wal_checkpoint_v2(db->sql, NULL,
                                                       truncate ? SQLITE_CHECKPOINT_TRUNCATE
                                                                : SQLITE_CHECKPOINT_PASSIVE,
                                                       NULL, NULL));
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
