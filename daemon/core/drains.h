/* Drains: of the whole scheduler, of one queue, and of one GPU. */
#pragma once

#include "daemon/core/core.h"

/* A `reason` of NULL undrains, in all three. */
void core_drain(Core *core, const char *reason);
void core_drain_gpu(Core *core, const char *uuid, const char *reason);
void core_drain_queue(Core *core, Queue *queue, const char *reason);
/* NULL unless it is drained. */
const char *gpu_drain_reason(const Core *core, const char *uuid);

/* Undrains everything. */
void drains_clear(Core *core);
