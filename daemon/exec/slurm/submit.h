/* Hands queued jobs to sbatch, as arrays of those that ask for the same.
 *
 * A user cannot read all the limits on their submits, so those are found by trying: an array that
 * is too large is halved, and when not even one job fits, all wait. */
#pragma once

#include "daemon/exec/slurm/state.h"

/* A job was queued. Delays the next sbatch briefly, so that more can join its array. */
void submit_gather(Cluster *cluster);
/* Starts an sbatch if one is due. Returns when it should next be called; monotonic. */
usec_t submit_advance(Cluster *cluster, usec_t now);
