/* Waits that could never end. */
#pragma once

#include "daemon/core/waiter.h"

/* Refuses a wait, before it blocks its caller, that is on the caller itself, on what comes after
 * it, on what waits for it, or on what could never fit beside the tasks that are blocked. */
int deadlock_check(Core *core, const Waiter *waiter, Error *error);
/* Refuses a staged batch that could start only after a subtree that it is part of. */
int deadlock_check_submit(Core *core, const Batch *batch, Error *error);
/* A retry, or a dependency on a task that is blocked, can close a cycle through --after-tree that
 * neither check sees. If the task is in one, this appends a message with the cycle, and returns
 * true. */
bool deadlock_explain(Core *core, const Task *task, Buffer *out);
