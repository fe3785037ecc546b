/* Writes the batch script: job.sh and linger.sh, then a command for each array index.
 *
 * The environment that an array's tasks share travels through sbatch, and the script holds what
 * differs. Variables that a shell would drop or change go round it, as arguments of env(1). */
#pragma once

#include "daemon/exec/slurm/state.h"

/* `shared` is the environment that an array's tasks were submitted with. */
void script_begin(Buffer *script, const char *folder, StringList shared);
/* What was read for --stdin - is in the script once, however many tasks the array has. */
void script_add_input(Buffer *script, const Spec *spec);
void script_add_sweep(Buffer *script, const Sweep *sweep);
/* Fills in job->text, which script_add_jobs() copies into the script. */
void script_describe_job(SlurmJob *job, const StartRequest *start_request);
void script_add_jobs(Buffer *script, SlurmJob *const *jobs, size_t n);
/* Whether a variable of the shared environment reaches the job through sbatch. */
bool script_inherits(const char *variable);
