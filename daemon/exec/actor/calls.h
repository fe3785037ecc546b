/* Actors at work: each worker's pipes (pipes.c), and the executor of calls (calls.c). */
#pragma once

#include "daemon/exec/actor/protocol.h"
#include "daemon/exec/runner-private.h"

Executor *calls_executor_new(Runner *runner);

/* Its `payload`, or its row's first value. */
const char *call_input(const Attempt *call, size_t *ret_size);
/* Ends a call with its worker's answer, whose bytes it may take. */
void call_conclude(Attempt *call, Answer *answer);

/* Makes a worker's pipes, and puts them into its launch. pipes_handed_over() follows the start. */
int pipes_open(Execution *worker, StartRequest *start_request);
void pipes_handed_over(const StartRequest *start_request);
/* Takes over what the keeper held, and goes on with the call in flight or resets the worker. */
void pipes_adopt(Execution *worker, const int held[START_HELD]);
/* The rest accept NULL. */
void pipes_free(Pipes *pipes);

/* Sends the worker its call, if it has a new one. */
void pipes_serve(Pipes *pipes);
/* The worker has ended: takes its last answer, or gives back a call that it never looked at. */
void pipes_drain(Pipes *pipes);
