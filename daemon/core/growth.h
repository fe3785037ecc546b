/* Tasks that need more than they were given.
 *
 * With --mem auto, a running task's reservation follows its need while there is room, and
 * otherwise it is requeued with a higher floor. With --grow, one that has passed its memory or time
 * limit runs again with twice the limit. Neither costs a retry. */
#pragma once

#include "daemon/core/core.h"

/* A reservation grows once the need is within this part of it. */
#define GROWS_WITHIN_PART 10

/* A sample found that it holds this much memory now, without page cache. */
void core_attempt_measured(Core *core, Attempt *attempt, uint64_t needed_memory);

/* For a task whose attempt has just ended without success: raises its limits if it is to run again
 * with more, and returns whether it is. */
bool task_grow(Core *core, Task *task, const Attempt *attempt, const Ending *ending);

/* Adds the record's key "auto_memory". `attempt` is NULL for a task that has not started. */
void describe_auto_memory(const Spec *spec, const Attempt *attempt, Dict *out);
