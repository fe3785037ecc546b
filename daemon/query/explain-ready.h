/* Says why a task that is ready has not started. */
#pragma once

#include "daemon/core/core.h"

void explain_ready(const Core *core, const Task *task, Buffer *out);
