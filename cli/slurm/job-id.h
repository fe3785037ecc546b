/* Slurm's job ids, and the tasks that they stand for.
 *
 * A job's id is that of its task. As in Slurm, an array goes by the id of its last element: the
 * tasks 5 to 7 of --array=1-3 are the job 7, with the elements 7_1, 7_2 and 7_3. */
#pragma once

#include "cli/slurm/arguments.h"
#include "protocol/sweep.h"

#define INVALID_JOB_ID "Invalid job id specified"
#define UNFINISHED_STATES "waiting,ready,running,paused,cancelling"

/* Appends the tasks of "7", "7_3", "7_[1-3,5]" or "7_*". A step after a dot is left to the caller.
 * Fails with -ENOENT if there is no such job. */
int job_id_resolve(const SlurmCall *call, const char *text, Ids *tasks, Error *error);
/* Appends the ids in a list with commas or blanks to a list of strings. A comma within brackets
 * parts nothing. */
void job_id_split(const char *text, Buffer *list);

/* The indexes of one submit's tasks. */
typedef struct Array {
    Dict options;
    Sweep sweep;
    uint64_t first, id; /* its first task, and its last; `id` is 0 if the submit is no sweep */
} Array;

void array_clear(Array *array);
uint64_t array_index(const Array *array, uint64_t task);
/* The id of the array that a task's record belongs to, or 0. */
uint64_t job_array_id(const cgsched_record *task);
