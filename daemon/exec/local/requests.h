/* Messages to the keeper. They are queued, so that those of one turn of the loop share a write. */
#pragma once

#include "daemon/exec/local/state.h"

/* Needs a connection. */
int requests_queue_start(Local *local, const Dict *request, Descriptors *descriptors);
/* These two do nothing without a connection. `name` is a run's, or NULL. */
void requests_queue(Local *local, const char *op, const char *name);
void requests_queue_release(Local *local, const char *name);

/* Writes the queue, unless it holds only releases. */
void requests_flush(Local *local);
/* Writes as much of the queue as the socket takes. `userdata` is the Local. */
void requests_write(void *userdata);
