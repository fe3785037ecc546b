#include "daemon/store/schema.h"

#define STORED_ROW                                                                                 \
    "spec INTEGER, state INTEGER, flags INTEGER, attempts INTEGER, failures INTEGER, "             \
    "cause INTEGER, started_at INTEGER, ended_at INTEGER, exit_code INTEGER, signal INTEGER, "     \
    "reason INTEGER, cpu INTEGER, peak_memory INTEGER, stalled_cpu INTEGER, "                      \
    "stalled_memory INTEGER, stalled_io INTEGER, enforced INTEGER, more BLOB"

const Schema schemas[TABLE_COUNT] = {
    [TABLE_ENVIRONMENTS] = {"environments", "id INTEGER, list BLOB", "id", NULL, "id"},
    [TABLE_BATCHES] = {"batches",
                       "first INTEGER, tasks INTEGER, uid INTEGER, gid INTEGER, groups BLOB, "
                       "submitted_at INTEGER, parent INTEGER, depth INTEGER, environment INTEGER, "
                       "max_running INTEGER, notified INTEGER, options BLOB, record BLOB",
                       "first", NULL, "first"},
    /* Apart from the batch, as SQLite rewrites a row whole and a record can be huge. */
    [TABLE_BATCH_UPDATES] = {"batch_updates",
                             "batch INTEGER, max_running INTEGER, notified INTEGER", "batch", NULL,
                             "batch"},
    [TABLE_SPECS] = {"specs", "batch INTEGER, number INTEGER, options BLOB", "batch", "number",
                     "batch, number"},
    [TABLE_TASKS] = {"tasks", "id INTEGER, " STORED_ROW, "id", NULL, "id"},
    [TABLE_SPANS] = {"spans", "first INTEGER, number INTEGER, last INTEGER, " STORED_ROW, "first",
                     "number", "number DESC"},
    [TABLE_DRIVERS] = {"drivers", "id INTEGER, uid INTEGER, process BLOB, tasks BLOB", "id", NULL,
                       "id"},
    [TABLE_IDEMPOTENCY_LOG] = {"receipts",
                               "slot INTEGER, number INTEGER, uid INTEGER, token BLOB, reply BLOB",
                               "slot", NULL, "number"},
    [TABLE_OWNERS] = {"owners", "uid INTEGER, last BLOB", "uid", NULL, "uid"},
    [TABLE_SETTINGS] = {"settings",
                        "id INTEGER, next_id INTEGER, next_driver INTEGER, drained INTEGER, "
                        "halting INTEGER, overrides BLOB",
                        "id", NULL, "id"},
    [TABLE_JOURNAL] = {"journal", "id INTEGER, generation INTEGER", "id", NULL, "id"},
};
