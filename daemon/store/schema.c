#include "daemon/store/schema.h"

#define STORED_ROW                                                                                 \
    "spec INTEGER, state INTEGER, flags INTEGER, attempts INTEGER, failures INTEGER, "             \
    "cause INTEGER, started_at INTEGER, ended_at INTEGER, exit_code INTEGER, signal INTEGER, "     \
    "reason INTEGER, cpu INTEGER, peak_memory INTEGER, stalled_cpu INTEGER, "                      \
    "stalled_memory INTEGER, stalled_io INTEGER, enforced INTEGER, more BLOB"

const Schema schemas[TABLE_COUNT] = {
    [TABLE_ENVIRONMENTS] = {"environments", "id INTEGER, list BLOB", .key = "id"},
    [TABLE_BATCHES] = {"batches",
                       "first INTEGER, tasks INTEGER, uid INTEGER, gid INTEGER, groups BLOB, "
                       "submitted_at INTEGER, parent INTEGER, depth INTEGER, environment INTEGER, "
                       "max_running INTEGER, notified INTEGER, options BLOB, record BLOB",
                       .key = "first"},
    /* Apart from the batch, as SQLite rewrites a row whole and a record can be huge. */
    [TABLE_BATCH_UPDATES] = {"batch_updates",
                             "batch INTEGER, max_running INTEGER, notified INTEGER",
                             .key = "batch"},
    [TABLE_SPECS] = {"specs", "batch INTEGER, number INTEGER, options BLOB", .key = "batch",
                     .key2 = "number"},
    [TABLE_TASKS] = {"tasks", "id INTEGER, " STORED_ROW, .key = "id"},
    [TABLE_SPANS] = {"spans", "first INTEGER, number INTEGER, last INTEGER, " STORED_ROW,
                     .key = "first", .key2 = "number"},
    [TABLE_LIVE] = {"live", "first INTEGER, last INTEGER", .key = "first", .since = 2},
    [TABLE_HISTORY] = {"history",
                       "last INTEGER, first INTEGER, uid INTEGER, done INTEGER, failed INTEGER, "
                       "cancelled INTEGER, first_ended_at INTEGER, ended_at INTEGER, "
                       "used_at INTEGER, environment INTEGER, reasons INTEGER, flags INTEGER, "
                       "name BLOB, group_name BLOB, queue BLOB, not_done BLOB",
                       .key = "last", .since = 2,
                       .indexes =
                           "CREATE INDEX history_by_end ON history (ended_at);"
                           "CREATE INDEX history_by_environment ON history (environment);"
                           "CREATE INDEX history_by_use ON history (used_at) WHERE used_at > 0;"},
    [TABLE_LINKS] = {"links", "target INTEGER, source INTEGER, flags INTEGER", .key = "target",
                     .key2 = "source", .since = 2,
                     .indexes = "CREATE INDEX links_by_source ON links (source);"},
    [TABLE_KEYS] = {"keys", "task INTEGER, hash INTEGER", .key = "task", .since = 2,
                    .indexes = "CREATE INDEX keys_by_hash ON keys (hash);"},
    [TABLE_TOTALS] = {"totals",
                      "id INTEGER, batches INTEGER, keyed INTEGER, done INTEGER, failed INTEGER, "
                      "cancelled INTEGER, result_bytes INTEGER, oldest_end INTEGER, "
                      "newest_end INTEGER, oldest_use INTEGER, next_span INTEGER, "
                      "next_environment INTEGER, next_id INTEGER",
                      .key = "id", .since = 2},
    [TABLE_CHARGES] = {"charges",
                       "end_bucket INTEGER, first_bucket INTEGER, uid INTEGER, gid INTEGER, "
                       "queue BLOB, tasks INTEGER, attempts INTEGER, cpu INTEGER, gpu INTEGER, "
                       "memory INTEGER, cpu_used INTEGER, memory_used INTEGER, waits INTEGER, "
                       "waited INTEGER, longest_wait INTEGER, gpu_used INTEGER",
                       .key = "end_bucket", .key2 = "first_bucket, uid, gid, queue", .since = 2},
    [TABLE_PROFILES] = {"profiles", "key INTEGER, learnt_at INTEGER, past BLOB", .key = "key",
                        .since = 2},
    [TABLE_DRIVERS] = {"drivers", "id INTEGER, uid INTEGER, process BLOB, tasks BLOB", .key = "id"},
    [TABLE_IDEMPOTENCY_LOG] = {"receipts",
                               "slot INTEGER, number INTEGER, uid INTEGER, token BLOB, reply BLOB",
                               .key = "slot"},
    [TABLE_OWNERS] = {"owners", "uid INTEGER, last BLOB", .key = "uid"},
    [TABLE_SETTINGS] = {"settings",
                        "id INTEGER, next_id INTEGER, next_driver INTEGER, drained INTEGER, "
                        "halting INTEGER, overrides BLOB",
                        .key = "id"},
    [TABLE_JOURNAL] = {"journal", "id INTEGER, generation INTEGER", .key = "id"},
};
