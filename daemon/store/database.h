/* The SQLite connection, as tables of checksummed rows. Every call blocks, and one thread at a time
 * may make them.
 *
 * Failures are -EBADMSG for damage, -ENOSPC for a full disk or quota, and otherwise the errno. */
#pragma once

#include <sqlite3.h>

#include "daemon/store/extras.h"
#include "daemon/store/schema.h"
#include "protocol/dict.h"

typedef struct Query {
    Table table;
    const char *clause;
    sqlite3_stmt *statement;
} Query;

typedef struct Database {
    sqlite3 *sql;
    sqlite3_stmt *begin, *commit, *delete_spans, *delete_environment;
    sqlite3_stmt *put[TABLE_COUNT], *delete[TABLE_COUNT];
    VECTOR(Query) queries; /* those that database_select() has prepared */
    int version;           /* as it was opened; see database_open() */
    int status;            /* the first failure of this transaction */
    char cause[256];       /* of the last failure */
    uint64_t next_span;    /* spans are numbered in the order in which they were written */
    uint64_t generation;   /* of the write-ahead log; it rises whenever that starts afresh */
    unsigned n_frames;     /* the number of pages written to that log */
    Extras extras;         /* as they were loaded */
} Database;

/* A column: a blob if it has `data`. A blob that was read lasts until the next row. */
typedef struct Value {
    uint64_t number;
    const void *data;
    size_t size;
} Value;

#define NUMBER(value) ((Value){.number = (uint64_t)(value)})

static inline Value value_of_bytes(const void *data, size_t size) {
    return (Value){.data = data ? data : "", .size = size};
}

static inline Value value_of_dict(const Dict *dict) {
    return value_of_bytes(dict->bytes.data, dict->bytes.size);
}

/* Ids are stored as a dictionary, which has one encoding on every machine. The value points into
 * `holder`. */
Value value_of_ids(const Ids *ids, Dict *holder);
int value_read_ids(Value value, Ids *ids);

static inline int value_read_dict(Value value, Dict *ret) {
    return dict_view(value.data, value.size, ret);
}

static inline bool value_ends_with_nul(Value value) {
    return value.size > 0 && ((const char *)value.data)[value.size - 1] == '\0';
}

/* Makes an empty store, without syncing it. A NULL path is one in memory, which stays open. */
int database_create(Database *db, const char *path);
/* Neither opening nor closing changes the files until something is committed or checkpointed.
 * -EPROTONOSUPPORT if the store is of a newer version. One of an older version gets the tables that
 * it lacks, in a transaction that is left open for upgrade.h to finish. */
int database_open(Database *db, const char *path);
/* A second connection to a store that this process has open, for another thread to read from. */
int database_open_reader(Database *db, const char *path);
/* Reads the generation from the file alone, without its log and without a lock. */
int database_peek_generation(const char *path, uint64_t *ret);
/* Call it after a failure to open too. Keeps `cause`. */
void database_close(Database *db);

/* A failure between these two is returned by database_commit(), which then rolls back. */
void database_begin(Database *db);
int database_commit(Database *db);

void database_put(Database *db, Table table, const Value *row, size_t n_columns);
#define DATABASE_PUT(db, table, ...)                                                               \
    database_put((db), (table), (const Value[]){__VA_ARGS__},                                      \
                 sizeof((const Value[]){__VA_ARGS__}) / sizeof(Value))
/* Deletes the rows whose first column lies in a range. */
void database_delete(Database *db, Table table, uint64_t first, uint64_t last);
/* Deletes the spans that lie wholly in a range. */
void database_delete_spans(Database *db, IdRange range);

/* Deletes an environment, unless an archived batch has it. */
void database_delete_environment(Database *db, uint64_t id);

/* Returns 0 to go on, 1 to stop, or a negative errno if the row cannot be right. */
typedef int RowVisit(void *userdata, const Value *row);

/* Visits the rows of "SELECT * FROM table `clause`". The clause is a string literal, whose
 * parameters are numbers. A row that fails its checksum, or for which `visit` fails, counts as
 * damage. `visit` may make other selects, but not the same one. A failure is also kept in `status`,
 * and fails all later selects of the transaction. */
int database_select(Database *db, Table table, const char *clause, const uint64_t parameters[3],
                    RowVisit *visit, void *userdata);
#define DATABASE_SELECT(db, table, visit, userdata, clause, ...)                                   \
    database_select((db), (table), "" clause, (const uint64_t[3]){__VA_ARGS__}, (visit), (userdata))
/* For a select that only asks whether there is a row: sets the bool that `found` points to. */
RowVisit row_exists;

/* Begins a transaction that reads the store as it is now, whatever is committed afterwards. */
int database_begin_snapshot(Database *db);

/* Moves the log into the file and begins a new one, with all the syncs that this takes. With
 * `truncate`, the log's file gives its room back too. */
int database_checkpoint(Database *db, bool truncate);
/* The size that the file will have after a checkpoint; 0 if that cannot be read. */
uint64_t database_size(Database *db);
/* Rebuilds a file that does not shrink when rows are deleted, as one that does. Returns 1 if it
 * did, and then a checkpoint is due. */
int database_make_shrinking(Database *db);

/* Sets `cause`, and returns r. */
int database_fail(Database *db, int r, const char *format, ...) _printf_(3, 4);
