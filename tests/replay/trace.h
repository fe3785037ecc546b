/* Reads a Nextflow trace file: its completed tasks, with what each asked for and used. */
#pragma once

#include "base/alloc.h"
#include "base/clock.h"
#include "base/error.h"

typedef struct TraceTask {
    char *process;
    uint64_t cpus, memory, peak; /* thousandths, and bytes; a request of 0 is none */
    usec_t time_limit, duration;
} TraceTask;

typedef struct Trace {
    VECTOR(TraceTask) tasks;
    size_t n_left_out; /* rows of tasks that did not complete, or were not measured */
} Trace;

/* The columns may be parted by commas or tabs, and the values be raw or as people read them. */
int trace_read(const char *path, Trace *trace, Error *error);
void trace_clear(Trace *trace);
