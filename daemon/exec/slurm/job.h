/* An attempt's job in Slurm: its record here, and the reports about it to the runner. */
#pragma once

#include "daemon/exec/slurm/state.h"

/* The attempt's handle must have its ticket. */
SlurmJob *job_new(Slurm *slurm, Attempt *attempt, JobPhase phase);
SlurmJob *job_find(Slurm *slurm, uint64_t ticket);
void job_free(SlurmJob *job);
/* Writes what the next daemon must know of the job into the attempt's handle. */
void job_store(SlurmJob *job);
/* Slurm has the job, under this id; NULL keeps the id that is known. */
void job_set_submitted(SlurmJob *job, const char *id);
/* Adds its id and its node to a task's record. */
void job_describe(const SlurmJob *job, Dict *detail);
/* Reports its end. `killed` is as in JobStatus. It and `message` may be NULL. */
void job_end(SlurmJob *job, const Outcome *outcome, const char *message, const char *killed);

/* Replaces a string by a copy of `text`, which may be NULL. Returns whether that changed it. */
bool text_replace(char **string, const char *text);
