/* The option "timeout-note": a line that is added to a task's stderr before it gets SIGTERM at its
 * time limit. A helper writes it as the task's user, as the path is theirs and may hang. */
#pragma once

#include "daemon/exec/execution.h"

/* Returns whether a note is being written. `done` then follows, with the execution as its
 * userdata, and must clear `execution->note_writer`. */
bool timeout_note_start(Execution *execution,
                        void (*done)(void *userdata, const ChildResult *result));
