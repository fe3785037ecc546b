/* What the local executor does when the scheduler's files are removed under the running daemon. */
#pragma once

#include "daemon/exec/executor.h"

/* Makes again the files by which the next daemon finds the keeper, if they are missing. */
void local_restore_files(Executor *executor);

/* Ends every task and the keeper, and removes their cgroups. It leaves alone the files of any
 * scheduler that has taken this one's place. It blocks while the tasks have their `grace` after
 * SIGTERM. */
void local_abandon(Executor *executor, usec_t grace);
