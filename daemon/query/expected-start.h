/* When a task that has not started is expected to, with its prerequisites taken into account. */
#pragma once

#include "daemon/sched/estimate.h"

Estimate expected_start(const Core *core, const Task *task);
