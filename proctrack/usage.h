/* What a tree uses. What cannot be read counts as 0. */
#pragma once

#include "cgroup/io-usage.h"
#include "proctrack/tree.h"

usec_t tree_cpu_time(Tree tree);

/* As the io controller counts it. Without one it is the sum over the present processes, each with
 * the children that it has waited for. */
int tree_io(Tree tree, CgroupIo *ret);

/* Usage that is summed from /proc for each process, for when no controller counts it. */
typedef struct TreeSample {
    uint64_t memory; /* anonymous and shared memory, and swap */
    uint64_t mapped; /* the most page cache that one of them has mapped */
    uint64_t processes, threads;
    bool is_exact; /* pages that its processes share were counted once */
} TreeSample;

/* Shared pages count once for each process that maps them. If that sum passes `exact_above`, the
 * proportional set sizes are read instead, which is slow and can block. */
int tree_sample(Tree tree, uint64_t exact_above, TreeSample *ret);
