/* Jobs, as they are read from the scheduler. */
#pragma once

#include "cli/slurm/fields.h"
#include "cli/slurm/job.h"

typedef struct JobList {
    VECTOR(Job) jobs;
    VECTOR(cgsched_record *) replies;
} JobList;

void job_list_clear(JobList *list);
#define _cleanup_job_list_ _cleanup_(job_list_clear)

/* Adds the tasks that pass the filters of `selection`, among `ids` unless that is NULL. The list
 * stays in the order of ids, and a task that it has already is replaced. The records get the keys
 * that `format`, which may be NULL, needs. */
int job_list_load(JobList *list, const SlurmCall *call, const cgsched_options *selection,
                  const Ids *ids, const Format *format, Error *error);
/* Makes one row of an array's pending elements that wait for the same reason, and whose
 * settings match. */
void job_list_fold(JobList *list);
