/* Changing jobs, for scancel and scontrol. */
#pragma once

#include "cli/slurm/job.h"

/* Calls the operation on the tasks, with the keys of `request`, which may be NULL. Unlike the
 * scheduler's own commands, Slurm's let an administrator name anybody's job. */
int job_change(const SlurmCall *call, cgsched_operation *operation, const cgsched_options *request,
               const Ids *tasks, Error *error);
/* Cancels without waiting. The caller may be inside one of the tasks, and survives its SIGTERM.
 * Returns 1 if the scheduler has acted on any of them, and 0 if not. */
int job_cancel(const SlurmCall *call, cgsched_options *request, const Ids *tasks, Error *error);
