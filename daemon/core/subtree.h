/* A task's subtree, which --after-tree waits for: the task, the tasks that it submitted, and so on.
 * Detached tasks, actors' workers and recurring tasks are not part of their parent's.
 *
 * A parent counts its batches that are open, meaning that some task of their subtrees has not
 * ended, and its children whose subtrees have failed. A change goes up only while it changes a
 * parent's status too. What has not ended is in memory, so the first count is worked out again by
 * each daemon. A failed child may be archived or cleaned, so the second is stored with the parent.
 */
#pragma once

#include "daemon/core/core.h"

/* Call it when a batch has got its parent, has finished, or has a task that will run again. */
void subtree_review(Core *core, Batch *batch);
/* Call it before a batch is freed. */
void subtree_leave(Core *core, Batch *batch);

/* Call it after a task has ended or was reset, with what subtree_has_failed() said before. */
void subtree_count_failure(Core *core, Task *task, bool had_failed);
/* For a task that will run again: how its children so far end no longer counts. */
void subtree_restart(const Core *core, Task *task);

/* Appends the descendants that have not ended. */
void subtree_add_unfinished(const Task *task, Ids *ids);
