/* The executor for an actor's calls. A call has no process of its own: it is sent to the worker
 * that the core has paired it with, as `attempt->partner`. */
#pragma once

#include "daemon/exec/executor.h"

Executor *calls_executor_new(Runner *runner);
