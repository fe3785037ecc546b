/* The SQLite connection, as tables of checksummed rows. Every call blocks, and one thread at a time
 * may make them.
 *
 * Failures are -EBADMSG for damage, -ENOSPC for a full disk or quota, and otherwise the errno. */
#pragma once

#include <sqlite3.h>

#include "daemon/store/extras.h"
#include "daemon/store/schema.h"
#include "protocol/dict.h"

typedef struct Database {
    sqlite3 *sql;
    sqlite3_stmt *begin, *commit, *delete_spans, *put[TABLE_COUNT], *delete[TABLE_COUNT];
    int status;          /* the first failure of this transaction */
    char cause[256];     /* of the last failure */
    uint64_t next_span;  /* spans are numbered in the order in which they were written */
    uint64_t generation; /* of the write-ahead log; it rises whenever that starts afresh */
    unsigned n_frames;   /* the number of pages written to that log */
    Extras extras;       /* as they were loaded */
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

/* Makes an empty store, without syncing it. A NULL path is one in memory, which stays open. */
int database_create(Database *db, const char *path);
/* Neither opening nor closing changes the files until database_checkpoint() has been called.
 * -EPROTONOSUPPORT if the store is of a newer version. */
int database_open(Database *db, const char *path);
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

/* Stops at a row that fails its checksum, or for which `visit` fails: both count as damage. */
int database_scan(Database *db, Table table, int (*visit)(void *userdata, const Value *row),
                  void *userdata);

/* Moves the log into the file and begins a new one, with all the syncs that this takes. */
int database_checkpoint(Database *db);

/* Sets `cause`, and returns r. */
int database_fail(Database *db, int r, const char *format, ...) _printf_(3, 4);
