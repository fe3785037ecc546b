/* Tasks that need more GPU memory than they were given; growth.h has the same for memory.
 *
 * With --gpu-mem auto, a running task's share follows its peak while its GPU has room, and
 * otherwise it is requeued with a higher floor. With --grow, one that has passed its limit runs
 * again with twice as much. Neither costs a retry. */
#pragma once

#include "daemon/core/core.h"

/* The bytes that its share of a GPU stands for; 0 if it has none. */
uint64_t attempt_gpu_reservation(const Core *core, const Attempt *attempt);

/* `peak` is the most that a sample has found on one of its GPUs. Its share may be larger after. */
void core_attempt_gpu_measured(Core *core, Attempt *attempt, uint64_t peak);

/* For a task whose attempt has just ended without success: adds the options with which it is to run
 * again, if it is, and returns the GPU memory that was too little; or 0. */
uint64_t plan_gpu_growth(const Core *core, const Task *task, const Attempt *attempt,
                         const Ending *ending, Dict *changes);

/* Adds the record's key "auto_gpu_memory". `attempt` is NULL for a task that has not started. */
void describe_auto_gpu_memory(const Core *core, const Spec *spec, const Attempt *attempt,
                              Dict *out);
