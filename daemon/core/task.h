/* A task's changes of state. Every one goes through here, so the counts, the graph and the waiters
 * cannot miss any. */
#pragma once

#include "daemon/core/core.h"

void task_free_extra(Core *core, Task *task);

void task_set_state(Core *core, Task *task, State state);

/* Ends a task whose outcome is filled in. */
void task_finish(Core *core, Task *task, State state);
/* The same for a worker that has served its purpose. It is done, whatever its exit status. */
void task_finish_unneeded(Core *core, Task *task);
/* Ends a task that has no attempt. The message may be NULL. */
void task_end_unstarted(Core *core, Task *task, Reason reason, TaskId cause, const char *message);
/* Remembers how the task's `cause` ended, so that it can be explained once that is archived. */
void task_note_cause_status(const Core *core, Task *task);
/* Moves its outcome to its history and makes it wait to run again. */
void task_reset(Core *core, Task *task);
void task_forget(Core *core, Task *task);
/* Counts one of the batch's tasks, which ended in this state, as forgotten. */
void batch_count_forgotten(Core *core, Batch *batch, State state);

/* It does not start for this long; 0 lifts that. */
void task_set_back_off(Core *core, Task *task, usec_t delay);
void task_set_message(Task *task, const char *message);

/* Adds "cpu_seconds", "peak_memory", "needed_memory" and "pressure", as a task's record has them.
 */
void usage_describe(const Usage *usage, Dict *out);

static inline const Dict *task_detail(const Task *task) {
    static const Dict none;
    return task->extra ? &task->extra->detail : &none;
}
