/* Reads the rows that describe batches and tasks, for the two loaders: that of the live batches at
 * start-up, and that of archived ones. */
#pragma once

#include "daemon/core/stored-row.h"
#include "daemon/store/database.h"

/* A row of "batches". The plan points into the rest, and into the row, so it lasts as long as
 * that. */
typedef struct BatchRow {
    BatchPlan plan; /* without its environment */
    uint64_t environment;
    uint32_t max_running;
    bool notified;
    Dict options, record;
} BatchRow;

int batch_row_read(const Value *row, BatchRow *ret);
void batch_row_clear(BatchRow *row);

/* Applies to a batch its rows of "batch_updates" and "specs". */
int batch_apply_update(Batch *batch, const Value *row);
int batch_apply_spec(Core *core, Batch *batch, const Value *row);

/* Replaces the contents of `list` with the environment of this id. */
int database_read_environment(Database *db, uint64_t id, Buffer *list);

/* Visits the stored rows of the tasks in a range, each with the part of the range that it covers.
 * Where several cover a task, the one that counts comes first. `batch_first` is the first id of the
 * batch that the range begins in. */
typedef int StoredRowVisit(void *userdata, IdRange range, const StoredRow *row);
int database_read_tasks(Database *db, TaskId batch_first, IdRange range, StoredRowVisit *visit,
                        void *userdata);
