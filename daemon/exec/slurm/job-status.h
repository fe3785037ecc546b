/* Reads a query's output: squeue's rows, a NUL, then the records that job.sh describes. */
#pragma once

#include "daemon/exec/slurm/state.h"

/* Fills in `job_status` of the jobs that the query asked about. It cuts `output` into the strings
 * that those point to. */
void job_statuses_read(Cluster *cluster, Buffer *output);
