/* Takes an attempt to its executor: checks its inputs, builds its start request, and then passes
 * on signals and other controls. */
#pragma once

#include "daemon/exec/execution.h"

void execution_start(Execution *execution);
/* `effects` is as for ExecutorOps.control. */
void execution_control(Execution *execution, unsigned effects);
