/* Starts the tasks that the scheduler (sched/choose.h) picks, until it picks none. */
#pragma once

#include "daemon/core/core.h"

void dispatch(Core *core);
