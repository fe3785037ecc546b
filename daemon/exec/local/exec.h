/* Further commands inside an attempt that runs: the operations exec() and begin_step(). The keeper
 * does the rest; see keeper/exec.h. */
#pragma once

#include "daemon/exec/local/state.h"

int exec_in_attempt(Executor *executor, Attempt *attempt, const StartRequest *start_request,
                    const Dict *request, Error *error);
int exec_begin_step(Executor *executor, Attempt *attempt, uint64_t *ret_number, Error *error);
