/* What a new task takes from the process that submits it. The daemon reads it from /proc, so it
 * works for every client, and none can claim more than it has. */
#pragma once

#include "daemon/bus/call.h"

/* Adds "inheritance" to a normalized request, and "detach" if it comes from an interactive shell
 * inside a task. */
int submitter_add_options(Call *call, Dict *request);
