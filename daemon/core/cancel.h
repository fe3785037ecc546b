/* Cancelling tasks, and running them again. */
#pragma once

#include "daemon/core/core.h"

typedef struct Cancel {
    Stop stop;
    Reason reason; /* REASON_CANCEL or REASON_HALT */
    usec_t grace;  /* USEC_INFINITY for each task's own */
    bool requeue, hold;
    bool releases_workers; /* worker pools, and idle workers of the protocol "task", end as done */
    TaskId cause;
    bool has_author;
    uid_t author;
} Cancel;

#define CANCEL_DEFAULT                                                                             \
    ((Cancel){.stop = STOP_TERMINATE, .reason = REASON_CANCEL, .grace = USEC_INFINITY})

/* Cancels those of the tasks that have not ended, and their descendants, and appends a row for each
 * to the table, which may be NULL. Nothing starts before core_advance(), so no selected task can
 * take a slot that another frees. */
void core_cancel(Core *core, const Ids *ids, const Cancel *cancel, CancelTable *table);
/* The same without core_settle(), so that more can follow before dependents are told. */
void cancel_tasks(Core *core, const Ids *ids, const Cancel *cancel, CancelTable *table);

/* Cancels everything, and refuses new work from now on. */
void core_halt(Core *core, const Cancel *cancel, CancelTable *table);

/* Why a task can never run again; or NULL. */
const char *retry_obstacle(const Task *task);
/* Narrows `ids` to the tasks that can run again, or refuses. */
int core_retry_check(Core *core, Ids *ids, Error *error);
/* Resets such tasks, and the dependents that ended because of them. Appends those that will run. */
void core_retry(Core *core, const Ids *ids, bool hold, Ids *revived);

/* The same without core_settle(). It appends all that it reset, though some may fail again. */
void retry_tasks(Core *core, const Ids *ids, bool hold, Tasks *revived);
/* Resets the dependents that ended because of a task which is now to run again. */
void retry_dependents(Core *core, Task *task);

void cancel_children(Core *core, Task *parent);
void cancel_siblings(Core *core, Task *failure);
