/* The job that salloc submits, and srun outside a job. It lasts as long as the command does.
 *
 * It is a task in the foreground, so it is cancelled if this process dies. Its main process only
 * waits to be told its exit code. */
#pragma once

#include "base/clock.h"
#include "cli/slurm/job-request.h"

typedef struct Allocation {
    const SlurmCall *call;
    uint64_t id;
    cgsched_future *future;
    int code_pipe[2], null_fd; /* the main process's streams */
} Allocation;

#define ALLOCATION_NONE ((Allocation){.code_pipe = {-1, -1}, .null_fd = -1})

/* How long --immediate allows for getting resources; USEC_INFINITY without it. */
int job_patience(const SlurmCall *call, usec_t *ret, Error *error);

/* Submits the job, and returns once it runs. Clear it after a failure too. */
int allocation_open(Allocation *allocation, const SlurmCall *call, const JobRequest *job,
                    Error *error);
/* Ends the job with this exit code, and returns the code for this process. That is not 0 if the job
 * was ended in another way, such as by its time limit. */
int allocation_close(Allocation *allocation, int code);
void allocation_clear(Allocation *allocation);
