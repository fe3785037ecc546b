/* Tells the core how the whole machine stands for memory; see sched/pressure.h. It wakes the daemon
 * only while a task waits for memory. */
#pragma once

#include "daemon/core/core.h"
#include "daemon/loop/loop.h"

/* The caller sets the first two members, and stops the timer at the end. */
typedef struct MemoryMonitor {
    Loop *loop;
    Core *core;
    Timer timer;
    usec_t read_at; /* monotonic */
} MemoryMonitor;

/* Call before and after the core advances, in each turn. */
void memory_monitor_read(MemoryMonitor *monitor);
void memory_monitor_arm(MemoryMonitor *monitor);
