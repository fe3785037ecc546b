/* This machine, as a cluster of one node whose partitions are the queues. */
#pragma once

#include "cli/slurm/arguments.h"

#define CLUSTER_NAME "cgsched"
#define DEFAULT_PARTITION "default"
/* The release whose behaviour these commands follow, for clients that ask. */
#define SLURM_RELEASE "23.02.0"

/* The host name up to its first dot. */
const char *machine_node_name(void);
/* The folder that holds these commands under their own names; NULL if it is missing. */
const char *machine_command_folder(void);
/* The path of a file in one of the folders of PATH, or NULL. The caller frees it. */
char *machine_find_in_path(const char *name, int access_mode);

/* Among the reply of cgsched_queues(), the queue of that name, or NULL. */
const cgsched_record *machine_find_queue(const cgsched_record *queues, const char *name);

typedef struct Machine {
    cgsched_record *resources, *queues, *info;
    uint64_t cpus, cpus_used, memory, memory_used, gpus, gpus_used;
    uint64_t gpus_foreign; /* in use outside the scheduler */
} Machine;

/* Clear it after a failure too. */
int machine_load(Machine *machine, const SlurmCall *call, Error *error);
void machine_clear(Machine *machine);

typedef enum NodeState {
    NODE_IDLE,
    NODE_MIXED,
    NODE_ALLOCATED,
    NODE_DRAINING,
    NODE_DRAINED,
} NodeState;

NodeState machine_state(const Machine *machine);

/* Slurm has no fractions of a CPU or a GPU, so they round up. */
static inline uint64_t whole_units(double amount) {
    return (uint64_t)(amount + 0.9995);
}
