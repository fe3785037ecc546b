/* Commands that run in the foreground inside a task, and tasks that exist only for that. */
#pragma once

#include "base/clock.h"
#include "cli/output/library.h"

/* The signals that are passed on to such a command; the list ends in 0. */
extern const int forwarded_signals[];

/* Waits until the task runs or has ended, and says why if that takes long. Returns 0, a negative
 * errno from the library, or the number of a signal that came through `signal_fd`, which may be -1.
 * It gives up with -ETIMEDOUT after `patience`, unless that is USEC_INFINITY. */
int await_task_start(cgsched_client *client, uint64_t id, usec_t patience, int signal_fd);

/* Submits a task that only holds the request's resources, and returns once it does, or at once
 * if `patience` is 0. The task is cancelled if the patience runs out, or if a signal comes, which
 * then ends this process. A failure is printed, and its exit code returned. */
int allocate(cgsched_client *client, cgsched_options *request, usec_t patience, uint64_t *ret_id);

/* Runs the command of a request for cgsched_exec(), and gives its status as wait() does. With
 * `wants_terminal` it gets a terminal of its own, if the caller has one. A failure is printed, and
 * its exit code returned. */
int enter_task(cgsched_client *client, cgsched_options *request, bool wants_terminal,
               int *ret_status);
