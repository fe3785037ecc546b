/* What the core knows of results: who needs them, which may go, and how they come back. */
#pragma once

#include "daemon/core/core.h"

/* Why a result may not be evicted, as the end of a sentence ("is kept"); NULL if it may. */
const char *result_guard(const Task *task);
/* Whether it is temporary, and neither kept nor needed by a task that may still succeed. Such a
 * result may be evicted on request although it cannot be rebuilt, but never for the quota. */
bool result_is_disposable(const Task *task);
/* It was evicted, or found missing or damaged. Its file becomes garbage. Whatever needs it has it
 * rebuilt, or fails. */
void core_result_gone(Core *core, Task *task);
/* Moves it to the end of core->results. */
void core_result_used(Core *core, Task *task);
/* Runs the producer of a result that is gone again; ERROR_RESULT_GONE if it is not pure. */
int core_result_rebuild(Core *core, Task *task, Error *error);
/* Why a result that is gone is not rebuilt, as a clause; NULL if it is. */
const char *result_rebuild_obstacle(const Task *task);
/* Appends, once each, the task's inputs by edges of these kinds that are cleaned or whose results
 * are gone. */
void result_find_missing_inputs(Core *core, const Task *task, unsigned kinds, Tasks *missing);

/* Gives a task a copy of a result. */
void result_set(Core *core, Task *task, const Result *from);
/* The two halves of that, for a result that was stored. The second adds it to the core's totals,
 * and to a list like core->results if it belongs on that. */
void result_copy(Task *task, const Result *from);
void result_count(Core *core, Result *result, Link *evictable);
/* Frees it; result_discard() also makes garbage of its file. Both accept a task without one. */
void result_free(Core *core, Task *task);
void result_discard(Core *core, Task *task);

/* Whether some of its tasks could still run, and so need their inputs. */
bool batch_may_run_again(const Batch *batch);
/* Whether a task in memory could need this one's result, now or for a rebuild. */
bool result_is_lineage(const Task *task);
bool result_is_being_read(const Task *task);
