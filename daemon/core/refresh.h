/* Works out the state of a task that has not ended, and has its inputs rebuilt if they are gone. */
#pragma once

#include "daemon/core/task.h"

/* Works out the state of a task that has not ended from its attempt or its prerequisites, and
 * queues it if it is ready. */
void task_refresh(Core *core, Task *task);
/* Resets the producer of a result that is gone; ERROR_RESULT_GONE if it is not pure. */
int result_rebuild(Core *core, Task *task, Error *error);
