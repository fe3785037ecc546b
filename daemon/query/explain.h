/* A task's state in words. */
#pragma once

#include "daemon/core/core.h"

/* Appends why it waits or how it ended; nothing for one that simply runs. */
void core_explain(const Core *core, const Task *task, Buffer *out);
/* The same, without what the task's program has said, unless the reader may read its logs. */
void core_explain_to(const Core *core, const Task *task, const Caller *reader, Buffer *out);
