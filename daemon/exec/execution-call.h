/* The executions of workers and their calls: sending a call, and ending it with its answer. */
#pragma once

#include "daemon/exec/execution.h"

/* Makes the pipes of an actor's worker, and puts them into its start request. The caller closes
 * the request's descriptors after the start, with execution_close_worker_fds(). */
int execution_open_pipes(Execution *worker, StartRequest *start_request);
void execution_close_worker_fds(const StartRequest *start_request);
/* Sends an actor's worker its call, if it has a new one. */
void execution_send_call(Execution *worker);
void execution_adopt_pipes(Execution *worker, const int held[START_HELD]);
void execution_end_worker(Execution *execution, const Ending *ending);
