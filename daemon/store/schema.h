/* The store's tables. A change here is a new STORE_VERSION, with a fixture in tests/fixtures. */
#pragma once

#include "base/macro.h"

#define STORE_VERSION 2
#define STORE_APPLICATION_ID 0x63677363 /* "cgsc" */

typedef enum Table {
    TABLE_ENVIRONMENTS,
    TABLE_BATCHES,
    TABLE_BATCH_UPDATES,
    TABLE_SPECS,
    TABLE_TASKS,
    TABLE_SPANS,
    TABLE_LIVE,
    TABLE_HISTORY,
    TABLE_LINKS,
    TABLE_KEYS,
    TABLE_TOTALS,
    TABLE_CHARGES,
    TABLE_PROFILES,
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

/* The columns of "history". Its key is a batch's last id, so that one seek finds the batch that has
 * a given task. */
enum {
    HISTORY_LAST,
    HISTORY_FIRST,
    HISTORY_UID,
    HISTORY_DONE,
    HISTORY_FAILED,
    HISTORY_CANCELLED,
    HISTORY_FIRST_ENDED_AT,
    HISTORY_ENDED_AT, /* 0 if all its tasks are cleaned */
    HISTORY_USED_AT,
    HISTORY_ENVIRONMENT,
    HISTORY_REASONS,
    HISTORY_FLAGS,
    HISTORY_NAME, /* each with its NUL; empty for none */
    HISTORY_GROUP,
    HISTORY_QUEUE,
    HISTORY_NOT_DONE,
    HISTORY_COLUMNS,
};

enum {
    HISTORY_IS_POOL = 1 << 0,
    HISTORY_LABELS_VARY = 1 << 1,
    HISTORY_HAS_KILLED = 1 << 2,
    HISTORY_HAS_REFERRERS = 1 << 3,
};

#define MAX_COLUMNS (3 + STORED_ROW_COLUMNS)

/* Each table has one more column, last: "sum", a checksum of the others. */
typedef struct Schema {
    const char *name;
    const char *columns;
    const char *key;     /* the first column */
    const char *key2;    /* the rest of the primary key; or NULL */
    int since;           /* the version that added it; 0 for the first */
    const char *indexes; /* statements that make them; or NULL */
} Schema;

extern const Schema schemas[TABLE_COUNT];
