/* Slurm's patterns in the names of a job's files, such as slurm-%j.out. */
#pragma once

#include "base/buffer.h"

typedef struct FileValues {
    /* With `id` 0 the job is not submitted yet. The result is then a pattern for the scheduler's
     * option "output", which fills in the ids and the index. */
    uint64_t id, array_id, index;
    bool is_array;
    const char *name;
    int64_t step; /* -1 for the batch script */
    uint64_t rank;
} FileValues;

void file_pattern_expand(const char *pattern, const FileValues *values, Buffer *out);
