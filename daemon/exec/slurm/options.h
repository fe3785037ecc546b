/* Which of a task's options carry over to Slurm, and as which flags of sbatch. */
#pragma once

#include "daemon/exec/slurm/state.h"

int sbatch_check(const Spec *spec, Error *error);
/* Refuses a value of --signal that is meant for the batch script. */
int sbatch_check_signal(const char *value, Error *error);
/* Adds to a list the flags for a task's limits, and those that the user passes through. */
void sbatch_add_options(const Spec *spec, Buffer *arguments);
/* The task's time limit as Slurm enforces it, in whole minutes; 0 for none. */
usec_t sbatch_time_limit(const Spec *spec);
