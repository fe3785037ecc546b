/* One query for all of a cluster's jobs: squeue, then the records that job.sh wrote.
 *
 * Queries grow rarer while nothing changes. In between, a thread looks at the time of the folder of
 * records, which costs Slurm nothing and tells of each start and end. */
#pragma once

#include "daemon/exec/slurm/state.h"

/* Starts a query if one is due. Returns when it should next be called; monotonic. */
usec_t query_advance(Cluster *cluster, usec_t now);
/* Ends the back-off. With `urgent`, the next query is soon however many jobs there are. */
void query_soon(Cluster *cluster, bool urgent);
/* Starts to remove the files of forgotten tickets, and does not wait for that. */
void query_close(Cluster *cluster);
