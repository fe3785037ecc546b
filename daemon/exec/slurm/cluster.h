/* Groups jobs by their user and by the Slurm cluster that their environment names. */
#pragma once

#include "daemon/exec/slurm/state.h"

/* Finds or makes the Cluster for a batch's tasks. slurm.c frees it once it has nothing to do. */
Cluster *cluster_for(Slurm *slurm, const Batch *batch);
/* Has the cluster start whatever commands are due, in the next turn of the loop. */
void cluster_wake(Cluster *cluster);
/* Has the ticket's record files removed with the next query. */
void cluster_forget_ticket(Cluster *cluster, uint64_t ticket);
