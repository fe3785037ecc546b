/* What held a task back, judged from its record. */
#pragma once

#include "base/buffer.h"
#include "cli/output/library.h"

typedef enum Bottleneck {
    BOTTLENECK_CAP,    /* its own limit on CPUs */
    BOTTLENECK_CPU,    /* other work, or more threads than the machine has cores */
    BOTTLENECK_MEMORY, /* reclaim, and reading again what was reclaimed */
    BOTTLENECK_DISK,
    BOTTLENECK_COUNT,
} Bottleneck;

extern const char *const bottleneck_names[BOTTLENECK_COUNT];

/* The share of a task's time that it lost to each; 0 where that is too little to matter. */
typedef struct Bottlenecks {
    double of[BOTTLENECK_COUNT];
} Bottlenecks;

Bottlenecks task_bottlenecks(const cgsched_record *task);
/* The CPUs that it kept busy: its "busy_cpus", or else its average. Negative if not known. */
double task_busy_cpus(const cgsched_record *task);

/* Appends "waiting for the disk for 40% of the time". */
void bottleneck_describe(Bottleneck bottleneck, double share, Buffer *out);
/* Prints a line for each, and one if the task left most of its CPUs unused. */
void bottlenecks_print(const cgsched_record *task);
