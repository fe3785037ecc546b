/* The store's tables. A change here is a new STORE_VERSION, with a fixture in tests/fixtures. */
#pragma once

#include "base/macro.h"

#define STORE_VERSION 1
#define STORE_APPLICATION_ID 0x63677363 /* "cgsc" */

typedef enum Table {
    TABLE_ENVIRONMENTS,
    TABLE_BATCHES,
    TABLE_BATCH_UPDATES,
    TABLE_SPECS,
    TABLE_TASKS,
    TABLE_SPANS,
    TABLE_DRIVERS,
    TABLE_IDEMPOTENCY_LOG,
    TABLE_OWNERS,
    TABLE_SETTINGS,
    TABLE_JOURNAL,
    TABLE_COUNT,
} Table;

/* The columns of a StoredRow. They are the last columns of both "tasks" and "spans". */
enum {
    STORED_ROW_SPEC,
    STORED_ROW_STATE,
    STORED_ROW_FLAGS,
    STORED_ROW_ATTEMPTS,
    STORED_ROW_FAILURES,
    STORED_ROW_CAUSE,
    STORED_ROW_STARTED_AT,
    STORED_ROW_ENDED_AT,
    STORED_ROW_EXIT_CODE,
    STORED_ROW_SIGNAL,
    STORED_ROW_REASON,
    STORED_ROW_CPU,
    STORED_ROW_PEAK_MEMORY,
    STORED_ROW_STALLED,                           /* one for each Pressure */
    STORED_ROW_ENFORCED = STORED_ROW_STALLED + 3, /* a byte for each Limit */
    STORED_ROW_MORE,
    STORED_ROW_COLUMNS,
};

#define MAX_COLUMNS (3 + STORED_ROW_COLUMNS)

/* Each table has one more column, last: "sum", a checksum of the others. */
typedef struct Schema {
    const char *name;
    const char *columns;
    const char *key;   /* the first column */
    const char *key2;  /* the rest of the primary key; or NULL */
    const char *order; /* the order in which its rows are loaded */
} Schema;

extern const Schema schemas[TABLE_COUNT];
