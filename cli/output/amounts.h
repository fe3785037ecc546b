/* CPUs, memory, GPUs and running tasks, as queues, users and bookings show them. */
#pragma once

#include "base/buffer.h"
#include "cli/output/library.h"
#include "cli/output/table.h"

/* Appends "4 CPUs, 8G, 2 GPUs" from the keys "cpus", "memory", "gpus" and "running". Those that
 * are 0 or absent are left out. */
void format_amounts(const cgsched_record *record, Buffer *out);
void table_add_amounts(Table *table, const cgsched_record *record);
