/* Makes Slurm's jobs agree with what the core wants of them: gone, paused, or signalled.
 *
 * Pending jobs are cancelled first, as each running one that ends would let one of them start. */
#pragma once

#include "daemon/exec/slurm/state.h"

/* Notes the effects, as for ExecutorOps.control, for control_advance() to carry out. */
void control_request(SlurmJob *job, unsigned effects);
/* Starts an scancel or scontrol if one is due. Returns when it should next be called; monotonic. */
usec_t control_advance(Cluster *cluster, usec_t now);
