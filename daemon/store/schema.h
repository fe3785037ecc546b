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
    TABLE_RECEIPTS,
    TABLE_OWNERS,
    TABLE_SETTINGS,
    TABLE_JOURNAL,
    TABLE_COUNT,
} Table;

/* The columns of a task's image, which end the rows of both tasks and spans. */
enum {
    IMAGE_SPEC,
    IMAGE_STATE,
    IMAGE_FLAGS,
    IMAGE_ATTEMPTS,
    IMAGE_FAILURES,
    IMAGE_CAUSE,
    IMAGE_STARTED_AT,
    IMAGE_ENDED_AT,
    IMAGE_EXIT_CODE,
    IMAGE_SIGNAL,
    IMAGE_REASON,
    IMAGE_CPU,
    IMAGE_PEAK_MEMORY,
    IMAGE_STALLED,                      /* one for each Pressure */
    IMAGE_ENFORCED = IMAGE_STALLED + 3, /* a byte for each Limit */
    IMAGE_MORE,
    IMAGE_COLUMNS,
};

#define MAX_COLUMNS (3 + IMAGE_COLUMNS)

/* Each table has one more column, last: "sum", a checksum of the others. */
typedef struct Schema {
    const char *name;
    const char *columns;
    const char *key;   /* the first column */
    const char *key2;  /* the rest of the primary key; or NULL */
    const char *order; /* in which it is loaded */
} Schema;

extern const Schema schemas[TABLE_COUNT];
