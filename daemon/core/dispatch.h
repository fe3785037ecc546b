/* Carries out what the scheduler (sched/choose.h) decides, until there is nothing more to do. */
#pragma once

#include "daemon/core/core.h"

void dispatch(Core *core);
