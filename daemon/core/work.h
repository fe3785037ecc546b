/* Whether a row of a submit would do the same work as an earlier task.
 *
 * All that the submit names and that decides the result counts: the command, the folder, the
 * variables of `env`, the input and where the output goes. Limits, labels and the inherited
 * environment do not. */
#pragma once

#include "daemon/core/core.h"

typedef struct Work {
    const Sweep *sweep;
    const Spec *spec;
    Ids inputs;                /* of every row */
    VECTOR(TaskId) input_each; /* by row */
    const Batch *checked; /* the last whose inputs and stored bytes were found to be the same */
} Work;

/* The arguments must outlast it. `edges` has "input" and "input-each". */
void work_init(Work *work, const Sweep *sweep, const Spec *spec, const Dict *edges);
void work_clear(Work *work);

/* If they differ, appends what the task has instead, such as "another folder, /tmp/a". */
bool work_differs(Work *work, uint64_t row, const Task *task, Buffer *difference);
