/* Judges whether processes outside the scheduler use a GPU enough to keep tasks off it. A desktop's
 * programs hold a little of it all day, and must not. */
#pragma once

#include "daemon/gpu/sample.h"

static inline bool gpu_process_competes(const GpuProcess *process) {
    return process->task == 0 && !process->is_desktop;
}

bool gpu_is_used_outside(const GpuReading *reading, const Settings *settings);
