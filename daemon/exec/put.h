/* The executor for `put`: it copies the file that came with the request, and seals the copy. */
#pragma once

#include "daemon/exec/executor.h"

Executor *put_executor_new(Runner *runner);
