/* The core as it is stored, and how it is brought back.
 *
 * What core->dirty names is written in one transaction. Whether a task is waiting or ready,
 * dependency counts, queues and loads are not stored: they follow from the rest.
 *
 * To restore, on a new core:
 *  1. core_restore_archive(), and environment_intern() for each batch;
 *  2. core_restore_batch() for each batch by rising id, and batch_add_spec() for its further specs;
 *  3. core_restore_tasks() for all that differs from its batch; a task keeps the first row that
 * covers it;
 *  4. idempotency_log_restore(), and the functions of restore.h;
 *  5. environment_unref() for those of step 1, then core_restore_finish(). */
#pragma once

#include "daemon/core/batch.h"

/* The numbers are stored. */
typedef enum TaskFlag {
    TASK_HELD = 1 << 0,
    TASK_KEPT = 1 << 1,
    TASK_FORGOTTEN = 1 << 2,
    TASK_DORMANT = 1 << 3,
    TASK_CAUSE_FAILED = 1 << 4,
    TASK_CAUSE_CANCELLED = 1 << 5,
} TaskFlag;

typedef struct StoredRow {
    uint32_t spec;
    State state; /* STATE_WAITING for any that has not ended */
    unsigned flags;
    uint32_t n_attempts, n_failures;
    TaskId cause;
    Outcome outcome;
    Dict more; /* its live attempt, result, detail and back-off; mostly empty */
} StoredRow;

/* The caller clears ret->more. */
void core_task_stored_row(const Core *core, const Task *task, StoredRow *ret);

/* Each returns -EBADMSG for what does not agree with itself or with what came before. A batch's
 * `max_running` and `notified` can change, so they are stored beside its plan. */
int core_restore_batch(Core *core, const BatchPlan *plan, uint32_t max_running, bool notified,
                       Batch **ret);
int core_restore_tasks(Core *core, IdRange range, const StoredRow *row);
/* The same for a copy of an archived batch, all of whose tasks have ended. */
int copy_restore_tasks(Batch *copy, IdRange range, const StoredRow *row);
/* Every live attempt gets EFFECT_ADOPT. */
void core_restore_finish(Core *core);
