/* Decides how a job ended. Where Slurm ended it, Slurm's state gives the reason. Otherwise the
 * records of job.sh do, and they are all there is once Slurm has forgotten the job.
 *
 * A success needs a whole record of exit code 0, and the state COMPLETED. For a forgotten job,
 * the records must instead show no sign that Slurm ended it. */
#pragma once

#include "daemon/exec/slurm/state.h"

/* Whether Slurm lists the job as not yet ended. A state that we do not know counts as that. */
bool job_status_is_live(const JobStatus *job_status);
/* For a live job: whether it waits for a node. */
bool job_status_is_queued(const JobStatus *job_status);
/* The outcome of a job that is not live. `time_limit` is 0 for none, `in_touch` is as in SlurmJob,
 * and `folder` is that of the records. */
void job_status_judge(const JobStatus *job_status, usec_t time_limit, bool in_touch,
                      const char *folder, Outcome *ret, Buffer *message);
